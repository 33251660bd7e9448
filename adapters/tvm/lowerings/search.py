from ....harness.lowering import Lowerings
from ..builder import emit, emit_te, fields, reshaped, scalar, shape_of, sized
from ..framework import Expr, R, relax, topi, tvm

CALLS_NUMPY = "TVM's nonzero and unique call NumPy at run time, so that part tests no kernel"

table = Lowerings()

table.directly("tvm.relax.op", argmax="argmax", argmin="argmin")


@table.lowers("sort")
def sort(x: Expr, *, axis: int, descending: bool, stable: bool) -> tuple[Expr, Expr]:
    """Relax has no flag for stability: its sorts on the CPU and the GPU are stable ones."""
    return R.sort(x, axis, descending), R.argsort(x, axis, descending, "int64")


@table.lowers("topk")
def topk(x: Expr, *, k: int, axis: int, largest: bool, sorted: bool) -> list[Expr] | Expr:
    if k == 0 and shape_of(x)[axis]:
        raise NotImplementedError("Relax reads k = 0 as every element")
    return fields(R.topk(x, k, axis, "both", largest, "int64"))


@table.lowers("in_top_k", composed=True)
def in_top_k(predictions: Expr, targets: Expr, *, k: int) -> Expr:
    ahead = R.greater(predictions, R.gather_elements(predictions, R.expand_dims(targets, 1), 1))
    return R.less(R.sum(R.astype(ahead, "int64"), 1), relax.const(k, "int64"))


@table.lowers("searchsorted")
def searchsorted(x1: Expr, x2: Expr, *, side: str) -> Expr:
    if x1.ty.ndim == 1:
        return R.bucketize(x2, x1, right=side == "right")
    target = tvm.target.Target.current(allow_none=True)
    kernels = topi.gpu if target is not None and "gpu" in target.keys else topi
    return emit_te(kernels.searchsorted, x1, x2, side == "right")


@table.lowers("argwhere", note=CALLS_NUMPY)
def argwhere(x: Expr) -> Expr:
    """Relax reads a scalar as a vector, and gives it a coordinate."""
    coordinates = R.permute_dims(sized(R.nonzero(x), max(x.ty.ndim, 1), None))
    return coordinates if x.ty.ndim else R.strided_slice(coordinates, [1], [0], [0])


@table.lowers("nonzero_with_value", composed=True, note=CALLS_NUMPY)
def nonzero_with_value(x: Expr) -> tuple[Expr, Expr, Expr]:
    coordinates = sized(R.nonzero(x), x.ty.ndim, None)
    values = emit(R.gather_nd(x, R.permute_dims(coordinates)))
    return values, coordinates, R.size(values)


@table.lowers("unique", note=CALLS_NUMPY, when=lambda site: site.attrs["fill_value"] is None)
def unique(x: Expr, *, sorted: bool, fill_value: None) -> tuple[Expr, Expr]:
    flat = emit(R.flatten(x))
    values, inverse = fields(R.unique(flat, sorted, return_inverse=True))
    return sized(values, None), reshaped(sized(inverse, *shape_of(flat)), shape_of(x))


@table.lowers("sub_and_filter", composed=True, note=CALLS_NUMPY)
def sub_and_filter(x: Expr, *, max_num: int, offset: int) -> tuple[Expr, Expr]:
    inside = R.logical_and(R.greater_equal(x, scalar(offset, x)), R.less(x, scalar(offset + max_num, x)))
    positions = emit(R.squeeze(sized(R.nonzero(inside), 1, None), 0))
    return R.subtract(R.take(x, positions, 0), scalar(offset, x)), positions


table.lacks("unique", reason="Relax's unique cannot pad its result")
table.lacks("unique_consecutive", reason="TVM's unique sorts; it has no op for runs")
table.lacks("compute_accidental_hits", reason="TVM has no ops for candidate sampling")
