from ....harness.lowering import Lowerings
from ..builder import fields, scalar
from ..framework import Expr, R

table = Lowerings()

table.directly(
    "tvm.relax.op",
    relu="nn.relu",
    silu="nn.silu",
    softplus="nn.softplus",
    softmax="nn.softmax",
    log_softmax="nn.log_softmax",
)


@table.lowers("leaky_relu")
def leaky_relu(x: Expr, *, negative_slope: float) -> Expr:
    return R.nn.leakyrelu(x, negative_slope)


@table.lowers("gelu")
def gelu(x: Expr, *, approximate: str) -> Expr:
    return R.nn.gelu_tanh(x) if approximate == "tanh" else R.nn.gelu(x)


@table.lowers("hardswish", composed=True)
def hardswish(x: Expr) -> Expr:
    return R.multiply(x, R.divide(R.nn.relu6(R.add(x, scalar(3, x))), scalar(6, x)))


@table.lowers("log_sigmoid", composed=True)
def log_sigmoid(x: Expr) -> Expr:
    return R.negative(R.nn.softplus(R.negative(x)))


@table.lowers("mish", composed=True)
def mish(x: Expr) -> Expr:
    return R.multiply(x, R.tanh(R.nn.softplus(x)))


@table.lowers("dropout")
def dropout(x: Expr, *, p: float) -> Expr:
    return fields(R.nn.dropout(x, p))[0]


table.lacks("elu", reason="TVM has neither elu nor expm1, and exp(x) - 1 cancels near 0")
