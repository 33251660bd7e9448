"""Quantisation, which MindSpore has as single ops only on Ascend."""

from typing import Any

from ....harness.lowering import Lowerings
from ..framework import Tensor, ms, ops

table = Lowerings()


def per_channel(parameter: Tensor, x: Tensor, axis: int) -> Tensor:
    if parameter.ndim > 0:
        parameter = parameter.reshape((parameter.size,) + (1,) * (x.ndim - 1 - axis % x.ndim))
    return ops.cast(parameter, ms.float32)


def limits(dtype: Any) -> tuple[int, int]:
    bits = 8 if dtype in (ms.int8, ms.uint8) else 16
    return (0, 2**bits - 1) if dtype in (ms.uint8, ms.uint16) else (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1)


@table.lowers("quantize_linear", composed=True)
def quantize_linear(x: Tensor, scale: Tensor, zero_point: Tensor, *, axis: int) -> Tensor:
    low, high = limits(zero_point.dtype)
    y = ops.round(x / per_channel(scale, x, axis)) + per_channel(zero_point, x, axis)
    return ops.cast(ops.clamp(y, low, high), zero_point.dtype)


@table.lowers("dequantize_linear", composed=True)
def dequantize_linear(x: Tensor, scale: Tensor, zero_point: Tensor, *, axis: int) -> Tensor:
    return (ops.cast(x, ms.float32) - per_channel(zero_point, x, axis)) * per_channel(scale, x, axis)


@table.lowers("lut", composed=True)
def look_up(entries: Tensor, indices: Tensor) -> Tensor:
    return ops.gather(entries.reshape((entries.size,)), ops.clamp(indices, 0, entries.size - 1), 0)


@table.lowers("pclip", composed=True)
def pclip(x: Tensor, *, precision: int) -> Tensor:
    limit = 2 ** (precision - 1) - 1
    return ops.clamp(x, ms.Tensor(-limit, x.dtype), ms.Tensor(limit, x.dtype))


@table.lowers("rs_pclip", composed=True)
def rs_pclip(x: Tensor, *, shift: int, precision: int, rounding: str) -> Tensor:
    one = ms.Tensor(1, x.dtype)
    if rounding == "half_up":
        shifted = ops.RightShift()(ops.RightShift()(x, ms.Tensor(shift - 1, x.dtype)) + one, one)
    else:
        shifted = ops.RightShift()(x, ms.Tensor(shift, x.dtype))
    return pclip(shifted, precision=precision)


@table.lowers("requant", composed=True, when=lambda site: site.attrs["rounding"] in ("none", "trunc"))
def requant(x: Tensor, *, rescale: float, precision: int | None, rounding: str, **_: Any) -> Tensor:
    y = x * ms.Tensor(rescale, x.dtype)
    if rounding == "trunc":
        y = ops.trunc(y)
    return y if precision is None else pclip(y, precision=precision)


table.lacks("requant", reason="MindSpore has no fixed-point rescaling of integers on the CPU")
