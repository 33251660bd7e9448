"""Scatters by index. Each returns a changed copy of its first operand."""

import math
from typing import Literal, get_args

import numpy as np
from numpy.random import Generator

from ..harness.allowed import Allowed, joined
from ..harness.domains import Domain, headroom
from ..harness.draw import Draw
from ..harness.dtypes import FLOATS, NUMBERS, REALS, UNSIGNED, Array, bits
from ..harness.errors import require
from ..harness.op import Attr, Call, Op, call
from ..harness.program import TensorType
from .addressing import (
    coordinates_in,
    dealt,
    draw_indices,
    require_addressable,
    require_indices,
    require_within,
    targets_along,
    wrapped,
)
from .combining import (
    folded,
    likely_crowd,
    multipliable,
    replaced,
    row_targets,
    slot_extremes,
    slot_products,
    slot_sums,
)
from .ordering import same
from .signatures import axis_in

Reduction = Literal["none", "add", "sub", "mul", "div", "max", "min"]
ElementReduction = Literal["none", "add", "mul", "max", "min"]


def _scattered(x: Allowed, targets: Array, updates: Allowed, reduction: str) -> Allowed:
    """`x` with each update combined into the element at its flat position in `targets`."""
    flat, updates = x.reshape((-1,)), updates.reshape((-1,))
    counts = np.bincount(targets, minlength=flat.value.size)
    if reduction == "none":
        value = flat.value.copy()
        value[targets] = updates.value
        contested = np.zeros(value.size, bool)
        contested[targets[~same(value[targets], updates.value)]] = True
        result = Allowed(x.dtype, value).unchecked(contested)
    else:
        result = replaced(flat, _combined(flat, targets, updates, reduction, counts), counts > 0)
    return result.reshape(x.shape)


def _combined(x: Allowed, targets: Array, updates: Allowed, reduction: str, counts: Array) -> Allowed:
    slots = counts.size
    terms = joined(np.concatenate, [x, -updates if reduction == "sub" else updates])
    targets = np.concatenate([np.arange(slots), targets])
    if reduction in ("max", "min"):
        return slot_extremes(np.maximum if reduction == "max" else np.minimum, terms, targets, slots)
    if reduction in ("mul", "div"):
        divisors = (np.arange(targets.size) >= slots) & (reduction == "div")
        return slot_products(terms, targets, slots, divisors=divisors)
    if reduction == "sub" and x.dtype in UNSIGNED:
        return Allowed(x.dtype, folded(np.add, 0, terms.value, targets, slots))  # wraps, in any order alike
    # A scatter accumulates in the tensor itself, so even a half-precision one rounds after each update.
    stores = int(counts.max(initial=1)) - 1 if bits(x.dtype) < 32 else 0
    return slot_sums(terms, targets, slots, roundings=stores)


def holds_an_update(result: Array, targets: Array, updates: Array) -> Array:
    """A mask of the elements that equal one of the updates aimed at them."""
    right = np.zeros(result.size, bool)
    right[targets[same(result.ravel()[targets], updates.ravel())]] = True
    return right.reshape(result.shape)


def _draw_reduction(d: Draw, reductions: tuple[str, ...]) -> str:
    offered = [name for name in reductions if name != "div" or d.dtype in FLOATS]
    return "none" if d.dtype == "bool" else d.choice(["none", "add", *offered])


def _require_reducible(x: TensorType, reduction: str) -> None:
    require(x.dtype != "bool" or reduction == "none", "bool can only be overwritten")
    require(x.dtype in FLOATS or reduction != "div", "the reduction div needs a float dtype")


def _combinable(x: TensorType, reduction: str, updates: int, slots: int) -> Domain | None:
    terms = 1 + likely_crowd(updates, slots)
    if reduction in ("add", "sub"):
        return Domain(headroom(x, terms).fit)
    return Domain(multipliable(x, terms).fit) if reduction in ("mul", "div") else None


def _draw_count(d: Draw, slots: int) -> int:
    """How many updates aim at `slots` places: from none to a few for each."""
    if slots == 0:
        return 0
    return d.choice((2, 1, slots, d.integer(1, slots), slots + 2, d.extent(2 * slots + 2, empty=True)))


def nd_targets(shape: tuple[int, ...], indices: Array) -> Array:
    """The flat position of each update of `scatter_nd`."""
    rows = np.zeros(indices.shape[:-1], np.int64)
    for axis in range(indices.shape[-1]):
        rows = rows * shape[axis] + indices[..., axis] % max(shape[axis], 1)
    return row_targets(rows, math.prod(shape[indices.shape[-1] :]))


def check_scatter_nd(
    outputs: list[Array], x: Array, indices: Array, updates: Array, *, reduction: str
) -> list[Array]:
    """Any of several updates may win an overwrite. Under a reduction, only overflow is left open."""
    return [holds_an_update(outputs[0], nd_targets(x.shape, indices), updates) | (reduction != "none")]


def _draw_scatter_nd(d: Draw) -> Call:
    x = d.first(min_rank=1)
    depth = d.integer(1, x.rank) if d.chance(0.6) else 1
    count = _draw_count(d, math.prod(x.shape[:depth]))
    batch = (2, (count + 1) // 2) if d.chance(0.25) and x.rank - depth < 4 else (count,)
    if count == 1 and d.chance(0.3):
        batch = ()
    updates = d.tensor(*batch, *x.shape[depth:])
    reduction = _draw_reduction(d, get_args(Reduction))
    return call(x, draw_indices(d, *batch, depth), updates, reduction=reduction)


def _infer_scatter_nd(
    x: TensorType, indices: TensorType, updates: TensorType, *, reduction: str
) -> TensorType:
    require_indices(indices, "indices")
    require(
        indices.rank and 1 <= indices.shape[-1] <= x.rank,
        f"the last axis of indices must hold from 1 to {x.rank} coordinates, but indices is {indices}",
    )
    require_addressable(indices, *x.shape[: indices.shape[-1]])
    expected = x.shaped(indices.shape[:-1] + x.shape[indices.shape[-1] :])
    require(updates == expected, f"updates must be {expected}, but is {updates}")
    _require_reducible(x, reduction)
    return x


def _scatter_nd(x: Allowed, indices: Allowed, updates: Allowed, *, reduction: str) -> Allowed:
    coordinates = wrapped(indices.value, np.array(x.shape[: indices.shape[-1]]))
    return _scattered(x, nd_targets(x.shape, coordinates), updates, reduction)


def _scatter_nd_domains(
    x: TensorType, indices: TensorType, updates: TensorType, *, reduction: str
) -> list[Domain | None]:
    values = _combinable(x, reduction, updates.size, x.size)
    return [values, coordinates_in(x.shape[: indices.shape[-1]]), values]


scatter_nd = Op(
    name="scatter_nd",
    family="scatter",
    summary="x with updates combined into the slices at some coordinates; any duplicate may win an overwrite",
    dtypes=REALS,
    operands="x indices updates",
    auxiliary=("indices",),
    attrs={"reduction": Attr(Reduction, "none")},
    draw=_draw_scatter_nd,
    infer=_infer_scatter_nd,
    reference=_scatter_nd,
    domains=_scatter_nd_domains,
    propagates=False,
    check=check_scatter_nd,
    aliases=(
        *(
            stem + ending
            for stem in ("Scatter", "ScatterNd", "TensorScatter")
            for ending in ("Update", "Add", "Sub", "Mul", "Div", "Max", "Min")
        ),
        "ScatterNonAliasingAdd",
    ),
)


def element_targets(shape: tuple[int, ...], indices: Array, axis: int) -> Array:
    """The flat position of each value of `put_along_axis`."""
    coordinates = np.indices(indices.shape)
    coordinates[axis] = indices % max(shape[axis], 1)
    return nd_targets(shape, np.moveaxis(coordinates, 0, -1))


def check_put_along_axis(
    outputs: list[Array], x: Array, indices: Array, values: Array, *, axis: int, reduction: str
) -> list[Array]:
    """Any of several values may win an overwrite. Under a reduction, only overflow is left open."""
    targets = element_targets(x.shape, indices, axis)
    return [holds_an_update(outputs[0], targets, values) | (reduction != "none")]


def _draw_put_along_axis(d: Draw) -> Call:
    x = d.first(min_rank=1)
    axis = d.axis(x)
    # No other axis shrinks to one element, which NumPy would broadcast.
    shape = [d.integer(2, extent) if extent > 2 and d.chance(0.15) else extent for extent in x.shape]
    shape[axis] = _draw_count(d, x.shape[axis])
    reduction = _draw_reduction(d, get_args(ElementReduction))
    return call(x, draw_indices(d, *shape), d.tensor(*shape), axis=axis, reduction=reduction)


def _infer_put_along_axis(
    x: TensorType, indices: TensorType, values: TensorType, *, axis: int, reduction: str
) -> TensorType:
    axis = axis_in(axis, x.rank)
    require_indices(indices, "indices")
    require(indices.rank == x.rank, f"indices must have the rank of x, but is {indices}")
    require(values.shape == indices.shape, f"values must have the shape of indices, but is {values}")
    fits = all(a == axis or indices.shape[a] <= x.shape[a] for a in range(x.rank))
    require(fits, f"{indices} is longer than {x} on an axis other than {axis}")
    _require_reducible(x, reduction)
    return x


def _put_along_axis(x: Allowed, indices: Allowed, values: Allowed, *, axis: int, reduction: str) -> Allowed:
    targets = element_targets(x.shape, wrapped(indices.value, x.shape[axis]), axis)
    return _scattered(x, targets, values, reduction)


def _put_along_axis_domains(
    x: TensorType, indices: TensorType, _: TensorType, *, axis: int, reduction: str
) -> list[Domain | None]:
    values = _combinable(x, reduction, indices.shape[axis], x.shape[axis])
    return [values, targets_along(axis % x.rank, x.shape[axis]), values]


put_along_axis = Op(
    name="put_along_axis",
    family="scatter",
    summary="x with each value combined in at its own coordinates, but for the index on one axis",
    dtypes=REALS,
    operands="x indices values",
    auxiliary=("indices",),
    attrs={"axis": Attr(int, -1), "reduction": Attr(ElementReduction, "none")},
    draw=_draw_put_along_axis,
    infer=_infer_put_along_axis,
    reference=_put_along_axis,
    domains=_put_along_axis_domains,
    propagates=False,
    check=check_put_along_axis,
    aliases=("TensorScatterElements", "ScatterElements", "ScatterAddWithAxis"),
)


def _draw_rows(d: Draw) -> tuple[TensorType, TensorType, TensorType]:
    table = d.first(2, 2, empty=False)
    count = d.integer(1, table.shape[0])
    return table, draw_indices(d, count), d.tensor(count, table.shape[1])


def _require_rows(table: TensorType, indices: TensorType, rows: TensorType) -> None:
    require_indices(indices, "indices")
    require(table.rank == 2 and indices.rank == 1, "needs a matrix and a vector of indices")
    expected = table.shaped((indices.size, table.shape[1]))
    require(rows == expected, f"the new rows must be {expected}, but are {rows}")


def _distinct_rows(rows: int, skipped: tuple[int, ...]) -> Domain:
    def fit(stack: Array, rng: Generator) -> Array:
        skips = rng.choice(skipped, stack.shape)
        return np.where(rng.random(stack.shape) < 0.25, skips, dealt(rng, stack.shape, rows))

    return Domain(fit)


def _draw_update_cache(d: Draw) -> Call:
    table, indices, rows = _draw_rows(d)
    return call(table, indices, rows, max_num=table.shape[0] - d.integer(0, table.shape[0] // 2))


def _infer_update_cache(
    x: TensorType, indices: TensorType, updates: TensorType, *, max_num: int
) -> TensorType:
    _require_rows(x, indices, updates)
    require(0 <= max_num <= x.shape[0], f"max_num is {max_num}, but x has {x.shape[0]} rows")
    return x


def _update_cache(x: Allowed, indices: Allowed, updates: Allowed, *, max_num: int) -> Allowed:
    kept = (indices.value >= 0) & (indices.value < max_num)
    rows = indices.value[kept]
    require(np.unique(rows).size == rows.size, "a row is named twice")
    return _scattered(x, row_targets(rows, x.shape[1]), updates[kept], "none")


update_cache = Op(
    name="update_cache",
    family="scatter",
    summary="x with distinct rows replaced, skipping the indices outside [0, max_num)",
    dtypes=NUMBERS,
    operands="x indices updates",
    auxiliary=("indices",),
    attrs={"max_num": Attr(int)},
    draw=_draw_update_cache,
    infer=_infer_update_cache,
    reference=_update_cache,
    domains=lambda x, *_, max_num: [None, _distinct_rows(x.shape[0], (-1, -2, max_num, x.shape[0] + 1))],
    propagates=False,
    aliases=("UpdateCache",),
)


def _infer_cache_swap_table(table: TensorType, indices: TensorType, values: TensorType) -> list[TensorType]:
    _require_rows(table, indices, values)
    return [values, table]


def _cache_swap_table(table: Allowed, indices: Allowed, values: Allowed) -> list[Allowed]:
    require_within(indices.value, -1, table.shape[0])
    old = table.moved(lambda a: np.pad(a, ((0, 1), (0, 0)))[indices.value])
    return [old, _update_cache(table, indices, values, max_num=table.shape[0])]


cache_swap_table = Op(
    name="cache_swap_table",
    family="scatter",
    summary="the old rows at distinct indices, and the table with new ones; index -1 only reads zeros",
    dtypes=NUMBERS,
    operands="table indices values",
    auxiliary=("indices",),
    draw=lambda d: call(*_draw_rows(d)),
    infer=_infer_cache_swap_table,
    reference=_cache_swap_table,
    domains=lambda table, *_: [None, _distinct_rows(table.shape[0], (-1,))],
    propagates=False,
    aliases=("CacheSwapTable",),
)
