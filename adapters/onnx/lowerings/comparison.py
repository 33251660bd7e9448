from ....harness.lowering import Lowerings
from ..graph import Graph, Value, single_nodes

table = Lowerings()

single_nodes(
    table,
    equal="Equal",
    less="Less",
    less_equal="LessOrEqual",
    greater="Greater",
    greater_equal="GreaterOrEqual",
    logical_and="And",
    logical_or="Or",
    logical_xor="Xor",
    logical_not="Not",
)


@table.lowers("not_equal", composed=True)
def not_equal(g: Graph, x: Value, y: Value) -> Value:
    return g.op("Not", g.op("Equal", x, y))
