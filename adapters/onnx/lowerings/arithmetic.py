from ....harness.dtypes import FLOATS, SIGNED
from ....harness.lowering import Lowerings
from ..graph import Graph, Value, single_nodes

table = Lowerings()

single_nodes(
    table,
    add="Add",
    add_n="Sum",
    subtract="Sub",
    multiply="Mul",
    negative="Neg",
    abs="Abs",
    maximum="Max",
    minimum="Min",
    pow="Pow",
)


@table.lowers("divide")
def divide(g: Graph, x: Value, y: Value, *, rounding: str) -> Value:
    if rounding != "none" and x.dtype in FLOATS:
        raise NotImplementedError("ONNX's Div has no rounding mode for floats, and ONNX has no Trunc")
    return g.op("Div", x, y)


@table.lowers("floor_divide", composed=True)
def floor_divide(g: Graph, x: Value, y: Value) -> Value:
    if x.dtype in SIGNED:
        raise NotImplementedError("ONNX's Div truncates, and subtracting the remainder first can overflow")
    quotient = g.op("Div", x, y)
    return g.op("Floor", quotient) if x.dtype in FLOATS else quotient


@table.lowers("fmod")
def fmod(g: Graph, x: Value, y: Value) -> Value:
    return g.op("Mod", x, y, fmod=1)


@table.lowers("remainder")
def remainder(g: Graph, x: Value, y: Value) -> Value:
    if x.dtype in FLOATS:
        g.needs(28, "float Mod with the divisor's sign")
    return g.op("Mod", x, y, fmod=0)


@table.lowers("squared_difference", composed=True)
def squared_difference(g: Graph, x: Value, y: Value) -> Value:
    difference = g.op("Sub", x, y)
    return g.op("Mul", difference, difference)
