import functools

from ....harness.lowering import Lowerings
from ..builder import scalar
from ..framework import Expr, R, tirx

table = Lowerings()

table.directly(
    "tvm.relax.op",
    astype="astype",
    where="where",
    bitwise_and="bitwise_and",
    bitwise_or="bitwise_or",
    bitwise_xor="bitwise_xor",
    bitwise_left_shift="left_shift",
    bitwise_right_shift="right_shift",
    ceil="ceil",
    floor="floor",
    round="round",
    sign="sign",
    sqrt="sqrt",
    rsqrt="rsqrt",
    exp="exp",
    log="log",
    logaddexp="log_add_exp",
    sin="sin",
    cos="cos",
    tanh="tanh",
    erf="erf",
    sigmoid="sigmoid",
)


@table.lowers("clip")
def clip(x: Expr, *, min: float | None, max: float | None) -> Expr:
    """Relax needs both limits, and where they cross it lets the lower one win."""
    if min is not None and max is not None and min <= max:
        return R.clip(x, tirx.const(min, x.ty.dtype), tirx.const(max, x.ty.dtype))
    raised = x if min is None else R.maximum(x, scalar(min, x))
    return raised if max is None else R.minimum(raised, scalar(max, x))


@table.lowers("reciprocal", composed=True)
def reciprocal(x: Expr) -> Expr:
    return R.divide(scalar(1, x), x)


@table.lowers("squared_difference", composed=True)
def squared_difference(x: Expr, y: Expr) -> Expr:
    return R.square(R.subtract(x, y))


@table.lowers("add_n", composed=True)
def add_n(*terms: Expr) -> Expr:
    return functools.reduce(R.add, terms)


@table.lowers("map_uniform", composed=True)
def map_uniform(x: Expr, *, groups: int, group_size: int) -> Expr:
    group = R.floor_mod(x, scalar(groups, x))
    return R.add(R.multiply(group, scalar(group_size, x)), R.floor_divide(x, scalar(groups, x)))


table.lacks("expm1", "log1p", reason="Relax and TOPI have no such op, and the plain formula cancels near 0")
table.lacks("mvlgamma", "mvlgamma_grad", reason="TVM has no lgamma or digamma")
table.lacks("real", reason="TVM has no complex dtype, and so no op for a real part")
table.lacks("check_numerics", reason="TVM has no such op, and assert_op may not stand in a dataflow block")
