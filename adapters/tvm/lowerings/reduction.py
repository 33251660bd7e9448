import math

from ....harness.lowering import Lowerings
from ..builder import dtype_of, emit_te, scalar, shape_of
from ..framework import Expr, Ints, R, topi

table = Lowerings()

table.directly("tvm.relax.op", sum="sum", mean="mean", max="max", min="min", prod="prod")


@table.lowers("all")
def all_true(x: Expr, *, axis: Ints | None, keepdims: bool) -> Expr:
    return emit_te(topi.all, x, axis, keepdims)


@table.lowers("any")
def any_true(x: Expr, *, axis: Ints | None, keepdims: bool) -> Expr:
    return emit_te(topi.any, x, axis, keepdims)


@table.lowers("count_nonzero", composed=True)
def count_nonzero(x: Expr, *, axis: Ints | None, keepdims: bool) -> Expr:
    return R.sum(R.astype(R.astype(x, "bool"), "int64"), axis, keepdims)


@table.lowers("cumulative_sum")
def cumulative_sum(x: Expr, *, axis: int | None, include_initial: bool) -> Expr:
    """Relax's exclusive sum starts with the zero but drops the total, so it gets one more element."""
    if include_initial:
        shape = shape_of(x)
        shape[axis or 0] = 1
        x = R.concat([x, R.zeros(shape, dtype_of(x))], axis or 0)
    return R.cumsum(x, axis, exclusive=include_initial)


@table.lowers("var", when=lambda site: site.attrs["correction"] == 0)
def variance(x: Expr, *, axis: Ints | None, keepdims: bool, correction: float) -> Expr:
    return R.variance(x, axis, keepdims)


@table.lowers("var", "corrected", composed=True, when=lambda site: site.attrs["correction"] != 0)
def corrected_variance(x: Expr, *, axis: Ints | None, keepdims: bool, correction: float) -> Expr:
    shape = shape_of(x)
    count = math.prod(shape if axis is None else [shape[a] for a in axis])
    factor = count / (count - correction) if count > correction else math.inf
    return R.multiply(R.variance(x, axis, keepdims), scalar(factor, x))


@table.lowers("vector_norm", composed=True)
def vector_norm(x: Expr, *, axis: Ints | None, keepdims: bool, ord: float) -> Expr:
    if math.isinf(ord):
        return (R.max if ord > 0 else R.min)(R.abs(x), axis, keepdims)
    if ord == 0:
        return R.sum(R.astype(R.astype(x, "bool"), dtype_of(x)), axis, keepdims)
    if ord == 1:
        return R.sum(R.abs(x), axis, keepdims)
    if ord == 2:
        return R.sqrt(R.sum(R.square(x), axis, keepdims))
    return R.power(R.sum(R.power(R.abs(x), scalar(ord, x)), axis, keepdims), scalar(1 / ord, x))


table.lacks("logsumexp", reason="TVM has no such op, and log(sum(exp(x))) overflows")
