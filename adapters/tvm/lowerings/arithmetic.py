from ....harness.lowering import Lowerings
from ..builder import dtype_of
from ..framework import Expr, R

table = Lowerings()

table.directly(
    "tvm.relax.op",
    add="add",
    subtract="subtract",
    multiply="multiply",
    negative="negative",
    abs="abs",
    maximum="maximum",
    minimum="minimum",
    floor_divide="floor_divide",
    fmod="mod",
    remainder="floor_mod",
    pow="power",
    equal="equal",
    not_equal="not_equal",
    less="less",
    less_equal="less_equal",
    greater="greater",
    greater_equal="greater_equal",
    logical_and="logical_and",
    logical_or="logical_or",
    logical_xor="logical_xor",
    logical_not="logical_not",
)


@table.lowers("divide")
def divide(x: Expr, y: Expr, *, rounding: str) -> Expr:
    quotient = R.divide(x, y)
    return R.trunc(quotient) if rounding == "trunc" and "float" in dtype_of(x) else quotient
