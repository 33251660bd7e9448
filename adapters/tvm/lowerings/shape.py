import math

from ....harness.lowering import Lowerings
from ..builder import emit, emit_te, fields, reshaped, shape_of
from ..framework import Expr, Ints, R, tirx, topi

Pairs = tuple[tuple[int, int], ...]

table = Lowerings()

table.directly(
    "tvm.relax.op",
    broadcast_to="broadcast_to",
    expand_dims="expand_dims",
    permute_dims="permute_dims",
    repeat="repeat",
    squeeze="squeeze",
    size="size",
)


@table.lowers("identity")
def identity(x: Expr) -> Expr:
    return emit_te(topi.identity, x)


@table.lowers("reshape")
def reshape(x: Expr, *, shape: Ints) -> Expr:
    return reshaped(x, shape)


@table.lowers("flatten")
def flatten(x: Expr, *, start_dim: int, end_dim: int) -> Expr:
    shape = shape_of(x) or [1]
    start, stop = start_dim % len(shape), end_dim % len(shape) + 1
    if (start, stop) == (0, len(shape)):
        return R.flatten(x)
    if (start, stop) == (1, len(shape)):
        return R.nn.batch_flatten(x)
    return reshaped(x, [*shape[:start], math.prod(shape[start:stop]), *shape[stop:]])


@table.lowers("conjugate_transpose")
def conjugate_transpose(x: Expr, *, axes: Ints) -> Expr:
    """Every dtype of TVM's is real."""
    return R.permute_dims(x, axes)


@table.lowers("tile")
def tile(x: Expr, *, repetitions: Ints) -> Expr:
    return R.tile(x, repetitions)


@table.lowers("concat")
def concat(*parts: Expr, axis: int) -> Expr:
    return R.concat(parts, axis)


@table.lowers("stack")
def stack(*parts: Expr, axis: int) -> Expr:
    return R.stack(parts, axis)


@table.lowers("flatten_concat", composed=True)
def flatten_concat(*parts: Expr) -> Expr:
    return R.concat([R.flatten(part) for part in parts])


@table.lowers("split")
def split(x: Expr, *, indices_or_sections: int | Ints, axis: int) -> list[Expr] | Expr:
    return fields(R.split(x, indices_or_sections, axis))


@table.lowers("unstack", composed=True)
def unstack(x: Expr, *, axis: int) -> list[Expr] | Expr:
    count = shape_of(x)[axis]
    if count == 1:
        return R.squeeze(x, axis)
    return [R.squeeze(part, axis) for part in fields(R.split(x, count, axis))]


@table.lowers("pad")
def pad(x: Expr, *, pad_width: Pairs, mode: str, constant_values: float) -> Expr:
    """Relax says nothing of negative widths, so they become a slice."""
    if any(width < 0 for pair in pad_width for width in pair):
        start = [max(-before, 0) for before, _ in pad_width]
        stop = [extent + min(after, 0) for extent, (_, after) in zip(shape_of(x), pad_width)]
        x = emit(R.strided_slice(x, list(range(len(start))), start, stop))
    widths = [max(width, 0) for pair in pad_width for width in pair]
    if mode == "symmetric":
        return emit_te(topi.nn.mirror_pad, x, widths[::2], widths[1::2], "SYMMETRIC")
    if mode == "constant" and isinstance(constant_values, int) and abs(constant_values) > 2**53:
        # Relax holds the value as a float64, which would round this one.
        return emit_te(topi.nn.pad, x, widths[::2], widths[1::2], tirx.const(constant_values, x.ty.dtype))
    return R.nn.pad(x, widths, mode, float(constant_values))


@table.lowers("depth_to_space")
def depth_to_space(x: Expr, *, block_size: int, mode: str) -> Expr:
    return emit_te(topi.nn.depth_to_space, x, block_size, "NCHW", "DCR" if mode == "DCR" else "CDR")


@table.lowers("depth_to_space", "pixel_shuffle", when=lambda site: site.attrs["mode"] == "CRD")
def pixel_shuffle(x: Expr, *, block_size: int, mode: str) -> Expr:
    return R.nn.pixel_shuffle(x, block_size)


def _after_the_batch(x: Expr, block_shape: Ints, widths: Pairs) -> tuple[list[int], list[int], list[int]]:
    """TOPI's spatial axes follow the batch axis, so those in between get blocks of one."""
    between = x.ty.ndim - 1 - len(block_shape)
    before, after = zip(*[(0, 0)] * between, *widths)
    return [1] * between + list(block_shape), list(before), list(after)


@table.lowers("space_to_batch")
def space_to_batch(x: Expr, *, block_shape: Ints, paddings: Pairs) -> Expr:
    zero = tirx.const(0, x.ty.dtype)  # the default, 0.0, would promote the result to float32
    return emit_te(topi.nn.space_to_batch_nd, x, *_after_the_batch(x, block_shape, paddings), zero)


@table.lowers("batch_to_space")
def batch_to_space(x: Expr, *, block_shape: Ints, crops: Pairs) -> Expr:
    return emit_te(topi.nn.batch_to_space_nd, x, *_after_the_batch(x, block_shape, crops))


@table.lowers("shape")
def shape(x: Expr) -> Expr:
    return R.shape_to_tensor(R.shape_of(x))


@table.lowers("broadcast_shapes", composed=True)
def broadcast_shapes(x: Expr, y: Expr) -> Expr:
    return R.shape_to_tensor(R.shape_of(R.add(x, y)))


table.lacks("concat_offset", reason="TVM has no such op: it works out the offsets while it compiles a concat")
table.lacks("pad_and_shift", reason="TVM has no op whose widths of padding come from a tensor")
