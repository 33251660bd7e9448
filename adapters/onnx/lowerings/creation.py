import numpy as np

from ....harness.dtypes import numpy_dtype
from ....harness.lowering import Lowerings
from ..graph import Graph, Ints, Number, Value

table = Lowerings()


@table.lowers("arange")
def arange(g: Graph, *, start: Number, stop: Number, step: Number, dtype: str) -> Value:
    return g.op("Range", g.constant(start, dtype), stop, step)


@table.lowers("full")
def full(g: Graph, *, shape: Ints | Value, fill_value: Number, dtype: str) -> Value:
    return g.op("ConstantOfShape", shape, value=np.array([fill_value], numpy_dtype(dtype)), result=dtype)


@table.lowers("full_like", composed=True)
def full_like(g: Graph, x: Value, *, fill_value: Number) -> Value:
    return full(g, shape=g.op("Shape", x), fill_value=fill_value, dtype=x.dtype)


@table.lowers("meshgrid", composed=True)
def meshgrid(g: Graph, *vectors: Value, indexing: str) -> list[Value]:
    axes = list(range(len(vectors)))
    if indexing == "xy":
        axes[:2] = axes[1::-1]
    grid = [vectors[axis].shape[0] for axis in axes]
    lines = [[extent if a == axis else 1 for a, extent in enumerate(grid)] for axis in axes]
    return [g.op("Expand", g.reshape(vector, line), grid) for vector, line in zip(vectors, lines)]


@table.lowers("sequence_mask", composed=True)
def sequence_mask(g: Graph, lengths: Value, *, maxlen: int) -> Value:
    steps = arange(g, start=0, stop=maxlen, step=1, dtype=lengths.dtype)
    return g.op("Less", steps, g.op("Unsqueeze", lengths, [-1]))


table.lacks("diag", "diag_embed", reason="ONNX has no op that writes a diagonal")
table.lacks("logspace", reason="ONNX has neither logspace nor linspace")
