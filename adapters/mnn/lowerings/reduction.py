import math

from ....harness.lowering import Lowerings
from ..framework import expr
from ..tensors import Var
from .operands import NO_SUCH_OP, Axes, number

table = Lowerings()


def narrowed(result: Var, x: Var) -> Var:
    """MNN reduces uint8 as int32."""
    if x.dtype == expr.int8:
        raise NotImplementedError("MNN's reductions have kernels for 32-bit types only")
    return expr.cast(result, expr.uint8) if x.dtype == expr.uint8 else result


@table.lowers("sum")
def total(x: Var, *, axis: Axes, keepdims: bool) -> Var:
    return narrowed(expr.reduce_sum(x, axis or [], keepdims), x)


@table.lowers("mean")
def mean(x: Var, *, axis: Axes, keepdims: bool) -> Var:
    return expr.reduce_mean(x, axis or [], keepdims)


@table.lowers("max")
def greatest(x: Var, *, axis: Axes, keepdims: bool) -> Var:
    return narrowed(expr.reduce_max(x, axis or [], keepdims), x)


@table.lowers("min")
def least(x: Var, *, axis: Axes, keepdims: bool) -> Var:
    return narrowed(expr.reduce_min(x, axis or [], keepdims), x)


@table.lowers("all")
def all_true(x: Var, *, axis: Axes, keepdims: bool) -> Var:
    return expr.reduce_all(x, axis or [], keepdims)


@table.lowers("any")
def any_true(x: Var, *, axis: Axes, keepdims: bool) -> Var:
    return expr.reduce_any(x, axis or [], keepdims)


table.lacks("segment_reduce", reason="MNN.expr has no segment reductions")
table.lacks("bincount", reason="MNN.expr.histogram takes no weights")
table.lacks("logsumexp", reason=NO_SUCH_OP)


@table.lowers("prod")
def product(x: Var, *, axis: Axes, keepdims: bool) -> Var:
    return narrowed(expr.reduce_prod(x, axis or [], keepdims), x)


@table.lowers("count_nonzero", composed=True)
def count_nonzero(x: Var, *, axis: Axes, keepdims: bool) -> Var:
    return expr.reduce_sum(expr.not_equal(x, number(0, x.dtype)), axis or [], keepdims)


@table.lowers("cumulative_sum", when=lambda site: not site.attrs["include_initial"])
def cumulative_sum(x: Var, *, axis: int | None, include_initial: bool) -> Var:
    return expr.cumsum(x, axis or 0)


table.lacks("cumulative_sum", reason="MNN.expr.cumsum cannot start from 0")


@table.lowers("var", composed=True, when=lambda site: site.attrs["correction"] == 0)
def variance(x: Var, *, axis: Axes, keepdims: bool, correction: float) -> Var:
    deviations = expr.squared_difference(x, expr.reduce_mean(x, axis or [], True))
    return expr.reduce_mean(deviations, axis or [], keepdims)


table.lacks("var", reason="MNN.expr has no variance with a correction")


@table.lowers(
    "vector_norm", composed=True, when=lambda site: site.attrs["ord"] in (1, 2, math.inf, -math.inf)
)
def vector_norm(x: Var, *, axis: Axes, keepdims: bool, ord: float) -> Var:
    if ord == 2:
        return expr.sqrt(expr.reduce_sum(expr.square(x), axis or [], keepdims))
    reduce = expr.reduce_sum if ord == 1 else expr.reduce_max if ord > 0 else expr.reduce_min
    return reduce(expr.abs(x), axis or [], keepdims)


table.lacks(
    "vector_norm", reason="MNN.expr has no norm, and one of this order would take more than three ops"
)
