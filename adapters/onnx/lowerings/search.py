from dataclasses import dataclass

from ....harness.lowering import Lowering, Lowerings
from ..graph import Graph, Value

table = Lowerings()


@dataclass(frozen=True)
class ArgExtreme:
    op: str

    def __call__(self, g: Graph, x: Value, *, axis: int | None, keepdims: bool) -> Value:
        if axis is not None:
            return g.op(self.op, x, axis=axis, keepdims=keepdims)
        found = g.op(self.op, g.flat(x), keepdims=0)
        return g.reshape(found, [1] * x.rank) if keepdims else found


table.add(Lowering("argmax", ArgExtreme("ArgMax")))
table.add(Lowering("argmin", ArgExtreme("ArgMin")))


@table.lowers("topk")
def topk(g: Graph, x: Value, *, k: int, axis: int, largest: bool, sorted: bool) -> list[Value]:
    if k == 0:
        raise NotImplementedError("ONNX's TopK needs a positive K")
    return g.op_with_outputs(2, "TopK", x, [k], axis=axis, largest=largest, sorted=sorted)


@table.lowers("sort", composed=True)
def sort(g: Graph, x: Value, *, axis: int, descending: bool, stable: bool) -> list[Value]:
    """TopK puts the lower index first among equals, so it is a stable sort."""
    return topk(g, x, k=x.shape[axis], axis=axis, largest=descending, sorted=True)


@table.lowers("argwhere")
def argwhere(g: Graph, x: Value) -> Value:
    return g.op("Transpose", g.op("NonZero", x), perm=[1, 0])


@table.lowers("unique")
def unique(g: Graph, x: Value, *, sorted: bool, fill_value: int | None) -> list[Value]:
    if fill_value is not None:
        raise NotImplementedError("ONNX's Unique does not pad its result")
    values, _, inverse = g.op_with_outputs(3, "Unique", x, sorted=sorted)
    return [values, inverse if x.rank == 1 else g.reshape(inverse, x.shape)]


table.lacks(
    "compute_accidental_hits",
    "in_top_k",
    "nonzero_with_value",
    "searchsorted",
    "sub_and_filter",
    "unique_consecutive",
    reason="ONNX has no such op, and it takes more than three nodes to compose one",
)
