import math

from ....harness.dtypes import FLOATS
from ....harness.lowering import Lowerings, Site
from ..graph import Graph, Number, Value, single_nodes
from ..schema import ELEMENT_TYPES

table = Lowerings()

single_nodes(
    table,
    ceil="Ceil",
    cos="Cos",
    erf="Erf",
    exp="Exp",
    floor="Floor",
    log="Log",
    reciprocal="Reciprocal",
    round="Round",
    sigmoid="Sigmoid",
    sign="Sign",
    sin="Sin",
    sqrt="Sqrt",
    tanh="Tanh",
    where="Where",
)


@table.lowers("rsqrt", composed=True)
def rsqrt(g: Graph, x: Value) -> Value:
    return g.op("Reciprocal", g.op("Sqrt", x))


@table.lowers("astype")
def astype(g: Graph, x: Value, *, dtype: str) -> Value:
    return g.op("Cast", x, to=ELEMENT_TYPES[dtype], result=dtype)


@table.lowers("clip")
def clip(g: Graph, x: Value, *, min: Number | None, max: Number | None) -> Value:
    if x.dtype in FLOATS:
        # A limit that is left out stands for the largest finite number, which would clip infinity.
        min, max = -math.inf if min is None else min, math.inf if max is None else max
    return g.op("Clip", x, min, max)


def _picks_a_whole_branch(site: Site) -> bool:
    condition, x, y = site.operands
    return condition.rank == 0 and x.shape == y.shape


@table.lowers("where", "if", when=_picks_a_whole_branch)
def branch(g: Graph, condition: Value, x: Value, y: Value) -> Value:
    def giving(value: Value) -> Graph:
        body = g.subgraph()
        body.outputs = [body.op("Identity", value)]
        body.outputs[0].known_shape = value.shape
        return body

    return g.op("If", condition, then_branch=giving(x), else_branch=giving(y), result=x.dtype)


@table.lowers("bitwise_and")
def bitwise_and(g: Graph, x: Value, y: Value) -> Value:
    return g.op("And" if x.dtype == "bool" else "BitwiseAnd", x, y)


@table.lowers("bitwise_or")
def bitwise_or(g: Graph, x: Value, y: Value) -> Value:
    return g.op("Or" if x.dtype == "bool" else "BitwiseOr", x, y)


@table.lowers("bitwise_xor")
def bitwise_xor(g: Graph, x: Value, y: Value) -> Value:
    return g.op("Xor" if x.dtype == "bool" else "BitwiseXor", x, y)


@table.lowers("bitwise_left_shift")
def left_shift(g: Graph, x: Value, y: Value) -> Value:
    return g.op("BitShift", x, y, direction="LEFT")


@table.lowers("bitwise_right_shift")
def right_shift(g: Graph, x: Value, y: Value | int) -> Value:
    return g.op("BitShift", x, y, direction="RIGHT")


table.lacks("expm1", "log1p", reason="ONNX adds it in opset 29, which is newer than its consumers read")
table.lacks("logaddexp", reason="ONNX has no such op, and Log of a sum of Exp overflows")
table.lacks("mvlgamma", "mvlgamma_grad", reason="ONNX has no gamma functions")
table.lacks("check_numerics", reason="ONNX has no op that raises")
table.lacks("real", reason="ONNX has no op that takes complex numbers apart")
table.lacks("map_uniform", reason="ONNX has no such op")
