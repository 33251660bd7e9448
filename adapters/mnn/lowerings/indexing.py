from ....harness.lowering import Lowerings
from ..framework import expr
from ..tensors import Var
from .operands import Axes, Ints, from_front, ints

table = Lowerings()


@table.lowers("strided_slice")
def strided_slice(x: Var, *, start: Ints, stop: Ints, step: Ints, axes: Ints) -> Var:
    """Bounds follow Python's rules, as in TensorFlow, but must fit int32."""
    begin, end, strides = [0] * x.ndim, x.shape, [1] * x.ndim
    for axis, first, last, stride in zip(axes, start, stop, step):
        limit = x.shape[axis] + 1
        begin[axis], end[axis] = (max(-limit, min(bound, limit)) for bound in (first, last))
        strides[axis] = stride
    return expr.strided_slice(x, begin, end, strides)


@table.lowers("slice_like")
def slice_like(x: Var, like: Var, *, axes: Axes) -> Var:
    sizes = x.shape
    for axis in axes or range(like.ndim):
        sizes[axis] = like.shape[axis % x.ndim]
    return expr.slice(x, [0] * x.ndim, sizes)


@table.lowers("take")
def take(x: Var, indices: Var, *, axis: int | None) -> Var:
    """`gather` reads the first axis only, so another one is moved there and back."""
    if axis is None:
        x = expr.reshape(x, [-1])
    axis = (axis or 0) % len(x.shape)
    indices = from_front(indices, x.shape[axis])
    if axis == 0:
        return expr.gather(x, indices)
    y = expr.gather(expr.transpose(x, [axis, *range(axis), *range(axis + 1, x.ndim)]), indices)
    rank = indices.ndim
    return expr.transpose(
        y, [*range(rank, rank + axis), *range(rank), *range(rank + axis, rank + x.ndim - 1)]
    )


@table.lowers("index", composed=True)
def index(x: Var, *indices: Var) -> Var:
    spread = expr.zeros_like(indices[0])
    for positions in indices[1:]:
        spread = expr.add(spread, expr.zeros_like(positions))
    coordinates = [
        expr.add(from_front(positions, extent), spread) for positions, extent in zip(indices, x.shape)
    ]
    return expr.gather_nd(x, expr.stack(coordinates, spread.ndim))


@table.lowers("masked_select", composed=True)
def masked_select(x: Var, mask: Var) -> Var:
    if mask.shape != x.shape:
        mask = expr.broadcast_to(mask, x.shape)
    places = expr.where(expr.reshape(mask, [-1]))
    return expr.gather(expr.reshape(x, [-1]), expr.reshape(places, [-1]))


@table.lowers("reverse_sequence")
def reverse_sequence(x: Var, lengths: Var, *, seq_axis: int, batch_axis: int) -> Var:
    return expr.reverse_sequence(x, lengths, batch_axis % x.ndim, seq_axis % x.ndim)


@table.lowers("unravel_index", when=lambda site: site.operands[0].rank == 1)
def unravel_index(indices: Var, *, shape: Ints) -> Var:
    return expr.unravel_index(indices, ints(shape))


table.lacks("unravel_index", reason="MNN.expr.unravel_index takes only a vector of indices")
table.lacks("take_along_axis", reason="MNN.expr has no gather of single elements along an axis")
table.lacks(
    "diag",
    "diag_embed",
    "diag_part",
    "diagonal",
    "diagonal_scatter",
    "fill_diagonal",
    reason="MNN.expr has no op on diagonals",
)
table.lacks(
    "cache_swap_table",
    "coalesce",
    "masked_scatter",
    "masked_select_grad",
    "put_along_axis",
    "scatter_nd",
    "update_cache",
    "strided_slice_grad",
    reason="MNN.expr's only scatter, scatter_nd, writes into zeros and has no reduction",
)
