from __future__ import annotations

from ....harness.lowering import LazyModule, Lowerings
from ...fixed_point import integer_steps
from ..framework import torch

decomposed = LazyModule("torch.ao.quantization.fx._decomposed")
"""The `quantized_decomposed` operators, which exported quantised models call."""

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


@table.lowers("quantize_linear")
def quantize_linear(
    x: torch.Tensor, scale: torch.Tensor, zero_point: torch.Tensor, *, axis: int
) -> torch.Tensor:
    """torch.quantize_per_tensor adds the zero point before it rounds, so its halves go elsewhere."""
    limits = torch.iinfo(zero_point.dtype)
    target = (limits.min, limits.max, zero_point.dtype)
    if scale.ndim == 0:
        return decomposed.quantize_per_tensor_tensor(x, scale, zero_point.long(), *target)
    return decomposed.quantize_per_channel(x, scale, zero_point.long(), axis % x.ndim, *target)


@table.lowers("dequantize_linear")
def dequantize_linear(
    x: torch.Tensor, scale: torch.Tensor, zero_point: torch.Tensor, *, axis: int
) -> torch.Tensor:
    limits = torch.iinfo(x.dtype)
    source = (limits.min, limits.max, x.dtype)
    if scale.ndim == 0:
        return decomposed.dequantize_per_tensor_tensor(x, scale, zero_point.long(), *source)
    return decomposed.dequantize_per_channel(x, scale, zero_point.long(), axis % x.ndim, *source)
