import math
from itertools import accumulate

import numpy as np

from ....harness.dtypes import Array, dtype_name
from ....harness.errors import require
from .builder import Builder, Ints, Tensor, Translations

table = Translations()

table.directly(Size="size")


@table.of("Shape")
def shape_(b: Builder, x: Tensor, *, start: int, end: int | None = None) -> Tensor:
    extents = b.op("shape", x)
    first, last, _ = slice(start, end).indices(x.rank)
    if (first, last) == (0, x.rank):
        return extents
    return b.op("strided_slice", extents, start=[first], stop=[last], step=[1], axes=[0])


@table.of("Reshape")
def reshape(b: Builder, x: Tensor, shape: Tensor, *, allowzero: int) -> Tensor:
    extents = shape.numbers()
    if not allowzero:
        require(0 not in extents[x.rank :], "it copies an extent that the input does not have")
        extents = [extent or x.shape[axis] for axis, extent in enumerate(extents)]
    return b.op("reshape", x, shape=extents)


@table.of("Flatten")
def flatten(b: Builder, x: Tensor, *, axis: int) -> Tensor:
    if axis == 1 and x.rank > 1:
        return b.op("flatten", x, start_dim=1)
    return b.op("reshape", x, shape=[math.prod(x.shape[:axis]), math.prod(x.shape[axis:])])


@table.of("Squeeze")
def squeeze(b: Builder, x: Tensor, axes: Tensor | None = None) -> Tensor:
    return b.op("squeeze", x, axis=axes and axes.numbers())


@table.of("Unsqueeze")
def unsqueeze(b: Builder, x: Tensor, axes: Tensor) -> Tensor:
    if axes.type.size == 1:
        return b.op("expand_dims", x, axis=axes.number())
    return b.op("reshape", x, shape=np.expand_dims(x.array, axes.numbers()).shape)


@table.of("Transpose")
def transpose(b: Builder, x: Tensor, *, perm: Ints | None = None) -> Tensor:
    return b.op("permute_dims", x, axes=perm or list(reversed(range(x.rank))))


@table.of("Concat")
def concat(b: Builder, *parts: Tensor, axis: int) -> Tensor:
    return b.op("concat", *parts, axis=axis)


@table.of("Split")
def split(
    b: Builder, x: Tensor, sizes: Tensor | None = None, *, axis: int, num_outputs: int | None = None
) -> list[Tensor]:
    parts, extent = num_outputs or b.output_count, x.shape[axis]
    if sizes is not None:
        cuts = list(accumulate(sizes.numbers()))[:-1]
    elif extent % parts:
        cuts = [min(math.ceil(extent / parts) * part, extent) for part in range(1, parts)]
    else:
        cuts = parts
    return b.op_with_outputs("split", x, indices_or_sections=cuts, axis=axis)


@table.of("Expand")
def expand(b: Builder, x: Tensor, shape: Tensor) -> Tensor:
    return b.op("broadcast_to", x, shape=np.broadcast_shapes(x.shape, shape.numbers()))


@table.of("Tile")
def tile(b: Builder, x: Tensor, repeats: Tensor) -> Tensor:
    return b.op("tile", x, repetitions=repeats.numbers())


@table.of("Pad")
def pad(
    b: Builder, x: Tensor, pads: Tensor, fill: Tensor | None = None, axes: Tensor | None = None, *, mode: str
) -> Tensor:
    require(mode in ("constant", "reflect"), f"pad has no mode {mode}")
    widths = np.zeros((x.rank, 2), int)
    widths[axes.numbers() if axes else slice(None)] = pads.array.reshape(2, -1).T
    value = fill.number() if fill and mode == "constant" else 0
    return b.op("pad", x, pad_width=widths.tolist(), mode=mode, constant_values=value)


@table.of("DepthToSpace")
def depth_to_space(b: Builder, x: Tensor, *, blocksize: int, mode: str) -> Tensor:
    return b.op("depth_to_space", x, block_size=blocksize, mode=mode)


@table.of("SpaceToDepth")
def space_to_depth(b: Builder, x: Tensor, *, blocksize: int) -> Tensor:
    batch, channels, height, width = x.shape
    rows, columns = height // blocksize, width // blocksize
    blocks = b.op("reshape", x, shape=[batch, channels, rows, blocksize, columns, blocksize])
    moved = b.op("permute_dims", blocks, axes=[0, 3, 5, 1, 2, 4])
    return b.op("reshape", moved, shape=[batch, channels * blocksize**2, rows, columns])


@table.of("ConstantOfShape")
def constant_of_shape(b: Builder, shape: Tensor, *, value: Array | None = None) -> Tensor:
    value = np.zeros(1, np.float32) if value is None else value
    return b.op("full", shape=shape.numbers(), fill_value=value.item(), dtype=dtype_name(value.dtype))


@table.of("Range")
def range_(b: Builder, start: Tensor, limit: Tensor, delta: Tensor) -> Tensor:
    return b.op("arange", start=start.number(), stop=limit.number(), step=delta.number(), dtype=start.dtype)


@table.of("Trilu")
def trilu(b: Builder, x: Tensor, k: Tensor | None = None, *, upper: int) -> Tensor:
    offset = k.number() if k else 0
    if not upper:
        return b.op("tril", x, k=offset)
    if offset <= 0:
        return b.op("band_part", x, lower=-offset, upper=-1)
    swap = [*range(x.rank - 2), x.rank - 1, x.rank - 2]
    return b.op("permute_dims", b.op("tril", b.op("permute_dims", x, axes=swap), k=-offset), axes=swap)


@table.of("Slice")
def slice_(
    b: Builder,
    x: Tensor,
    starts: Tensor,
    ends: Tensor,
    axes: Tensor | None = None,
    steps: Tensor | None = None,
) -> Tensor:
    along = axes.numbers() if axes else list(range(starts.type.size))
    extents = [x.shape[axis] for axis in along]
    # Exporters write the ends of int64 for "to the end". ONNX also moves an early start to the first element.
    start = [min(max(first, -extent), extent) for first, extent in zip(starts.numbers(), extents)]
    stop = [min(max(last, -extent - 1), extent) for last, extent in zip(ends.numbers(), extents)]
    step = steps.numbers() if steps else [1] * len(along)
    return b.op("strided_slice", x, start=start, stop=stop, step=step, axes=along)


@table.of("Gather")
def gather(b: Builder, x: Tensor, indices: Tensor, *, axis: int) -> Tensor:
    return b.op("take", x, indices, axis=axis)


@table.of("GatherElements")
def gather_elements(b: Builder, x: Tensor, indices: Tensor, *, axis: int) -> Tensor:
    """Where the indices are shorter than x on another axis, ONNX reads the start of that axis."""
    shorter = [a for a in range(x.rank) if a != axis % x.rank and indices.shape[a] != x.shape[a]]
    if shorter:
        count, stop = len(shorter), [indices.shape[a] for a in shorter]
        x = b.op("strided_slice", x, start=[0] * count, stop=stop, step=[1] * count, axes=shorter)
    return b.op("take_along_axis", x, indices, axis=axis)


@table.of("GatherND")
def gather_nd(b: Builder, x: Tensor, indices: Tensor) -> Tensor:
    axes = range(indices.shape[-1])
    return b.op("index", x, *(indices.rearranged(lambda a, axis=axis: a[..., axis]) for axis in axes))


@table.of("Compress")
def compress(b: Builder, x: Tensor, condition: Tensor, *, axis: int | None = None) -> Tensor:
    require(axis is None, "no canonical op selects slices by a mask")
    mask = condition.rearranged(lambda a: np.pad(a, (0, x.type.size - a.size)).reshape(x.shape))
    return b.op("masked_select", x, mask)


@table.of("ReverseSequence")
def reverse_sequence(b: Builder, x: Tensor, lengths: Tensor, *, batch_axis: int, time_axis: int) -> Tensor:
    return b.op("reverse_sequence", x, lengths, seq_axis=time_axis, batch_axis=batch_axis)


@table.of("ScatterElements")
def scatter_elements(
    b: Builder, x: Tensor, indices: Tensor, updates: Tensor, *, axis: int, reduction: str
) -> Tensor:
    return b.op("put_along_axis", x, indices, updates, axis=axis, reduction=reduction)


@table.of("ScatterND")
def scatter_nd(b: Builder, x: Tensor, indices: Tensor, updates: Tensor, *, reduction: str) -> Tensor:
    return b.op("scatter_nd", x, indices, updates, reduction=reduction)
