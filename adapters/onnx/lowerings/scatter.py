from ....harness.dtypes import FLOATS, bits, integer_range
from ....harness.lowering import Lowerings
from ..graph import Graph, Number, Value
from .creation import full

table = Lowerings()


@table.lowers("put_along_axis")
def put_along_axis(g: Graph, x: Value, indices: Value, values: Value, *, axis: int, reduction: str) -> Value:
    return g.op("ScatterElements", x, indices, values, axis=axis, reduction=reduction)


@table.lowers("scatter_nd", when=lambda site: site.attrs["reduction"] not in ("sub", "div"))
def scatter_nd(g: Graph, x: Value, indices: Value, updates: Value, *, reduction: str) -> Value:
    return g.op("ScatterND", x, g.cast(indices, "int64"), updates, reduction=reduction)


@table.lowers("scatter_nd", "negated", composed=True, when=lambda site: site.attrs["reduction"] == "sub")
def scatter_nd_sub(g: Graph, x: Value, indices: Value, updates: Value, *, reduction: str) -> Value:
    return scatter_nd(g, x, indices, g.op("Neg", updates), reduction="add")


table.lacks("scatter_nd", reason="ONNX's ScatterND cannot divide")


def _require_wide_accumulator(dtype: str) -> None:
    if dtype in FLOATS and bits(dtype) < 32:
        raise NotImplementedError("ONNX's scatters would round to half precision after each term")


@table.lowers("segment_reduce", composed=True)
def segment_reduce(
    g: Graph,
    x: Value,
    ids: Value,
    *,
    reduction: str,
    num_segments: int,
    sorted: bool,
    fill_value: Number | None,
) -> Value:
    """A scatter into the reduction's identity, which is then also what an empty segment holds."""
    _require_wide_accumulator(x.dtype)
    scatters: dict[str, tuple[str, int]] = {"sum": ("add", 0), "prod": ("mul", 1)}
    if x.dtype not in FLOATS:
        lowest, highest = integer_range(x.dtype)
        scatters |= {"max": ("max", lowest), "min": ("min", highest)}
    if reduction not in scatters or fill_value not in (None, scatters[reduction][1]):
        raise NotImplementedError("ONNX's scatters have no mean, and leave the identity in an empty segment")
    combine, identity = scatters[reduction]
    start = full(g, shape=(num_segments, *x.shape[1:]), fill_value=identity, dtype=x.dtype)
    return scatter_nd(g, start, g.op("Unsqueeze", ids, [1]), x, reduction=combine)


@table.lowers("bincount", composed=True)
def bincount(g: Graph, x: Value, weights: Value, *, size: int) -> Value:
    """One spare bin takes the values that are dropped."""
    _require_wide_accumulator(weights.dtype)
    bins = full(g, shape=(size + 1,), fill_value=0, dtype=weights.dtype)
    sums = put_along_axis(g, bins, g.op("Min", x, size), weights, axis=0, reduction="add")
    return g.op("Slice", sums, [0], [size])


table.lacks("diagonal_scatter", "fill_diagonal", reason="ONNX has no op that writes a diagonal")
table.lacks("masked_scatter", "masked_select_grad", reason="ONNX's scatters take indices, not a mask")
table.lacks("strided_slice_grad", reason="ONNX has no op that writes to a slice")
table.lacks(
    "cache_swap_table", "update_cache", reason="ONNX's scatters cannot skip an index that is out of range"
)
table.lacks("coalesce", reason="ONNX has no ops on sparse tensors")
