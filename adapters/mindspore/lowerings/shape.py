from ....harness.lowering import Lowerings, Site
from ..framework import Ints, Tensor, array_ops, grad_ops, inner_ops, ms, ops
from .dialect import bare_if_single, long, permutation

table = Lowerings()

table.directly("mindspore.ops", reshape="reshape")


@table.lowers("identity")
def identity(x: Tensor) -> Tensor:
    return ops.Identity()(x)


@table.lowers("identity", "IdentityN")
def identity_n(x: Tensor) -> Tensor:
    return ops.IdentityN()((x,))[0]


@table.lowers("flatten")
def flatten(x: Tensor, *, start_dim: int, end_dim: int) -> Tensor:
    return ops.flatten(x, start_dim=start_dim, end_dim=end_dim)


@table.lowers("expand_dims")
def expand_dims(x: Tensor, *, axis: int) -> Tensor:
    return ops.expand_dims(x, axis)


@table.lowers("squeeze")
def squeeze(x: Tensor, *, axis: Ints | None) -> Tensor:
    if axis == ():
        raise NotImplementedError("to Squeeze, an empty list means every axis of one element")
    return ops.Squeeze(() if axis is None else axis)(x)


@table.lowers("permute_dims")
def transpose(x: Tensor, *, axes: Ints) -> Tensor:
    return ops.transpose(x, axes)


@table.lowers("conjugate_transpose")
def conjugate_transpose(x: Tensor, *, axes: Ints) -> Tensor:
    return ops.ConjugateTranspose()(x, permutation(axes))


@table.lowers("broadcast_to")
def broadcast_to(x: Tensor, *, shape: Ints) -> Tensor:
    return ops.broadcast_to(x, shape)


@table.lowers("broadcast_to", "Expand")
def expand(x: Tensor, *, shape: Ints) -> Tensor:
    return ops.Expand()(x, ms.Tensor(shape, ms.int64))


@table.lowers("broadcast_to", "DynamicBroadcastTo")
def dynamic_broadcast_to(x: Tensor, *, shape: Ints) -> Tensor:
    return inner_ops.DynamicBroadcastTo()(x, ms.Tensor(shape, ms.int64))


@table.lowers("tile")
def tile(x: Tensor, *, repetitions: Ints) -> Tensor:
    return ops.tile(x, repetitions)


@table.lowers("repeat")
def repeat(x: Tensor, *, repeats: int, axis: int | None) -> Tensor:
    return ops.repeat_interleave(x, repeats, axis)


@table.lowers("concat")
def concat(*parts: Tensor, axis: int) -> Tensor:
    return ops.concat(parts, axis)


def _single_rows(site: Site) -> bool:
    first = site.operands[0]
    return site.attrs["axis"] % first.rank == 0 and first.shape[0] == 1 and set(site.operands) == {first}


@table.lowers("concat", "ParallelConcat", when=_single_rows)
def parallel_concat(*parts: Tensor, axis: int) -> Tensor:
    return ops.ParallelConcat()(parts)


@table.lowers("flatten_concat", composed=True)
def flatten_concat(*parts: Tensor) -> Tensor:
    return ops.concat([part.reshape((part.size,)) for part in parts])


@table.lowers("stack", "Stack")
def stack(*parts: Tensor, axis: int) -> Tensor:
    return ops.Stack(axis)(parts)


@table.lowers("stack", "Pack")
def pack(*parts: Tensor, axis: int) -> Tensor:
    return ops.Pack(axis)(parts)


@table.lowers("unstack", "Unstack")
def unstack(x: Tensor, *, axis: int) -> Tensor | tuple[Tensor, ...]:
    return bare_if_single(ops.Unstack(axis)(x))


@table.lowers("unstack", "Unpack")
def unpack(x: Tensor, *, axis: int) -> Tensor | tuple[Tensor, ...]:
    return bare_if_single(ops.Unpack(axis)(x))


@table.lowers("split")
def split(x: Tensor, *, indices_or_sections: int | Ints, axis: int) -> Tensor | tuple[Tensor, ...]:
    if isinstance(indices_or_sections, int):
        return bare_if_single(ops.Split(axis, indices_or_sections)(x))
    return bare_if_single(ops.tensor_split(x, indices_or_sections, axis))


@table.lowers("shape")
def tensor_shape(x: Tensor) -> Tensor:
    return ops.TensorShape()(x)


@table.lowers("size", note="It gives a host integer.")
def element_count(x: Tensor) -> Tensor:
    return ms.Tensor(ops.Size()(x), ms.int64)


@table.lowers("broadcast_shapes", note="It gives host integers.")
def broadcast_shapes(x: Tensor, y: Tensor) -> Tensor:
    return ms.Tensor(ops.Primitive("broadcast_shape")(x.shape, y.shape), ms.int64)


@table.lowers("concat_offset", "ConcatOffset")
def concat_offset(*parts: Tensor, axis: int) -> Tensor:
    return long(grad_ops.ConcatOffset(len(parts), axis)(parts))


@table.lowers("concat_offset", "ConcatOffsetV1", when=lambda site: len(site.operands) > 1)
def concat_offset_v1(*parts: Tensor, axis: int) -> Tensor:
    shapes = tuple([ms.Tensor(part.shape, ms.int32) for part in parts])
    return long(ops.stack(array_ops.ConcatOffsetV1()(ms.Tensor(axis, ms.int32), shapes)))
