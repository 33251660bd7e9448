"""Matrix products, least squares, and the triangles and bands of matrices."""

import numpy as np
from numpy.random import Generator

from ..harness.allowed import Allowed, rounded, summed
from ..harness.domains import Domain, chained, finite, headroom, magnitude_up_to
from ..harness.draw import Draw, ShapeClass
from ..harness.dtypes import FLOATS, NUMBERS, REALS, Array, float_format
from ..harness.errors import require
from ..harness.op import Attr, Call, Op, call
from ..harness.program import TensorType
from .signatures import broadcast_shape

MOST_PRODUCTS = 150_000
"""In a drawn call. It keeps the reference quick where there is no BLAS: for integers and long doubles."""

_BLOCKS = ((33, 35, 40), (65, 17, 67), (9, 259, 17), (64, 32, 64), (129, 8, 131), (48, 48, 48))
"""Rows, terms and columns that fill several tiles each way, within the limit on products."""


def factor_domain(x: TensorType, terms: int) -> Domain:
    """For a sum of products, nearly all of which would overflow on the dtype's extremes."""
    return headroom(x, terms, factors=2)._replace(strict=True)


def draw_columns(d: Draw, products_each: int, *, empty: bool = False) -> int:
    """How many columns or filters to draw, when each one costs so many products."""
    return d.extent(max(2, min(65, MOST_PRODUCTS // max(products_each, 1))), empty=empty)


def _in_blocks(d: Draw) -> bool:
    return d.plan.shapes is ShapeClass.BLOCK and d.existing is None


def _draw_width(d: Draw, x: TensorType, products_each: int, *, empty: bool = False) -> int:
    """The columns of a product with `x`. A square matrix tends to meet another."""
    if _in_blocks(d):
        return d.plan.pick(_BLOCKS)[2]
    if x.rank > 1 and x.shape[-1] == x.shape[-2] and d.chance(0.75):
        return x.shape[-1]
    return draw_columns(d, products_each, empty=empty)


def _draw_rows(d: Draw, max_rank: int) -> TensorType:
    """A left factor. A long axis is the inner one, where accumulators show their width."""
    if _in_blocks(d):
        return d.tensor(*d.plan.pick(_BLOCKS)[:2])
    x = d.first(1, max_rank, most=4200 if d.plan.shapes is ShapeClass.LONG or d.existing else 1200)
    return x.shaped(sorted(x.shape)) if d.plan.shapes is ShapeClass.LONG and d.existing is None else x


def _draw_matmul(d: Draw) -> Call:
    x = _draw_rows(d, 5)
    inner = x.shape[-1]
    if d.plan.shapes is ShapeClass.HIGH_RANK and d.existing is None and d.chance(0.75):
        ours, theirs = d.stretched(tuple(max(extent, 2) for extent in x.shape[:-2]))
        return call(d.tensor(*ours, *x.shape[-2:]), d.tensor(*theirs, inner, d.extent()))
    if d.chance(0.5 if x.rank == 1 else 0.15) and d.plan.shapes not in (ShapeClass.TILE, ShapeClass.BLOCK):
        return call(x, d.tensor(inner))
    batch = x.shape[:-2]
    if d.chance():
        batch = d.broadcast_from(tuple(d.choice((2, 3)) if extent == 1 else extent for extent in batch))
    if len(batch) == len(x.shape[:-2]) < 3 and d.chance(0.15):
        batch = (2, *batch)
    rows = TensorType(x.dtype, broadcast_shape(x.shape, (*batch, 1, 1)))
    return call(x, d.tensor(*batch, inner, _draw_width(d, x, rows.size, empty=True)))


def _infer_matmul(x: TensorType, y: TensorType) -> TensorType:
    require(x.rank and y.rank, "needs operands of rank 1 or more")
    inner, *columns = y.shape[-2:]
    require(x.shape[-1] == inner, f"the inner extents of {x} and {y} differ")
    return x.shaped((*broadcast_shape(x.shape[:-2], y.shape[:-2]), *x.shape[-2:-1], *columns))


matmul = Op(
    name="matmul",
    family="linalg",
    summary="the matrix product; batch axes broadcast, and a vector stands for a row or a column",
    dtypes=NUMBERS,
    operands="x y",
    draw=_draw_matmul,
    infer=_infer_matmul,
    reference=lambda x, y: summed(np.matmul, x, y, terms=x.shape[-1]),
    domains=lambda x, y: [factor_domain(x, x.shape[-1])] * 2,
    role="product",
)


def dense(x: Array, w: Array, *addends: Array) -> Array:
    return sum(addends, x @ w.T)


def _draw_linear(d: Draw) -> Call:
    x = _draw_rows(d, 4)
    features = _draw_width(d, x, x.size)
    return call(x, d.tensor(features, x.shape[-1]), *[d.tensor(features)] * d.chance(0.7))


def _infer_linear(x: TensorType, w: TensorType, bias: TensorType | None = None) -> TensorType:
    require(x.rank and w.shape[1:] == x.shape[-1:], f"w must be (out, in) for x (..., in), but got {w}, {x}")
    require(bias is None or bias.shape == w.shape[:1], f"bias must have the shape [{w.shape[0]}]")
    return x.shaped((*x.shape[:-1], w.shape[0]))


def _linear(x: Allowed, w: Allowed, *bias: Allowed) -> Allowed:
    """The product may be rounded before the bias is added."""
    return summed(dense, x, w, *bias, terms=x.shape[-1] + len(bias), roundings=len(bias))


linear = Op(
    name="linear",
    family="linalg",
    summary="x @ w.T + bias, where w is (out, in)",
    dtypes=(*FLOATS, "int32", "int64"),
    operands="x w bias?",
    draw=_draw_linear,
    infer=_infer_linear,
    reference=_linear,
    domains=lambda x, *_: [factor_domain(x, x.shape[-1] + 1)] * 3,
    aliases=("nn.dense",),
    role="product",
)


def _draw_lstsq(d: Draw) -> Call:
    a = d.first(2, 2, empty=False, most=300)
    a = d.shaped(max(a.shape), min(a.shape))
    return call(a, d.tensor(a.shape[0], d.extent(9)))


def _infer_lstsq(a: TensorType, b: TensorType) -> TensorType:
    require(a.rank == b.rank == 2 and a.shape[0] == b.shape[0], "needs two matrices with as many rows")
    require(a.shape[0] >= a.shape[1] > 0, "a needs a column, and at least as many rows as columns")
    return a.shaped((a.shape[1], b.shape[1]))


def _well_conditioned(stack: Array, rng: Generator) -> Array:
    """Adding twice a matrix's norm to one element per column, in distinct rows, makes its condition <= 3."""
    rows, columns = stack.shape[1:]
    norm = np.linalg.norm(stack, axis=(1, 2), keepdims=True)
    return stack + np.maximum(2 * norm, 1) * rng.permutation(np.eye(rows, columns))


def _least_squares(a: Allowed, b: Allowed) -> Allowed:
    """A stable solver is exact for operands off by e = O(mnu) in norm, so with k the condition of `a` each
    column errs by at most k e / (1 - k e) (2 |x| + (k + 1) |residual| / |a|): Wedin's theorem (Higham,
    Accuracy and Stability of Numerical Algorithms, theorems 20.1 and 20.3).
    """
    form, (rows, columns) = float_format(a.dtype), a.shape
    x = np.zeros((columns, b.shape[1]), form.wide)
    if not (np.isfinite(a.value).all() and np.isfinite(b.value).all()):
        return Allowed(a.dtype, x).unchecked()
    _, singular, basis = np.linalg.svd(a.value.astype(np.float64), full_matrices=False)
    inverse = (basis.T / singular.astype(form.wide) ** 2) @ basis
    for _ in range(3):  # LAPACK has no long doubles, so refinement supplies their digits
        x = x + inverse @ (a.value.T @ (b.value - a.value @ x))
    size, residual = (np.sqrt((part * part).sum(0)) for part in (x, b.value - a.value @ x))
    condition = singular[0] / singular[-1]
    growth = condition * 2 * (rows * columns + 16) * form.roundoff
    error = growth / (1 - growth) * (2 * size + (condition + 1) * residual / singular[0])
    flushed = rows * columns * form.tiny * (1 + 1 / singular[-1])
    result = rounded(x, a.dtype, carried=np.broadcast_to(error + flushed, x.shape))
    overflows = ~((size * singular[0] + residual) * rows < form.max)
    return result.unchecked(overflows | ~(growth < 0.1) | ~(condition < 1e5))


_MODERATE = chained(finite, magnitude_up_to(2.0**20, strict=True))

lstsq = Op(
    name="lstsq",
    family="linalg",
    summary="the x that minimises |a @ x - b|, for a of full column rank",
    dtypes=("float32", "float64"),
    operands="a b",
    draw=_draw_lstsq,
    infer=_infer_lstsq,
    reference=_least_squares,
    domains=lambda a, b: [chained(_MODERATE, Domain(_well_conditioned)), _MODERATE],
    propagates=False,
    aliases=("Lstsq",),
)


def _infer_matrices(x: TensorType, **_: int) -> TensorType:
    require(x.rank >= 2, "needs an operand of rank 2 or more")
    return x


def _draw_tril(d: Draw) -> Call:
    x = d.first(min_rank=2)
    return call(x, k=d.choice((0, 1, -1, d.integer(-x.shape[-2] - 1, x.shape[-1] + 1))))


def _draw_band(d: Draw) -> Call:
    x = d.first(min_rank=2)
    lower, upper = (d.choice((0, -1, min(1, extent), d.integer(0, extent))) for extent in x.shape[-2:])
    return call(x, lower=lower, upper=upper)


def _band(x: Allowed, *, lower: int, upper: int) -> Allowed:
    below = np.subtract.outer(np.arange(x.shape[-2]), np.arange(x.shape[-1]))
    kept = ((lower < 0) | (below <= lower)) & ((upper < 0) | (-below <= upper))
    return x.moved(lambda a: np.where(kept, a, a.dtype.type(0)))


tril = Op(
    name="tril",
    family="linalg",
    summary="zero above the kth diagonal of the last two axes",
    dtypes=REALS,
    operands="x",
    attrs={"k": Attr(int, 0)},
    draw=_draw_tril,
    infer=_infer_matrices,
    reference=lambda x, *, k: x.moved(lambda a: np.tril(a, k)),
    aliases=("Tril",),
)
band_part = Op(
    name="band_part",
    family="linalg",
    summary="zero outside `lower` diagonals below the main one and `upper` above; negative means all",
    dtypes=REALS,
    operands="x",
    attrs={"lower": Attr(int), "upper": Attr(int)},
    draw=_draw_band,
    infer=_infer_matrices,
    reference=_band,
    aliases=("MatrixBandPart",),
)
