from __future__ import annotations

from ....harness.lowering import Lowerings
from ...fixed_point import integer_steps
from ..framework import torch

table = Lowerings()


@table.lowers("pclip")
def pclip(x: torch.Tensor, *, precision: int) -> torch.Tensor:
    limit = 2 ** (precision - 1) - 1
    return torch.clamp(x, -limit, limit)


@table.lowers("rs_pclip", composed=True)
def rs_pclip(x: torch.Tensor, *, shift: int, precision: int, rounding: str) -> torch.Tensor:
    shifted = x >> shift if rounding == "floor" else ((x >> (shift - 1)) + 1) >> 1
    return pclip(shifted, precision=precision)


@table.lowers("requant", composed=True)
def requant(
    x: torch.Tensor, *, rescale: float, precision: int | None, rounding: str, input_precision: int
) -> torch.Tensor:
    if x.is_floating_point():
        y = torch.trunc(x * rescale) if rounding == "trunc" else x * rescale
        return y if precision is None else pclip(y, precision=precision)
    assert precision is not None
    before, multiplier, after = integer_steps(rescale, input_precision)
    y = (x >> before) * multiplier
    if after == 0:
        return pclip(y, precision=precision)
    return rs_pclip(y, shift=after, precision=precision, rounding=rounding)


@table.lowers("lut", composed=True)
def lut(values: torch.Tensor, indices: torch.Tensor) -> torch.Tensor:
    return values.flatten()[indices.clamp(0, values.numel() - 1)]


def quantised_dtype(zero_point: torch.Tensor) -> torch.dtype:
    if zero_point.element_size() > 1:
        raise NotImplementedError("PyTorch has no quantised tensors of 16 bits")
    return torch.qint8 if zero_point.dtype == torch.int8 else torch.quint8


@table.lowers("quantize_linear")
def quantize_linear(
    x: torch.Tensor, scale: torch.Tensor, zero_point: torch.Tensor, *, axis: int
) -> torch.Tensor:
    dtype = quantised_dtype(zero_point)
    if scale.ndim == 0:
        return torch.quantize_per_tensor(x, scale, zero_point, dtype).int_repr()
    return torch.quantize_per_channel(x, scale, zero_point, axis % x.ndim, dtype).int_repr()


@table.lowers("dequantize_linear")
def dequantize_linear(
    x: torch.Tensor, scale: torch.Tensor, zero_point: torch.Tensor, *, axis: int
) -> torch.Tensor:
    quantised_dtype(zero_point)
    if scale.ndim == 0:
        return torch._make_per_tensor_quantized_tensor(x, float(scale), int(zero_point)).dequantize()
    return torch._make_per_channel_quantized_tensor(x, scale, zero_point, axis % x.ndim).dequantize()
