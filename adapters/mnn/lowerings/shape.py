import itertools
import math

from ....harness.lowering import Lowerings, Site
from ..framework import expr
from ..tensors import Var
from .operands import Axes, Ints, Widths, ints, packed, pairs, reshaped, unpacked

table = Lowerings()

table.directly("MNN.expr", shape="shape", size="size", expand_dims="expand_dims")


@table.lowers("identity")
def identity(x: Var) -> Var:
    return expr.clone(x, True)


@table.lowers("reshape")
def reshape(x: Var, *, shape: Ints) -> Var:
    return reshaped(x, shape)


@table.lowers("flatten")
def flatten(x: Var, *, start_dim: int, end_dim: int) -> Var:
    shape = x.shape or [1]
    start, stop = start_dim % len(shape), end_dim % len(shape) + 1
    return reshaped(x, [*shape[:start], math.prod(shape[start:stop]), *shape[stop:]])


@table.lowers("squeeze")
def squeeze(x: Var, *, axis: Axes) -> Var:
    return expr.squeeze(x, axis or [])


@table.lowers("conjugate_transpose")
@table.lowers("permute_dims")
def transpose(x: Var, *, axes: Ints) -> Var:
    return expr.transpose(x, [axis % x.ndim for axis in axes])


@table.lowers("broadcast_to")
def broadcast_to(x: Var, *, shape: Ints) -> Var:
    return expr.broadcast_to(x, shape)


@table.lowers("concat")
def concat(*operands: Var, axis: int) -> Var:
    return expr.concat(operands, axis)


@table.lowers("flatten_concat", composed=True)
def flatten_concat(*operands: Var) -> Var:
    return expr.concat([expr.reshape(x, [-1]) for x in operands], 0)


@table.lowers("stack")
def stack(*operands: Var, axis: int) -> Var:
    return expr.stack(operands, axis)


@table.lowers("split")
def split(x: Var, *, indices_or_sections: int | Ints, axis: int) -> Var:
    """A list of one number is a count of equal parts, and a longer one gives the parts' sizes."""
    if isinstance(indices_or_sections, int):
        sizes = [indices_or_sections]
    else:
        edges = itertools.pairwise([0, *indices_or_sections, None])
        sizes = (
            [len(range(x.shape[axis])[start:stop]) for start, stop in edges] if indices_or_sections else [1]
        )
    return expr.split(x, sizes, axis)


@table.lowers("unstack")
def unstack(x: Var, *, axis: int) -> Var:
    return expr.unstack(x, axis)


@table.lowers("tile")
def tile(x: Var, *, repetitions: Ints) -> Var:
    if len(repetitions) > x.ndim:
        x = expr.unsqueeze(x, list(range(len(repetitions) - x.ndim)))
    return expr.tile(x, ints([1] * (x.ndim - len(repetitions)) + list(repetitions)))


@table.lowers("repeat", composed=True)
def repeat(x: Var, *, repeats: int, axis: int | None) -> Var:
    if axis is None:
        x = expr.reshape(x, [-1])
    shape = x.shape
    axis = (axis or 0) % len(shape)
    copies = [repeats if place == axis + 1 else 1 for place in range(x.ndim + 1)]
    shape[axis] *= repeats
    return reshaped(expr.tile(expr.expand_dims(x, axis + 1), copies), shape)


def _pads_with_zero(site: Site) -> bool:
    return site.attrs["constant_values"] == 0 and all(min(pair) >= 0 for pair in site.attrs["pad_width"])


@table.lowers("pad", when=_pads_with_zero)
def pad(x: Var, *, pad_width: Widths, mode: str, constant_values: float) -> Var:
    return expr.pad(x, pairs(pad_width), getattr(expr, mode.upper()))


table.lacks("pad", reason="MNN.expr.pad has no constant but 0, and no negative widths")


@table.lowers("depth_to_space", when=lambda site: site.attrs["mode"] == "DCR")
def depth_to_space(x: Var, *, block_size: int, mode: str) -> Var:
    return expr.depth_to_space(x, block_size)


table.lacks("depth_to_space", reason="MNN.expr.depth_to_space has only the DCR order")


def _is_image(site: Site) -> bool:
    x = site.operands[0]
    return x.rank == 4 and len(site.attrs["block_shape"]) == 2


@table.lowers("space_to_batch", when=_is_image)
def space_to_batch(x: Var, *, block_shape: Ints, paddings: Widths) -> Var:
    return unpacked(expr.space_to_batch_nd(packed(x), block_shape, pairs(paddings)))


@table.lowers("batch_to_space", when=_is_image)
def batch_to_space(x: Var, *, block_shape: Ints, crops: Widths) -> Var:
    return unpacked(expr.batch_to_space_nd(packed(x), block_shape, pairs(crops)))


table.lacks("space_to_batch", "batch_to_space", reason="MNN.expr takes only blocks of an image's two axes")
table.lacks("broadcast_shapes", "concat_offset", reason="MNN.expr has no arithmetic on shapes")
table.lacks("pad_and_shift", reason="MNN.expr has no embedding-cache ops")
