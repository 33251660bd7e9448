from ....harness.lowering import Lowerings
from ..framework import expr
from ..tensors import Var
from .operands import require_float

table = Lowerings()


@table.lowers("matmul")
def matmul(x: Var, y: Var) -> Var:
    require_float(x, "matmul")
    return expr.matmul(x, y)


@table.lowers("linear", composed=True)
def linear(x: Var, w: Var, bias: Var = None) -> Var:
    require_float(x, "matmul")
    y = expr.matmul(x, w, False, True)
    return y if bias is None else expr.add(y, bias)


@table.lowers("band_part")
def band_part(x: Var, *, lower: int, upper: int) -> Var:
    return expr.matrix_band_part(x, lower, upper)


@table.lowers("tril", when=lambda site: site.attrs["k"] >= 0)
def tril(x: Var, *, k: int) -> Var:
    return expr.matrix_band_part(x, -1, k)


table.lacks("tril", reason="MNN.expr.matrix_band_part always keeps the main diagonal")
table.lacks("lstsq", reason="MNN.expr has no solver")
