from ....harness.lowering import Lowerings
from ..framework import expr
from ..tensors import Var
from .operands import NO_SUCH_OP

table = Lowerings()

table.directly("MNN.expr", relu="relu", elu="elu", softplus="softplus")


@table.lowers("leaky_relu")
def leaky_relu(x: Var, *, negative_slope: float) -> Var:
    return expr.relu(x, negative_slope)


@table.lowers("gelu", when=lambda site: site.attrs["approximate"] == "tanh")
def gelu(x: Var, *, approximate: str) -> Var:
    return expr.gelu(x)


table.lacks("gelu", reason="MNN.expr.gelu is the tanh form only")


@table.lowers("silu", composed=True)
def silu(x: Var) -> Var:
    return expr.multiply(x, expr.sigmoid(x))


@table.lowers("mish", composed=True)
def mish(x: Var) -> Var:
    return expr.multiply(x, expr.tanh(expr.softplus(x)))


@table.lowers("log_sigmoid", composed=True)
def log_sigmoid(x: Var) -> Var:
    return expr.negative(expr.softplus(expr.negative(x)))


table.lacks("hardswish", reason=NO_SUCH_OP)
