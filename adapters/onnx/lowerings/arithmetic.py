from ....harness.dtypes import FLOATS
from ....harness.lowering import Lowerings
from ..graph import Graph, Value, single_nodes

table = Lowerings()

single_nodes(
    table,
    add="Add",
    subtract="Sub",
    multiply="Mul",
    negative="Neg",
    abs="Abs",
    maximum="Max",
    minimum="Min",
    pow="Pow",
)


@table.lowers("trunc", composed=True)
def trunc(g: Graph, x: Value) -> Value:
    return g.op("Where", g.op("Less", x, 0), g.op("Ceil", x), g.op("Floor", x))


@table.lowers(
    "divide", when=lambda site: site.attrs["rounding"] == "none" or site.operands[0].dtype not in FLOATS
)
def divide(g: Graph, x: Value, y: Value, *, rounding: str) -> Value:
    return g.op("Div", x, y)


table.lacks("divide", reason="ONNX's Div has no rounding mode for floats")


@table.lowers("floor_divide", composed=True)
def floor_divide(g: Graph, x: Value, y: Value) -> Value:
    if x.dtype not in FLOATS and not x.dtype.startswith("u"):
        raise NotImplementedError("ONNX's Div truncates signed integers")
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
