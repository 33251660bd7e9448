import math
from itertools import pairwise

from ....harness.lowering import Lowerings, Site
from ..graph import Axes, Graph, Ints, Number, Value, single_nodes

Widths = tuple[tuple[int, int], ...]

table = Lowerings()

single_nodes(table, concat="Concat", identity="Identity", shape="Shape", size="Size")


@table.lowers("reshape")
def reshape(g: Graph, x: Value, *, shape: Ints) -> Value:
    return g.reshape(x, shape, always=True)


@table.lowers("flatten")
def flatten(g: Graph, x: Value, *, start_dim: int, end_dim: int) -> Value:
    shape = x.shape or (1,)
    start, stop = start_dim % len(shape), end_dim % len(shape) + 1
    return reshape(g, x, shape=(*shape[:start], math.prod(shape[start:stop]), *shape[stop:]))


def _gives_a_matrix(site: Site) -> bool:
    rank = site.operands[0].rank
    return rank > 1 and (site.attrs["start_dim"] % rank, site.attrs["end_dim"] % rank) == (1, rank - 1)


@table.lowers("flatten", "matrix", when=_gives_a_matrix)
def flatten_to_matrix(g: Graph, x: Value, *, start_dim: int, end_dim: int) -> Value:
    return g.op("Flatten", x, axis=start_dim)


@table.lowers("expand_dims")
def expand_dims(g: Graph, x: Value, *, axis: int) -> Value:
    return g.op("Unsqueeze", x, [axis])


@table.lowers("squeeze")
def squeeze(g: Graph, x: Value, *, axis: Axes) -> Value:
    return x if axis == () else g.op("Squeeze", x, axis)


@table.lowers("permute_dims")
def permute_dims(g: Graph, x: Value, *, axes: Ints) -> Value:
    return g.op("Transpose", x, perm=[axis % x.rank for axis in axes] or None)


@table.lowers("broadcast_to")
def broadcast_to(g: Graph, x: Value, *, shape: Ints) -> Value:
    return g.op("Expand", x, shape)


@table.lowers("broadcast_shapes", composed=True)
def broadcast_shapes(g: Graph, x: Value, y: Value) -> Value:
    return g.op("Shape", g.op("Expand", x, g.op("Shape", y)))


@table.lowers("tile")
def tile(g: Graph, x: Value, *, repetitions: Ints) -> Value:
    spare = len(repetitions) - x.rank
    return g.op("Tile", g.reshape(x, (1,) * spare + x.shape), (1,) * -spare + repetitions)


@table.lowers("repeat", composed=True)
def repeat(g: Graph, x: Value, *, repeats: int, axis: int | None) -> Value:
    shape = (math.prod(x.shape),) if axis is None else x.shape
    after = (axis or 0) % len(shape) + 1
    column = g.reshape(x, (*shape[:after], 1, *shape[after:]))
    copies = g.op("Expand", column, (*shape[:after], repeats, *shape[after:]))
    return g.reshape(copies, (*shape[: after - 1], shape[after - 1] * repeats, *shape[after:]))


@table.lowers("stack", composed=True)
def stack(g: Graph, *parts: Value, axis: int) -> Value:
    return g.op("Concat", *(expand_dims(g, part, axis=axis) for part in parts), axis=axis)


@table.lowers("flatten_concat", composed=True)
def flatten_concat(g: Graph, *parts: Value) -> Value:
    return g.op("Concat", *(g.flat(part) for part in parts), axis=0)


@table.lowers("split")
def split(g: Graph, x: Value, *, indices_or_sections: int | Ints, axis: int) -> list[Value]:
    if isinstance(indices_or_sections, int):
        return g.op_with_outputs(indices_or_sections, "Split", x, axis=axis, num_outputs=indices_or_sections)
    edges = pairwise((None, *indices_or_sections, None))
    sizes = [len(range(x.shape[axis])[start:stop]) for start, stop in edges]
    return g.op_with_outputs(len(sizes), "Split", x, sizes, axis=axis)


@table.lowers("unstack", composed=True)
def unstack(g: Graph, x: Value, *, axis: int) -> list[Value]:
    parts = split(g, x, indices_or_sections=x.shape[axis], axis=axis)
    return [g.op("Squeeze", part, [axis]) for part in parts]


@table.lowers("pad")
def pad(
    g: Graph, x: Value, *, pad_width: Widths, mode: str = "constant", constant_values: Number = 0
) -> Value:
    if mode == "symmetric":
        raise NotImplementedError("ONNX's Pad has no mirror that repeats the edge")
    before, after = zip(*pad_width)
    return g.op("Pad", x, before + after, constant_values or None, mode=mode)


@table.lowers("depth_to_space")
def depth_to_space(g: Graph, x: Value, *, block_size: int, mode: str) -> Value:
    return g.op("DepthToSpace", x, blocksize=block_size, mode=mode)


table.lacks(
    "batch_to_space",
    "space_to_batch",
    reason="ONNX moves blocks to and from the channel axis only, not the batch axis",
)
table.lacks("conjugate_transpose", reason="ONNX has no complex conjugate")
table.lacks("concat_offset", "pad_and_shift", reason="ONNX has no such op")
