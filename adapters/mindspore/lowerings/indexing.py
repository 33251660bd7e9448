from ....harness.lowering import Lowerings, Site
from ..framework import Ints, Tensor, grad_ops, ms, ops
from .dialect import from_front

table = Lowerings()

table.directly("mindspore.ops", masked_select="masked_select")


@table.lowers("index")
def advanced_index(x: Tensor, *indices: Tensor) -> Tensor:
    return x[indices]


@table.lowers("take")
def gather(x: Tensor, indices: Tensor, *, axis: int | None) -> Tensor:
    if axis is None:
        x, axis = x.reshape((x.size,)), 0
    return ops.gather(x, from_front(indices, x.shape[axis]), axis)


def _one_index(site: Site) -> bool:
    return site.operands[1].rank == 0 and site.attrs["axis"] is not None


@table.lowers("take", "SelectView", when=_one_index)
def select_view(x: Tensor, indices: Tensor, *, axis: int) -> Tensor:
    return ops.SelectView()(x, from_front(indices, x.shape[axis]).item(), axis % x.ndim)


@table.lowers("take_along_axis")
def gather_elements(x: Tensor, indices: Tensor, *, axis: int) -> Tensor:
    """GatherD does not broadcast."""
    axis = axis % x.ndim
    shape = [indices.shape[a] if x.shape[a] == 1 else x.shape[a] for a in range(x.ndim)]
    before, after = tuple(shape[:axis]), tuple(shape[axis + 1 :])
    x = ops.broadcast_to(x, (*before, x.shape[axis], *after))
    indices = ops.broadcast_to(indices, (*before, indices.shape[axis], *after))
    return ops.gather_elements(x, axis, from_front(indices, x.shape[axis]))


@table.lowers("reverse_sequence")
def reverse_sequence(x: Tensor, lengths: Tensor, *, seq_axis: int, batch_axis: int) -> Tensor:
    return ops.reverse_sequence(x, lengths, seq_axis % x.ndim, batch_axis % x.ndim)


@table.lowers("unravel_index")
def unravel_index(indices: Tensor, *, shape: Ints) -> Tensor:
    if indices.ndim > 1:
        raise NotImplementedError("UnravelIndex documents indices of rank 0 or 1")
    return ops.UnravelIndex()(indices, ms.Tensor(shape, indices.dtype))


@table.lowers("slice_like", composed=True)
def slice_like(x: Tensor, like: Tensor, *, axes: Ints | None) -> Tensor:
    cut = list(range(like.ndim)) if axes is None else [axis % x.ndim for axis in axes]
    return ops.slice(
        x, (0,) * x.ndim, tuple([like.shape[a] if a in cut else x.shape[a] for a in range(x.ndim)])
    )


def clamped(bound: int, extent: int, step: int) -> int:
    """A slice's bound by Python's rules, counted from the front."""
    lowest = -1 if step < 0 else 0
    return min(max(bound + extent if bound < 0 else bound, lowest), extent + lowest)


def window(shape: Ints, start: Ints, stop: Ints, step: Ints, axes: Ints) -> tuple[Ints, Ints, Ints]:
    """Bounds for every axis, in order."""
    begin, end, strides = [0] * len(shape), list(shape), [1] * len(shape)
    for i in range(len(axes)):
        axis = axes[i]
        begin[axis], end[axis], strides[axis] = start[i], stop[i], step[i]
    return tuple(begin), tuple(end), tuple(strides)


@table.lowers("strided_slice", "StridedSlice")
def strided_slice(x: Tensor, *, start: Ints, stop: Ints, step: Ints, axes: Ints) -> Tensor:
    begin, end, strides = window(x.shape, start, stop, step, axes)
    return ops.strided_slice(x, begin, end, strides)


def block(shape: Ints, start: Ints, stop: Ints, step: Ints, axes: Ints) -> tuple[Ints, Ints]:
    """The corner and the extents of a slice whose steps are 1."""
    begin, end, _ = window(shape, start, stop, step, axes)
    corner = tuple([clamped(begin[a], shape[a], 1) for a in range(len(shape))])
    return corner, tuple([max(clamped(end[a], shape[a], 1) - corner[a], 0) for a in range(len(shape))])


def _unit_steps(site: Site) -> bool:
    return set(site.attrs["step"]) <= {1}


@table.lowers("strided_slice", "Slice", when=_unit_steps)
def unit_slice(x: Tensor, *, start: Ints, stop: Ints, step: Ints, axes: Ints) -> Tensor:
    corner, extents = block(x.shape, start, stop, step, axes)
    return ops.Slice()(x, corner, extents)


@table.lowers("strided_slice_grad", "StridedSliceGrad")
def strided_slice_grad(dy: Tensor, *, shape: Ints, start: Ints, stop: Ints, step: Ints, axes: Ints) -> Tensor:
    begin, end, strides = window(shape, start, stop, step, axes)
    return grad_ops.StridedSliceGrad()(dy, shape, begin, end, strides)


@table.lowers("strided_slice_grad", "SliceGrad", when=_unit_steps)
def unit_slice_grad(dy: Tensor, *, shape: Ints, start: Ints, stop: Ints, step: Ints, axes: Ints) -> Tensor:
    corner, extents = block(shape, start, stop, step, axes)
    return grad_ops.SliceGrad()(dy, ops.zeros(shape, dy.dtype), corner, extents)
