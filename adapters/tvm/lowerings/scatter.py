from ....harness.lowering import Lowerings, Site
from ..builder import dtype_of, emit, from_the_front, reshaped, scalar, shape_of
from ..framework import Expr, Ints, R

table = Lowerings()


@table.lowers("scatter_nd", when=lambda site: site.attrs["reduction"] not in ("sub", "div"))
def scatter_nd(x: Expr, indices: Expr, updates: Expr, *, reduction: str) -> Expr:
    indices = from_the_front(indices, shape_of(x)[: shape_of(indices)[-1]])
    return R.scatter_nd(x, indices, updates, "update" if reduction == "none" else reduction)


@table.lowers("put_along_axis")
def put_along_axis(x: Expr, indices: Expr, values: Expr, *, axis: int, reduction: str) -> Expr:
    return R.scatter_elements(x, indices, values, axis, "update" if reduction == "none" else reduction)


def _starts_from_its_identity(site: Site) -> bool:
    """Scattering into a filled tensor serves only where the fill changes no segment that has rows."""
    reduction = site.attrs["reduction"]
    return reduction in ("sum", "prod") and site.attrs["fill_value"] in (None, int(reduction == "prod"))


@table.lowers("segment_reduce", composed=True, when=_starts_from_its_identity)
def segment_reduce(
    x: Expr, ids: Expr, *, reduction: str, num_segments: int, sorted: bool, fill_value: float | None
) -> Expr:
    start, mode = (R.zeros, "add") if reduction == "sum" else (R.ones, "mul")
    return R.scatter_nd(start((num_segments, *shape_of(x)[1:]), dtype_of(x)), R.expand_dims(ids, 1), x, mode)


@table.lowers("bincount", composed=True)
def bincount(x: Expr, weights: Expr, *, size: int) -> Expr:
    """One more bin takes the values that are dropped."""
    bins = R.minimum(x, scalar(size, x))
    counts = R.scatter_elements(R.zeros((size + 1,), dtype_of(weights)), bins, weights, 0, "add")
    return R.strided_slice(counts, [0], [0], [size])


@table.lowers("masked_scatter", composed=True)
def masked_scatter(x: Expr, mask: Expr, source: Expr) -> Expr:
    """A running count of the mask says which element of the source goes where."""
    if 0 in shape_of(source):
        raise NotImplementedError("TVM has no masked scatter, and cannot take from an empty source")
    chosen = emit(R.broadcast_to(mask, shape_of(x)))
    positions = R.cumsum(R.astype(R.flatten(chosen), "int64"), 0, exclusive=True)
    return R.where(chosen, reshaped(R.take(R.flatten(source), positions, 0, mode="clip"), shape_of(x)), x)


table.lacks("scatter_nd", reason="Relax's scatter_nd cannot subtract or divide")
table.lacks("segment_reduce", reason="TVM has no segment ops; only a sum or product is a plain scatter")
table.lacks("coalesce", reason="TVM has no op on sparse coordinates but sparse_to_dense and sparse_reshape")
table.lacks("update_cache", "cache_swap_table", reason="TVM has no scatter that skips indices")
table.lacks("masked_select_grad", reason="Relax has no masked select, and no gradient for nonzero")


def _is_one_forward_slice(site: Site) -> bool:
    return len(site.attrs["axes"]) == 1 and site.attrs["step"][0] > 0


@table.lowers("strided_slice_grad", composed=True, when=_is_one_forward_slice)
def strided_slice_grad(dy: Expr, *, shape: Ints, start: Ints, stop: Ints, step: Ints, axes: Ints) -> Expr:
    """Relax wants the slice resolved."""
    axis = axes[0] % len(shape)
    first, end, _ = slice(start[0], stop[0]).indices(shape[axis])
    return R.slice_scatter(R.zeros(shape, dtype_of(dy)), dy, first, max(first, end), step[0], axis)


table.lacks("strided_slice_grad", reason="Relax's slice_scatter writes along one axis, and forwards")
