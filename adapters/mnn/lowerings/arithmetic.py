from ....harness.lowering import Lowerings
from ..framework import expr
from ..tensors import Var

table = Lowerings()

table.directly(
    "MNN.expr",
    add="add",
    subtract="subtract",
    multiply="multiply",
    negative="negative",
    abs="abs",
    maximum="maximum",
    minimum="minimum",
    floor_divide="floordiv",
    fmod="mod",
    remainder="floormod",
    pow="pow",
    equal="equal",
    not_equal="not_equal",
    less="less",
    less_equal="less_equal",
    greater="greater",
    greater_equal="greater_equal",
    logical_or="logical_or",
)


@table.lowers(
    "divide", when=lambda site: site.attrs["rounding"] == "none" or site.operands[0].dtype != "float32"
)
def divide(x: Var, y: Var, *, rounding: str) -> Var:
    return expr.divide(x, y)


table.lacks("divide", reason="MNN's divide has no rounding mode for floats")

# Truth values are int32 zeros and ones.
table.directly("MNN.expr", logical_and="bitwise_and", logical_xor="bitwise_xor")


@table.lowers("logical_not", composed=True)
def logical_not(x: Var) -> Var:
    return expr.equal(x, 0)
