"""Products, running sums and counts."""

import math
from typing import Any

import numpy as np
from numpy.random import Generator

from ..harness.allowed import Allowed, finite_abs, rounded, summed
from ..harness.domains import Domain, headroom
from ..harness.draw import Draw
from ..harness.dtypes import FLOATS, NUMBERS, REALS, Array, float_format, integer_range
from ..harness.errors import require
from ..harness.op import Attr, Call, Op, call
from ..harness.program import TensorType
from .conversion import is_nonzero
from .reduction import accumulator_roundoff, reduced_count, reduction
from .signatures import Axes, axes_in, axis_in


def _prod(x: Allowed, *, axis: Axes, keepdims: bool) -> Allowed:
    """In any order, n factors round n - 1 times (Higham, Accuracy and Stability, lemma 3.1).

    Every partial product lies between that of the factors below 1 and that of the factors above 1.
    """

    def product(a: Array) -> Any:
        return np.multiply.reduce(a, axis, keepdims=keepdims)

    if x.dtype not in FLOATS:
        greatest = product(np.maximum(np.abs(x.value.astype(np.float64)), 1) + x.error)
        limit = integer_range(x.dtype)[1] * (1 - 2.0**-40 if x.dtype.endswith("64") else 1)
        doubtful = np.any(x.error > 0, axis, keepdims=keepdims)
        return Allowed.exact(product(x.value), x.dtype).unchecked((greatest > limit) | doubtful)
    form, count = float_format(x.dtype), reduced_count(x.shape, axis)
    value = np.asarray(product(x.value))
    size = np.where(np.isfinite(x.value), np.abs(x.value), 1)
    error = np.where(np.isfinite(x.value) | (x.error == np.inf), x.error, 0)
    reach = product(size + error)
    growth = np.expm1(count * accumulator_roundoff(x.dtype))
    greatest = product(np.maximum(size + error, 1))
    # An exact zero makes the product zero, whatever underflows on the way.
    underflows = product(np.where(size + error == 0, 1, np.clip(size - error, 0, 1))) < 2 * form.tiny
    flushed = np.where(underflows, np.minimum(reach, 2 * form.tiny * greatest), 0)
    result = rounded(value, x.dtype, carried=reach - product(size) + growth * reach + flushed)
    result.slack = finite_abs(value) * np.expm1(count * form.roundoff)
    # A factor that may be zero, or of either sign, makes NaN or either infinity of an infinite one.
    signless = np.any((error > 0) & (size <= error), axis, keepdims=keepdims)
    doubtful = (underflows & np.isinf(value)) | (
        signless & np.any(np.isinf(x.value), axis, keepdims=keepdims)
    )
    return result.unchecked(~(greatest * (1 + growth) <= form.max) | doubtful)


def _multipliable(x: TensorType, *, axis: Axes, **_: object) -> list[Domain]:
    """Bring the factors of each product near enough to 1 or -1 that no partial product leaves the range."""
    axes = tuple(a + 1 for a in axes_in(axis, x.rank))

    def fit_floats(stack: Array, rng: Generator) -> Array:
        wide = stack.astype(np.float64)
        ordinary = np.isfinite(wide) & (wide != 0)
        exponents = np.log2(np.where(ordinary, np.abs(wide), 1))
        rise, fall = (np.maximum(side, 0).sum(axes, keepdims=True) for side in (exponents, -exponents))
        shrink = 0.8 * (float_format(x.dtype).max_exponent - 2) / np.maximum(rise, fall)
        return np.where(ordinary & (shrink < 1), np.copysign(np.exp2(exponents * shrink), wide), wide)

    def fit_integers(stack: Array, rng: Generator) -> Array:
        room = math.log2(integer_range(x.dtype)[1])
        lengths = np.log2(np.maximum(np.abs(stack.astype(np.float64)), 1))
        while np.any((needed := lengths.sum(axes, keepdims=True)) > room):
            dropped = (needed > room) & (rng.random(stack.shape) > np.minimum(room / needed, 0.7))
            stack, lengths = np.where(dropped, np.sign(stack), stack), np.where(dropped, 0, lengths)
        return stack

    return [Domain(fit_floats if x.dtype in FLOATS else fit_integers)]


prod = reduction("prod", "the product; 1 over an empty axis", _prod, domains=_multipliable)


def _count_nonzero(x: Allowed, *, axis: Axes, keepdims: bool) -> Allowed:
    nonzero = is_nonzero(x)
    count = Allowed.exact(np.sum(nonzero.value, axis, keepdims=keepdims), "int64")
    return (
        count if nonzero.radius is None else count.unchecked(np.any(nonzero.radius, axis, keepdims=keepdims))
    )


count_nonzero = reduction(
    "count_nonzero",
    "how many are not zero, as int64; NaN counts",
    _count_nonzero,
    dtypes=REALS,
    result="int64",
    aliases=("CountNonZero",),
)


def _cumulative_sum(x: Allowed, *, axis: int | None, include_initial: bool) -> Allowed:
    along = (axis or 0) % x.ndim
    terms = np.arange(0 if include_initial else 1, x.shape[along] + 1).reshape(
        -1, *(1,) * (x.ndim - 1 - along)
    )
    return summed(lambda a: np.cumulative_sum(a, axis=along, include_initial=include_initial), x, terms=terms)


def _draw_cumulative_sum(d: Draw) -> Call:
    x = d.first(min_rank=1)
    axis = None if x.rank == 1 and d.chance(0.2) else d.axis(x)
    return call(x, axis=axis, include_initial=d.chance(0.2))


def _infer_cumulative_sum(x: TensorType, *, axis: int | None, include_initial: bool) -> TensorType:
    require(axis is not None or x.rank == 1, "needs an axis unless x is a vector")
    along = axis_in(axis or 0, x.rank)
    return x.shaped([extent + (include_initial and a == along) for a, extent in enumerate(x.shape)])


cumulative_sum = Op(
    name="cumulative_sum",
    family="reduction",
    summary="running sums along an axis, after a leading 0 if include_initial",
    dtypes=NUMBERS,
    operands="x",
    attrs={"axis": Attr(int | None, None), "include_initial": Attr(bool, False)},
    draw=_draw_cumulative_sum,
    infer=_infer_cumulative_sum,
    reference=_cumulative_sum,
    domains=lambda x, *, axis, include_initial: [headroom(x, x.shape[axis or 0])],
)
