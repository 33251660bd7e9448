import math
import string

import numpy as np

from ....harness.lowering import Lowerings
from ..graph import Axes, Graph, Ints, Value
from .shape import stack

table = Lowerings()


@table.lowers("take")
def take(g: Graph, x: Value, indices: Value, *, axis: int | None) -> Value:
    return g.op("Gather", g.flat(x) if axis is None else x, indices, axis=axis)


@table.lowers("take_along_axis")
def take_along_axis(g: Graph, x: Value, indices: Value, *, axis: int) -> Value:
    """GatherElements does not broadcast."""

    def stretched(value: Value) -> Value:
        shape = [m if n == 1 else n for m, n in zip(x.shape, indices.shape)]
        shape[axis] = value.shape[axis]
        return g.expand(value, shape)

    return g.op("GatherElements", stretched(x), stretched(indices), axis=axis)


@table.lowers("index", composed=True)
def index(g: Graph, x: Value, *indices: Value) -> Value:
    shape = np.broadcast_shapes(*(positions.shape for positions in indices))
    coordinates = stack(g, *(g.expand(g.cast(positions, "int64"), shape) for positions in indices), axis=-1)
    return g.op("GatherND", x, coordinates)


@table.lowers("masked_select")
def masked_select(g: Graph, x: Value, mask: Value) -> Value:
    flat_mask = g.reshape(g.expand(mask, x.shape), [math.prod(x.shape)])
    return g.op("Compress", x if x.rank else g.flat(x), flat_mask)


@table.lowers("reverse_sequence")
def reverse_sequence(g: Graph, x: Value, lengths: Value, *, seq_axis: int, batch_axis: int) -> Value:
    time, batch = seq_axis % x.rank, batch_axis % x.rank
    if max(time, batch) > 1:
        raise NotImplementedError("ONNX's ReverseSequence takes time and batch on the first two axes only")
    return g.op("ReverseSequence", x, g.cast(lengths, "int64"), time_axis=time, batch_axis=batch)


@table.lowers("strided_slice")
def strided_slice(g: Graph, x: Value, *, start: Ints, stop: Ints, step: Ints, axes: Ints) -> Value:
    # Stepping backward from before the first element gives nothing in Python, and that element in ONNX.
    stop = tuple(
        0 if by < 0 and first < -x.shape[axis] else last
        for first, last, by, axis in zip(start, stop, step, axes)
    )
    return g.op("Slice", x, start, stop, axes, step)


@table.lowers("slice_like", composed=True)
def slice_like(g: Graph, x: Value, like: Value, *, axes: Axes) -> Value:
    cut = list(range(min(x.rank, like.rank))) if axes is None else [axis % x.rank for axis in axes]
    if not cut:
        return x
    return g.op("Slice", x, [0] * len(cut), g.op("Gather", g.op("Shape", like), cut), cut)


@table.lowers("unravel_index", composed=True)
def unravel_index(g: Graph, indices: Value, *, shape: Ints) -> Value:
    def column(numbers: list[int]) -> Value:
        return g.constant(np.reshape(numbers, (-1, *(1,) * indices.rank)), indices.dtype)

    strides = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    return g.op("Mod", g.op("Div", indices, column(strides)), column(list(shape)))


@table.lowers("diagonal", composed=True, when=lambda site: isinstance(site.attrs["offset"], int))
def diagonal(g: Graph, x: Value, *, offset: int, **_: object) -> Value:
    """In a flattened matrix, a diagonal is a slice whose step is one more than a row."""
    *batch, rows, columns = x.shape
    length = max(min(rows + min(offset, 0), columns - max(offset, 0)), 0)
    start, step = offset if offset > 0 else -offset * columns, columns + 1
    flat = g.reshape(x, (*batch, rows * columns))
    return g.op("Slice", flat, [start], [start + length * step], [-1], [step])


table.lacks("diagonal", reason="ONNX has no op that packs a band of diagonals")


@table.lowers("diag_part")
def diag_part(g: Graph, x: Value) -> Value:
    half = string.ascii_lowercase[: x.rank // 2]
    return g.op("Einsum", x, equation=f"{half}{half}->{half}")
