import math
from dataclasses import dataclass

from ....harness.lowering import Lowering, Lowerings
from ..graph import Axes, Graph, Number, Value

table = Lowerings()


@dataclass(frozen=True)
class Reduce:
    op: str

    def __call__(self, g: Graph, x: Value, *, axis: Axes, keepdims: bool) -> Value:
        return g.op(self.op, x, axis, keepdims=keepdims)


_REDUCTIONS = {
    "sum": "ReduceSum",
    "mean": "ReduceMean",
    "prod": "ReduceProd",
    "max": "ReduceMax",
    "min": "ReduceMin",
    "all": "ReduceMin",
    "any": "ReduceMax",
    "logsumexp": "ReduceLogSumExp",
}
for _name, _op in _REDUCTIONS.items():
    table.add(Lowering(_name, Reduce(_op)))


@table.lowers("count_nonzero", composed=True)
def count_nonzero(g: Graph, x: Value, *, axis: Axes, keepdims: bool) -> Value:
    return g.op("ReduceSum", g.cast(g.cast(x, "bool"), "int64"), axis, keepdims=keepdims)


@table.lowers("vector_norm", when=lambda site: site.attrs["ord"] in (1, 2))
def vector_norm(g: Graph, x: Value, *, axis: Axes, keepdims: bool, ord: Number) -> Value:
    return g.op("ReduceL1" if ord == 1 else "ReduceL2", x, axis, keepdims=keepdims)


@table.lowers("vector_norm", "extreme", composed=True, when=lambda site: math.isinf(site.attrs["ord"]))
def extreme_magnitude(g: Graph, x: Value, *, axis: Axes, keepdims: bool, ord: Number) -> Value:
    return g.op("ReduceMax" if ord > 0 else "ReduceMin", g.op("Abs", x), axis, keepdims=keepdims)


table.lacks("vector_norm", reason="ONNX reduces to the norms of order 1, 2 and infinity only")


@table.lowers("cumulative_sum")
def cumulative_sum(g: Graph, x: Value, *, axis: int | None, include_initial: bool) -> Value:
    along = (axis or 0) % x.rank
    if include_initial:
        # An exclusive sum starts with 0 but drops the total, so it needs one more element.
        x = g.op("Pad", x, [0] * x.rank + [int(a == along) for a in range(x.rank)])
    return g.op("CumSum", x, g.constant(axis or 0, "int64"), exclusive=include_initial)


table.lacks("var", reason="ONNX has no variance op, and it takes four nodes to compose one")
