"""Affine quantisation, as ONNX defines it. Scale and zero point are scalars, or vectors along `axis`."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from ..harness.allowed import Allowed, divide, multiply, through
from ..harness.domains import Domain
from ..harness.draw import Draw
from ..harness.dtypes import Array, integer_range
from ..harness.errors import require
from ..harness.op import Attr, Call, Op, call
from ..harness.program import TensorType
from .conversion import to_integer
from .signatures import axis_in

QUANTISED = ("int8", "uint8", "int16", "uint16")


def _along(parameter: Allowed, axis: int, rank: int) -> Allowed:
    return parameter.reshape((-1, *(1,) * (rank - 1 - axis % rank))) if parameter.ndim else parameter


def _quantize(x: Allowed, scale: Allowed, zero_point: Allowed, *, axis: int) -> Allowed:
    scale, zero_point = _along(scale, axis, x.ndim), _along(zero_point, axis, x.ndim)
    quotient = divide(x, scale)
    # Dividing by a power of two rounds nothing, which pins down where halves go.
    exact = (np.frexp(scale.value)[0] == 0.5) & (x.error == 0)
    quotient = replace(quotient, radius=np.where(exact, 0, quotient.error))
    low, high = integer_range(zero_point.dtype)
    levels = through(lambda q: np.clip(np.rint(q) + zero_point.value, low, high), quotient)
    result = to_integer(replace(levels, radius=None), zero_point.dtype)
    return result.unchecked((levels.error > 0) | ~(scale.value > 0))


def _dequantize(x: Allowed, scale: Allowed, zero_point: Allowed, *, axis: int) -> Allowed:
    steps = x.value.astype(np.int64) - _along(zero_point, axis, x.ndim).value
    return multiply(Allowed.exact(steps, scale.dtype), _along(scale, axis, x.ndim))


def _draw(d: Draw, quantised: str) -> Call:
    x = d.first()
    axis = d.axis(x) if x.rank and d.chance() else None
    shape = () if axis is None else (x.shape[axis],)
    scale, zero_point = d.tensor(*shape, dtype="float32"), d.tensor(*shape, dtype=quantised)
    return call(x, scale, zero_point, axis=1 if axis is None else axis)


def _check_parameters(x: TensorType, scale: TensorType, zero_point: TensorType, axis: int) -> None:
    require(scale.dtype == "float32", "scale must be float32")
    require(zero_point.dtype in QUANTISED, f"zero_point must be one of {', '.join(QUANTISED)}")
    require(scale.shape == zero_point.shape, "scale and zero_point must have one shape")
    if scale.rank:
        require(
            scale.shape == (x.shape[axis_in(axis, x.rank)],), "scale must be a scalar, or as long as the axis"
        )


def _infer_quantize(x: TensorType, scale: TensorType, zero_point: TensorType, *, axis: int) -> TensorType:
    _check_parameters(x, scale, zero_point, axis)
    return TensorType(zero_point.dtype, x.shape)


def _infer_dequantize(x: TensorType, scale: TensorType, zero_point: TensorType, *, axis: int) -> TensorType:
    _check_parameters(x, scale, zero_point, axis)
    require(zero_point.dtype == x.dtype, "zero_point must have the dtype of x")
    return TensorType(scale.dtype, x.shape)


def _scales(stack: Array, rng: Generator) -> Array:
    """Half are powers of two near 1, which put halves and whole numbers on ties."""
    ties = rng.integers(-2, 2, stack.shape)
    return np.exp2(np.where(rng.random(stack.shape) < 0.5, ties, rng.uniform(-10, 3, stack.shape)))


_NOT_NAN = Domain(lambda stack, rng: np.where(np.isnan(stack), 0.5, stack))

quantize_linear = Op(
    name="quantize_linear",
    family="quant",
    summary="round(x / scale) + zero_point, halves to even, saturated to the zero point's dtype",
    dtypes=("float32",),
    operands="x scale zero_point",
    auxiliary=("scale", "zero_point"),
    attrs={"axis": Attr(int, 1)},
    draw=lambda d: _draw(d, d.choice(("int8", "uint8", *QUANTISED))),
    infer=_infer_quantize,
    reference=_quantize,
    domains=lambda *_, axis: [_NOT_NAN, Domain(_scales)],
)
dequantize_linear = Op(
    name="dequantize_linear",
    family="quant",
    summary="(x - zero_point) * scale, as float32",
    dtypes=QUANTISED,
    operands="x scale zero_point",
    auxiliary=("scale", "zero_point"),
    attrs={"axis": Attr(int, 1)},
    draw=lambda d: _draw(d, d.dtype),
    infer=_infer_dequantize,
    reference=_dequantize,
    domains=lambda *_, axis: [None, Domain(_scales)],
    propagates=False,
)
