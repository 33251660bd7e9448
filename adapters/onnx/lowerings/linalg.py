from ....harness.lowering import Lowerings
from ..graph import Graph, Value, single_nodes

table = Lowerings()

single_nodes(table, matmul="MatMul")


@table.lowers("linear", when=lambda site: site.operands[0].rank == 2)
def linear(g: Graph, x: Value, w: Value, bias: Value | None = None) -> Value:
    return g.op("Gemm", x, w, bias, transB=1)


@table.lowers("linear", "matmul", composed=True)
def linear_by_matmul(g: Graph, x: Value, w: Value, bias: Value | None = None) -> Value:
    product = g.op("MatMul", x, g.op("Transpose", w, perm=[1, 0]))
    return product if bias is None else g.op("Add", product, bias)


@table.lowers("tril")
def tril(g: Graph, x: Value, *, k: int) -> Value:
    return g.op("Trilu", x, g.constant(k, "int64"), upper=0)


@table.lowers("band_part", composed=True)
def band_part(g: Graph, x: Value, *, lower: int, upper: int) -> Value:
    if lower >= 0:
        x = g.op("Trilu", x, g.constant(-lower, "int64"), upper=1)
    return tril(g, x, k=upper) if upper >= 0 else x


table.lacks("lstsq", reason="ONNX has no solver, inverse or factorisation")
