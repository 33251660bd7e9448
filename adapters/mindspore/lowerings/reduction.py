from ....harness.lowering import Lowerings
from ..framework import Ints, Tensor, ms, ops
from .dialect import axis_list

Axes = Ints | None

table = Lowerings()


@table.lowers("sum")
def reduce_sum(x: Tensor, *, axis: Axes, keepdims: bool) -> Tensor:
    return ops.ReduceSum(keepdims)(x, axis_list(axis))


@table.lowers("mean")
def reduce_mean(x: Tensor, *, axis: Axes, keepdims: bool) -> Tensor:
    return ops.ReduceMean(keepdims)(x, axis_list(axis))


@table.lowers("max")
def reduce_max(x: Tensor, *, axis: Axes, keepdims: bool) -> Tensor:
    return ops.ReduceMax(keepdims)(x, axis_list(axis))


@table.lowers("min")
def reduce_min(x: Tensor, *, axis: Axes, keepdims: bool) -> Tensor:
    return ops.ReduceMin(keepdims)(x, axis_list(axis))


@table.lowers("all")
def reduce_all(x: Tensor, *, axis: Axes, keepdims: bool) -> Tensor:
    return ops.ReduceAll(keepdims)(x, axis_list(axis))


@table.lowers("any")
def reduce_any(x: Tensor, *, axis: Axes, keepdims: bool) -> Tensor:
    return ops.ReduceAny(keepdims)(x, axis_list(axis))


@table.lowers("prod")
def reduce_prod(x: Tensor, *, axis: Axes, keepdims: bool) -> Tensor:
    return ops.ReduceProd(keepdims)(x, axis_list(axis))


@table.lowers("count_nonzero")
def count_nonzero(x: Tensor, *, axis: Axes, keepdims: bool) -> Tensor:
    return ops.count_nonzero(x, axis_list(axis), keepdims, ms.int64)


@table.lowers("logsumexp")
def logsumexp(x: Tensor, *, axis: Axes, keepdims: bool) -> Tensor:
    return ops.logsumexp(x, tuple(range(x.ndim)) if axis is None else axis, keepdims)


@table.lowers("var")
def variance(x: Tensor, *, axis: Axes, keepdims: bool, correction: float) -> Tensor:
    if correction != int(correction):
        raise NotImplementedError("var documents that its correction is an integer")
    return ops.var(x, axis, int(correction), keepdims)


@table.lowers("vector_norm")
def vector_norm(x: Tensor, *, axis: Axes, keepdims: bool, ord: float) -> Tensor:
    return ops.vector_norm(x, ord, tuple(range(x.ndim)) if axis is None else axis, keepdims)


@table.lowers("cumulative_sum")
def cumsum(x: Tensor, *, axis: int | None, include_initial: bool) -> Tensor:
    along: int = 0 if axis is None else axis % x.ndim
    y = ops.CumSum()(x, along)
    if include_initial:
        return ops.concat((ops.zeros((*x.shape[:along], 1, *x.shape[along + 1 :]), x.dtype), y), along)
    return y
