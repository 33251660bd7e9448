from ....harness.lowering import Lowerings
from ..builder import dtype_of, emit, emit_te, from_the_front, reshaped, shape_of, sized
from ..framework import Expr, Ints, R, relax, topi
from .search import CALLS_NUMPY

table = Lowerings()


@table.lowers("strided_slice")
def strided_slice(x: Expr, *, start: Ints, stop: Ints, step: Ints, axes: Ints) -> Expr:
    return R.strided_slice(x, axes, start, stop, step)


@table.lowers("slice_like", composed=True)
def slice_like(x: Expr, like: Expr, *, axes: Ints | None) -> Expr:
    places = list(range(like.ty.ndim)) if axes is None else [axis % x.ty.ndim for axis in axes]
    return R.strided_slice(x, places, [0] * len(places), [shape_of(like)[place] for place in places])


@table.lowers("take")
def take(x: Expr, indices: Expr, *, axis: int | None) -> Expr:
    """Only the mode "wrap" counts negative indices from the end."""
    if axis is None:
        return R.take(R.flatten(x), indices, 0, mode="wrap")
    return R.take(x, indices, axis, mode="wrap")


@table.lowers("take_along_axis")
def take_along_axis(x: Expr, indices: Expr, *, axis: int) -> Expr:
    """Relax does not broadcast the other axes."""
    shape = [n if m == 1 else m for n, m in zip(shape_of(x), shape_of(indices))]
    shape[axis] = shape_of(indices)[axis]
    indices = R.broadcast_to(from_the_front(indices, shape_of(x)[axis]), shape)
    shape[axis] = shape_of(x)[axis]
    return R.gather_elements(R.broadcast_to(x, shape), indices, axis)


@table.lowers("index")
def index(x: Expr, *indices: Expr) -> Expr:
    return R.index_tensor(x, indices)


@table.lowers("masked_select", composed=True, note=CALLS_NUMPY)
def masked_select(x: Expr, mask: Expr) -> Expr:
    positions = sized(R.nonzero(R.flatten(R.broadcast_to(mask, shape_of(x)))), 1, None)
    return R.take(R.flatten(x), R.squeeze(positions, 0), 0)


table.directly("tvm.relax.op", reverse_sequence="reverse_sequence")


@table.lowers("unravel_index")
def unravel_index(indices: Expr, *, shape: Ints) -> Expr:
    """TOPI takes a scalar or a vector."""
    flat = indices if indices.ty.ndim < 2 else emit(R.flatten(indices))
    coordinates = emit_te(topi.unravel_index, flat, relax.const(list(shape), dtype_of(indices)))
    return reshaped(coordinates, [len(shape), *shape_of(indices)])
