from dataclasses import dataclass

from ....harness.lowering import Lowering, Lowerings
from ..graph import Graph, Value

Axes = tuple[int, ...] | None

table = Lowerings()


@dataclass(frozen=True)
class Reduce:
    op: str

    def __call__(self, g: Graph, x: Value, *, axis: Axes, keepdims: bool) -> Value:
        return g.op(self.op, x, axis, keepdims=keepdims)


for _name, _op in {
    "sum": "ReduceSum",
    "mean": "ReduceMean",
    "max": "ReduceMax",
    "min": "ReduceMin",
    "all": "ReduceMin",
    "any": "ReduceMax",
}.items():
    table.add(Lowering(_name, Reduce(_op)))
