from collections.abc import Callable

from ....harness.lowering import Lowerings
from ..framework import expr
from ..tensors import Var
from .operands import NO_SUCH_OP

table = Lowerings()


def position(find: Callable[[Var, int], Var], x: Var, axis: int | None, keepdims: bool) -> Var:
    found = find(expr.reshape(x, [-1]), 0) if axis is None else find(x, axis)
    if not keepdims or not x.ndim:
        return found
    return expr.reshape(found, [1] * x.ndim) if axis is None else expr.expand_dims(found, axis)


@table.lowers("argmax")
def argmax(x: Var, *, axis: int | None, keepdims: bool) -> Var:
    return position(expr.argmax, x, axis, keepdims)


@table.lowers("argmin")
def argmin(x: Var, *, axis: int | None, keepdims: bool) -> Var:
    return position(expr.argmin, x, axis, keepdims)


table.directly("MNN.numpy", argwhere="argwhere")


@table.lowers("sort", when=lambda site: not site.attrs["stable"])
def sort(x: Var, *, axis: int, descending: bool, stable: bool) -> tuple[Var, Var]:
    return expr.sort(x, axis, False, descending), expr.sort(x, axis, True, descending)


table.lacks("sort", reason="MNN.expr.sort promises no order of ties")


@table.lowers("topk", composed=True)
def topk(x: Var, *, k: int, axis: int, largest: bool, sorted: bool) -> list[Var]:
    sizes = x.shape
    sizes[axis] = k
    return [expr.slice(expr.sort(x, axis, arg, largest), [0] * x.ndim, sizes) for arg in (False, True)]


table.lacks("searchsorted", "unique", reason="MNN.numpy declares it, as not implemented")
table.lacks(
    "compute_accidental_hits",
    "generate_eod_mask",
    "get_valid_counts",
    "in_top_k",
    "no_repeat_ngram",
    "nonzero_with_value",
    "sub_and_filter",
    "unique_consecutive",
    reason=NO_SUCH_OP,
)
table.lacks("non_max_suppression", reason="MNN.expr.nms has no classes, and returns indices, not padded rows")
