import math

from ....harness.dtypes import FLOATS
from ....harness.lowering import Lowerings
from ..graph import Graph, Value
from .elementwise import right_shift

table = Lowerings()


@table.lowers("quantize_linear")
def quantize_linear(g: Graph, x: Value, scale: Value, zero_point: Value, *, axis: int) -> Value:
    return g.op("QuantizeLinear", x, scale, zero_point, axis=axis if scale.rank else None)


@table.lowers("dequantize_linear")
def dequantize_linear(g: Graph, x: Value, scale: Value, zero_point: Value, *, axis: int) -> Value:
    along = axis if scale.rank else None
    return g.op("DequantizeLinear", x, scale, zero_point, axis=along, result=scale.dtype)


@table.lowers("pclip")
def pclip(g: Graph, x: Value, *, precision: int) -> Value:
    limit = 2 ** (precision - 1) - 1
    return g.op("Clip", x, -limit, limit)


@table.lowers("rs_pclip", composed=True)
def rs_pclip(g: Graph, x: Value, *, shift: int, precision: int, rounding: str) -> Value:
    if rounding == "half_up":
        x, shift = g.op("Add", right_shift(g, x, shift - 1), 1), 1
    return pclip(g, right_shift(g, x, shift), precision=precision)


@table.lowers("requant", composed=True)
def requant(
    g: Graph, x: Value, *, rescale: float, precision: int | None, rounding: str, input_precision: int
) -> Value:
    if x.dtype not in FLOATS or rounding != "none":
        raise NotImplementedError("ONNX has neither a fixed-point multiply nor Trunc")
    scaled = g.op("Mul", x, rescale)
    return scaled if precision is None else pclip(g, scaled, precision=precision)


@table.lowers("lut", composed=True)
def lut(g: Graph, entries: Value, indices: Value) -> Value:
    return g.op("Gather", g.flat(entries), g.op("Clip", indices, 0, math.prod(entries.shape) - 1))
