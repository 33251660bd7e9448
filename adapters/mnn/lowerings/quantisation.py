from ....harness.lowering import Lowerings
from ..framework import expr
from ..tensors import Var
from .elementwise import clip

table = Lowerings()


@table.lowers("pclip")
def pclip(x: Var, *, precision: int) -> Var:
    return clip(x, min=1 - 2 ** (precision - 1), max=2 ** (precision - 1) - 1)


@table.lowers("lut", composed=True)
def lut(entries: Var, indices: Var) -> Var:
    return expr.gather(expr.reshape(entries, [-1]), clip(indices, min=0, max=entries.size - 1))


table.lacks("dequantize_linear", reason="MNN.expr.dequant reads int8 as 128 more, as its own example shows")
table.lacks("quantize_linear", reason="MNN.expr.quant refuses a zero point")
