"""Ops that make a tensor. A fill value goes in as a tensor, since a Python float counts as float32."""

from ....harness.lowering import Lowerings
from ..framework import Ints, Tensor, array_ops, ms, ops
from .dialect import bare_if_single, dtype_named

table = Lowerings()


@table.lowers("arange")
def arange(*, start: float, stop: float, step: float, dtype: str) -> Tensor:
    if max(start, stop) > 0x7FFF_FFFF_FFFF_FFFF:
        raise NotImplementedError("arange counts in int64")
    return ops.arange(start, stop, step, dtype=dtype_named(dtype))


@table.lowers("arange", "RangeV2")
def range_v2(*, start: float, stop: float, step: float, dtype: str) -> Tensor:
    kind = dtype_named(dtype)
    return array_ops.RangeV2()(ms.Tensor(start, kind), ms.Tensor(stop, kind), ms.Tensor(step, kind))


@table.lowers(
    "arange", "make_range", when=lambda site: site.attrs["dtype"] == "int64", note="It gives host integers."
)
def make_range(*, start: int, stop: int, step: int, dtype: str) -> Tensor:
    return ms.Tensor(ops.make_range(start, stop, step), ms.int64)


@table.lowers("full", "FillV2")
def fill_v2(*, shape: Ints, fill_value: float, dtype: str) -> Tensor:
    return ops.FillV2()(shape, ms.Tensor(fill_value, dtype_named(dtype)))


@table.lowers("full", "Fill", note="MindSpore computes it with NumPy.")
def fill(*, shape: Ints, fill_value: float, dtype: str) -> Tensor:
    return ops.Fill()(dtype_named(dtype), shape, ms.Tensor(fill_value, dtype_named(dtype)))


@table.lowers("full_like")
def full_like(x: Tensor, *, fill_value: float) -> Tensor:
    return ops.full_like(x, ms.Tensor(fill_value, x.dtype))


@table.lowers("full_like", "ZerosLike", when=lambda site: site.attrs["fill_value"] == 0)
def zeros_like(x: Tensor, *, fill_value: float) -> Tensor:
    return ops.ZerosLike()(x)


@table.lowers("full_like", "OnesLike", when=lambda site: site.attrs["fill_value"] == 1)
def ones_like(x: Tensor, *, fill_value: float) -> Tensor:
    return ops.OnesLike()(x)


@table.lowers("logspace")
def logspace(*, start: float, stop: float, num: int, base: float, dtype: str) -> Tensor:
    if base != int(base):
        raise NotImplementedError("LogSpace documents that its base is an integer")
    kind = dtype_named(dtype)
    return ops.LogSpace(num, int(base), kind)(ms.Tensor(start, kind), ms.Tensor(stop, kind))


@table.lowers("meshgrid")
def meshgrid(*vectors: Tensor, indexing: str) -> Tensor | tuple[Tensor, ...]:
    return bare_if_single(ops.meshgrid(*vectors, indexing=indexing))


@table.lowers("sequence_mask")
def sequence_mask(lengths: Tensor, *, maxlen: int) -> Tensor:
    return ops.sequence_mask(lengths, maxlen)
