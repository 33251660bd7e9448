"""Ops that repeat elements."""

from typing import Literal

import numpy as np

from ..harness.allowed import Allowed
from ..harness.draw import Draw
from ..harness.errors import require
from ..harness.op import Attr, Call, call
from ..harness.program import Shape, TensorType
from .movement import LARGEST_DRAWN, movement, moving, require_not_negative, spliced
from .signatures import Ints, axis_in, broadcast_shape


def _draw_factors(d: Draw, x: TensorType, count: int) -> list[int]:
    """Numbers by which to multiply the size of `x`, within `LARGEST_DRAWN`."""
    room, factors = LARGEST_DRAWN // max(x.size, 1), []
    for _ in range(count):
        factors.append(d.extent(min(max(room, 1), 17), empty=True))
        room //= max(factors[-1], 1)
    return factors


def _draw_broadcast_to(d: Draw) -> Call:
    x = d.first()
    if d.existing is None:
        return call(x.shaped(d.broadcast_from(x.shape)), shape=x.shape)
    shape = (1,) * d.integer(0, min(2, 5 - x.rank)) + x.shape
    factors = _draw_factors(d, x, shape.count(1))
    return call(x, shape=tuple(factors.pop() if extent == 1 else extent for extent in shape))


def _infer_broadcast_to(x: TensorType, *, shape: Ints) -> TensorType:
    require_not_negative("shape", shape)
    require(broadcast_shape(x.shape, shape) == shape, f"{x} does not broadcast to {list(shape)}")
    return x.shaped(shape)


def _draw_tile(d: Draw) -> Call:
    x = d.first()
    count = d.integer(1, min(x.rank + 2, 5)) if d.chance(0.4) else x.rank
    return call(x, repetitions=d.permutation(_draw_factors(d, x, count)))


def _infer_tile(x: TensorType, *, repetitions: Ints) -> TensorType:
    require_not_negative("repetitions", repetitions)
    shape = (1,) * (len(repetitions) - x.rank) + x.shape
    counts = (1,) * (x.rank - len(repetitions)) + repetitions
    return x.shaped([extent * count for extent, count in zip(shape, counts)])


def _draw_repeat(d: Draw) -> Call:
    x = d.first()
    axis = d.axis(x) if x.rank and d.chance(0.8) else None
    return call(x, repeats=0 if d.chance(0.04) else _draw_factors(d, x, 1)[0], axis=axis)


def _infer_repeat(x: TensorType, *, repeats: int, axis: int | None) -> TensorType:
    require_not_negative("repeats", [repeats])
    if axis is None:
        return x.shaped([x.size * repeats])
    place = axis_in(axis, x.rank)
    return x.shaped(spliced(x.shape, place, x.shape[place] * repeats))


def _draw_meshgrid(d: Draw) -> Call:
    x = d.first(1, 1, most=4200)
    others = [d.tensor(extent) for extent in _draw_factors(d, x, d.choice((1, 2, 1, 3, 0)))]
    return call(*d.permutation([x, *others]), indexing=d.choice(("xy", "ij")))


def _grid_axes(count: int, indexing: str) -> list[int]:
    """The axis of the grid along which each vector runs, which is also the vector of each axis."""
    return [1, 0, *range(2, count)] if indexing == "xy" and count > 1 else list(range(count))


def _infer_meshgrid(*vectors: TensorType, indexing: str) -> list[TensorType]:
    for vector in vectors:
        require(vector.rank == 1, f"needs vectors, but got {vector}")
    shape = [vectors[place].size for place in _grid_axes(len(vectors), indexing)]
    return [vector.shaped(shape) for vector in vectors]


def _grids(*vectors: Allowed, indexing: str) -> list[Allowed]:
    axes = _grid_axes(len(vectors), indexing)
    shape: Shape = tuple(vectors[place].shape[0] for place in axes)
    lines = [
        vector.reshape(spliced((1,) * len(shape), axis, shape[axis])) for vector, axis in zip(vectors, axes)
    ]
    return [line.moved(lambda part: np.broadcast_to(part, shape)) for line in lines]


broadcast_to = movement(
    "broadcast_to",
    "stretched to `shape` by the rules of broadcasting",
    _draw_broadcast_to,
    _infer_broadcast_to,
    moving(np.broadcast_to),
    attrs={"shape": Attr(Ints)},
    aliases=("Expand", "DynamicBroadcastTo"),
    role="layout",
)
tile = movement(
    "tile",
    "whole copies along each axis; the shorter of the shape and `repetitions` gets leading ones",
    _draw_tile,
    _infer_tile,
    moving(lambda x, repetitions: np.tile(x, repetitions)),
    attrs={"repetitions": Attr(Ints)},
    aliases=("TileD",),
)
repeat = movement(
    "repeat",
    "each element `repeats` times in a row along `axis`, or along the flattened operand",
    _draw_repeat,
    _infer_repeat,
    moving(np.repeat),
    attrs={"repeats": Attr(int), "axis": Attr(int | None, None)},
)
meshgrid = movement(
    "meshgrid",
    "each vector spread over a grid with one axis per vector; xy indexing swaps the first two axes",
    _draw_meshgrid,
    _infer_meshgrid,
    _grids,
    family="creation",
    operands="x*",
    attrs={"indexing": Attr(Literal["xy", "ij"], "xy")},
    aliases=("Meshgrid",),
)
