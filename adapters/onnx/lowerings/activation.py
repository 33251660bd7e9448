from ....harness.lowering import Lowerings
from ..graph import Graph, Value, float_attribute, single_nodes

table = Lowerings()

single_nodes(table, gelu="Gelu", hardswish="HardSwish", mish="Mish", relu="Relu", softplus="Softplus")


@table.lowers("elu")
def elu(g: Graph, x: Value, *, alpha: float) -> Value:
    return g.op("Elu", x, alpha=float_attribute(alpha, x.dtype))


@table.lowers("leaky_relu")
def leaky_relu(g: Graph, x: Value, *, negative_slope: float) -> Value:
    return g.op("LeakyRelu", x, alpha=float_attribute(negative_slope, x.dtype))


@table.lowers("log_sigmoid", composed=True)
def log_sigmoid(g: Graph, x: Value) -> Value:
    return g.op("Neg", g.op("Softplus", g.op("Neg", x)))


@table.lowers("silu", composed=True)
def silu(g: Graph, x: Value) -> Value:
    """What exporters write, and so the pattern that optimisers fuse."""
    return g.op("Mul", x, g.op("Sigmoid", x))


@table.lowers("silu", "swish")
def swish(g: Graph, x: Value) -> Value:
    return g.op("Swish", x)


table.lacks("generate_eod_mask", "no_repeat_ngram", reason="ONNX has no ops for decoding tokens")
