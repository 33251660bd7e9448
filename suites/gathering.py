"""Ops that pick elements by the values of another operand. A negative index counts from the end."""

import math

import numpy as np
from numpy.random import Generator

from ..harness import domains
from ..harness.allowed import Allowed
from ..harness.domains import Domain
from ..harness.draw import Draw
from ..harness.dtypes import Array
from ..harness.errors import require
from ..harness.op import Attr, Call, Op, call
from ..harness.program import DYNAMIC, Shape, TensorType
from .addressing import (
    INDEX_DTYPES,
    draw_indices,
    require_addressable,
    require_indices,
    require_within,
    wrapped,
)
from .movement import LARGEST_DRAWN, movement, require_not_negative, spliced
from .signatures import Ints, axis_in, broadcast_shape


def _positions(extent: int) -> Domain:
    """Only every other input set has negative indices, so that a fault in those hides no other."""

    def fit(stack: Array, rng: Generator) -> Array:
        drawn = domains.indices(extent, negative=True).fit(stack, rng)
        drawn[::2] %= max(extent, 1)
        return drawn

    return Domain(fit)


def _require_pickable(indices: TensorType, extent: int) -> None:
    require_indices(indices, "indices")
    require_addressable(indices, extent)


def _checked(indices: Allowed, extent: int) -> Array:
    return wrapped(indices.value, extent)


def _draw_index_shape(d: Draw, picked: Shape, kept: Shape) -> Shape:
    """A shape for indices into axes of the extents `picked`, beside which the result has those `kept`."""
    if 0 in picked:
        return d.choice(((0,), (2, 0)) if len(kept) < 4 else ((0,),))
    most = max(LARGEST_DRAWN // max(math.prod(kept), 1), 1)
    rank = min(d.choice((1, 0, 1, 2, 1, 3)), 5 - len(kept))
    return d.shape(rank, rank, empty=d.chance(), most=min(most, 4200))


def _draw_take(d: Draw) -> Call:
    x = d.first(min_rank=1)
    axis = d.axis(x) if d.chance(0.88) else None
    kept = () if axis is None else spliced(x.shape, axis % x.rank)
    shape = _draw_index_shape(d, (_extent_along(x, axis),), kept)
    return call(x, draw_indices(d, *shape), axis=axis)


def _extent_along(x: TensorType, axis: int | None) -> int:
    return x.size if axis is None else x.shape[axis_in(axis, x.rank)]


def _along_axis(x: TensorType, indices: TensorType, *, axis: int | None) -> list[Domain | None]:
    return [None, _positions(_extent_along(x, axis))]


def _infer_take(x: TensorType, indices: TensorType, *, axis: int | None) -> TensorType:
    _require_pickable(indices, _extent_along(x, axis))
    return x.shaped(indices.shape if axis is None else spliced(x.shape, axis % x.rank, *indices.shape))


def _take(x: Allowed, indices: Allowed, *, axis: int | None) -> Allowed:
    if axis is None:
        x, axis = x.moved(np.ravel), 0
    return x[*(slice(None),) * (axis % x.ndim), _checked(indices, x.shape[axis]), ...]


def _draw_take_along_axis(d: Draw) -> Call:
    x = d.first(min_rank=1)
    axis = d.axis(x)
    extent = x.shape[axis]
    count = extent and d.choice((extent, 1, d.extent(max(extent, 4), empty=True)))
    shape = [1 if d.chance(0.4) else n for n in x.shape] if d.chance(0.15) else x.shape
    indices = draw_indices(d, *spliced(tuple(shape), axis % x.rank, count))
    return call(x, indices, axis=axis)


def _infer_take_along_axis(x: TensorType, indices: TensorType, *, axis: int) -> TensorType:
    _require_pickable(indices, _extent_along(x, axis))
    require(indices.rank == x.rank, f"needs operands of one rank, but got {x} and {indices}")
    return x.shaped(broadcast_shape(spliced(x.shape, axis % x.rank, indices.shape[axis]), indices.shape))


def _take_along_axis(x: Allowed, indices: Allowed, *, axis: int) -> Allowed:
    positions = _checked(indices, x.shape[axis])
    return x.moved(lambda part: np.take_along_axis(part, positions, axis))


def _draw_index(d: Draw) -> Call:
    x = d.first(min_rank=1)
    count, dtype = d.integer(1, min(x.rank, 3)), d.choice(INDEX_DTYPES)
    shape = _draw_index_shape(d, x.shape[:count], x.shape[count:])
    whole = d.integer(0, count - 1)
    shapes = [
        d.broadcast_from(shape) if axis != whole and x.shape[axis] and d.chance() else shape
        for axis in range(count)
    ]
    return call(x, *(d.tensor(*shape, dtype=dtype) for shape in shapes))


def _infer_index(x: TensorType, *indices: TensorType) -> TensorType:
    require(len(indices) <= x.rank, f"{x} has too few axes for {len(indices)} index operands")
    for positions, extent in zip(indices, x.shape):
        _require_pickable(positions, extent)
    return x.shaped(broadcast_shape(*(positions.shape for positions in indices)) + x.shape[len(indices) :])


def _draw_masked_select(d: Draw) -> Call:
    x = d.first()
    return call(x, d.tensor(*(d.broadcast_from(x.shape) if d.chance(0.3) else x.shape), dtype="bool"))


def _infer_masked_select(x: TensorType, mask: TensorType) -> TensorType:
    require(mask.dtype == "bool", f"needs a bool mask, but got {mask}")
    require(broadcast_shape(x.shape, mask.shape) == x.shape, f"the mask {mask} does not broadcast to {x}")
    return x.shaped([DYNAMIC])


def _draw_reverse_sequence(d: Draw) -> Call:
    x = d.first(min_rank=2)
    seq_axis, batch_axis = d.permutation(range(x.rank if d.chance(0.4) else 2))[:2]
    lengths = draw_indices(d, x.shape[batch_axis])
    return call(x, lengths, seq_axis=d.spelt(seq_axis, x.rank), batch_axis=d.spelt(batch_axis, x.rank))


def _infer_reverse_sequence(
    x: TensorType, lengths: TensorType, *, seq_axis: int, batch_axis: int
) -> TensorType:
    require(axis_in(seq_axis, x.rank) != axis_in(batch_axis, x.rank), "seq_axis and batch_axis are the same")
    require_indices(lengths, "lengths")
    batch = x.shape[batch_axis]
    require(lengths.shape == (batch,), f"needs a vector of {batch} lengths, but got {lengths}")
    return x


def _reverse_sequence(x: Allowed, lengths: Allowed, *, seq_axis: int, batch_axis: int) -> Allowed:
    steps = np.arange(x.shape[seq_axis])
    require_within(lengths.value, 0, len(steps) + 1)
    ends = lengths.value[:, None]
    key = np.arange(len(ends))[:, None], np.where(steps < ends, ends - 1 - steps, steps)
    axes = batch_axis, seq_axis
    return x.moved(lambda part: np.moveaxis(np.moveaxis(part, axes, (0, 1))[key], (0, 1), axes))


def _draw_unravel_index(d: Draw) -> Call:
    indices = d.first(max_rank=d.choice((1, 1, 1, 3)))
    # Flat indices past 2^24 and 2^53 show a division that goes through floats.
    large = (40009, 50021) if d.dtype == "int32" else (2**31 - 1, 3, 2**30 + 3)
    return call(indices, shape=large if d.chance(0.25) else d.shape(1, 4, empty=False))


def _infer_unravel_index(indices: TensorType, *, shape: Ints) -> TensorType:
    require(shape, "shape needs at least one extent")
    require_not_negative("shape", shape)
    fits = 0 < math.prod(shape) <= np.iinfo(indices.dtype).max
    require(fits, f"shape {list(shape)} must have elements, and no more than {indices.dtype} can count")
    return indices.shaped((len(shape), *indices.shape))


def _unravel_index(indices: Allowed, *, shape: Ints) -> Allowed:
    require_within(indices.value, 0, math.prod(shape))
    rows = [indices.value // math.prod(shape[axis + 1 :]) % extent for axis, extent in enumerate(shape)]
    return Allowed.exact(np.stack(rows), indices.dtype)


take = movement(
    "take",
    "the slices at `indices` along `axis`, or the elements of the flattened operand",
    _draw_take,
    _infer_take,
    _take,
    family="indexing",
    operands="x indices",
    auxiliary=("indices",),
    attrs={"axis": Attr(int | None, None)},
    domains=_along_axis,
    aliases=("SparseGatherV2", "SelectView"),
)
take_along_axis = movement(
    "take_along_axis",
    "for each index, the element at that position along `axis`; the other axes broadcast",
    _draw_take_along_axis,
    _infer_take_along_axis,
    _take_along_axis,
    family="indexing",
    operands="x indices",
    auxiliary=("indices",),
    attrs={"axis": Attr(int, -1)},
    domains=_along_axis,
)
index = movement(
    "index",
    "x[indices0, indices1, ...]: index tensors for the leading axes, broadcast together",
    _draw_index,
    _infer_index,
    lambda x, *indices: x[*map(_checked, indices, x.shape), ...],
    family="indexing",
    operands="x indices*",
    auxiliary=("indices",),
    domains=lambda x, *indices: [None, *map(_positions, x.shape)],
    aliases=("adv_index",),
)
masked_select = movement(
    "masked_select",
    "a vector of the elements where the mask, which broadcasts to x, is true, in row-major order",
    _draw_masked_select,
    _infer_masked_select,
    lambda x, mask: x[np.broadcast_to(mask.value, x.shape)],
    family="indexing",
    operands="x mask",
    auxiliary=("mask",),
    aliases=("MaskedSelect",),
)
reverse_sequence = movement(
    "reverse_sequence",
    "with the first lengths[b] steps along `seq_axis` reversed, for each entry b along `batch_axis`",
    _draw_reverse_sequence,
    _infer_reverse_sequence,
    _reverse_sequence,
    family="indexing",
    operands="x lengths",
    auxiliary=("lengths",),
    attrs={"seq_axis": Attr(int, 1), "batch_axis": Attr(int, 0)},
    domains=lambda x, lengths, *, seq_axis, batch_axis: [None, domains.indices(x.shape[seq_axis] + 1)],
    aliases=("ReverseSequence",),
)
unravel_index = Op(
    name="unravel_index",
    family="indexing",
    summary="the coordinates in `shape` of row-major flat indices, stacked on a new leading axis",
    dtypes=("int32", "int64"),
    operands="indices",
    attrs={"shape": Attr(Ints)},
    draw=_draw_unravel_index,
    infer=_infer_unravel_index,
    reference=_unravel_index,
    domains=lambda indices, *, shape: [domains.indices(math.prod(shape))],
    propagates=False,
    aliases=("UnravelIndex",),
)
