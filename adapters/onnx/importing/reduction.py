from functools import partial

import numpy as np

from ....harness.errors import require
from .builder import Builder, Tensor, Translations

table = Translations()

_REDUCTIONS = {
    "ReduceL1": ("vector_norm", {"ord": 1}),
    "ReduceL2": ("vector_norm", {"ord": 2}),
    "ReduceLogSum": ("sum", {}),
    "ReduceLogSumExp": ("logsumexp", {}),
    "ReduceMax": ("max", {}),
    "ReduceMean": ("mean", {}),
    "ReduceMin": ("min", {}),
    "ReduceProd": ("prod", {}),
    "ReduceSum": ("sum", {}),
    "ReduceSumSquare": ("sum", {}),
}
_OF_BOOLS = {"max": "any", "min": "all"}


def _reduce(
    op_type: str,
    b: Builder,
    x: Tensor,
    axes: Tensor | None = None,
    *,
    keepdims: int,
    noop_with_empty_axes: int,
) -> Tensor:
    name, attrs = _REDUCTIONS[op_type]
    axis = (axes and axes.numbers()) or None
    if op_type == "ReduceSumSquare":
        x = b.op("multiply", x, x)
    if axis is None and noop_with_empty_axes:
        result = b.op("abs" if name == "vector_norm" else "identity", x)
    else:
        name = _OF_BOOLS[name] if x.dtype == "bool" and name in _OF_BOOLS else name
        result = b.op(name, x, axis=axis, keepdims=keepdims, **attrs)
    return b.op("log", result) if op_type == "ReduceLogSum" else result


table.update({op_type: partial(_reduce, op_type) for op_type in _REDUCTIONS})


def _arg_extreme(name: str, b: Builder, x: Tensor, *, axis: int, keepdims: int) -> Tensor:
    return b.op(name, x, axis=axis, keepdims=keepdims)


table["ArgMax"] = partial(_arg_extreme, "argmax")
table["ArgMin"] = partial(_arg_extreme, "argmin")


@table.of("CumSum")
def cum_sum(b: Builder, x: Tensor, axis: Tensor, *, exclusive: int) -> Tensor:
    sums = b.op("cumulative_sum", x, axis=axis.number(), include_initial=exclusive)
    if exclusive:
        return b.op("strided_slice", sums, start=[0], stop=[-1], step=[1], axes=axis.numbers())
    return sums


@table.of("TopK")
def top_k(b: Builder, x: Tensor, k: Tensor, *, axis: int, largest: int, sorted: int) -> list[Tensor]:
    return b.op_with_outputs("topk", x, k=k.number(), axis=axis, largest=largest, sorted=sorted)


@table.of("Unique")
def unique(b: Builder, x: Tensor, *, sorted: int) -> list[Tensor | None]:
    values, inverse = b.op_with_outputs("unique", x.rearranged(np.ravel), sorted=sorted)
    return [values, None, inverse]


@table.of("NonZero")
def non_zero(b: Builder, x: Tensor) -> Tensor:
    """ONNX gives the transpose, which `nodes` takes: no op can follow a shape that depends on data."""
    require(x.rank, "argwhere has no coordinates for a scalar")
    return b.op("argwhere", x)
