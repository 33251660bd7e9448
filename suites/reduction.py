"""Reductions over axes. The result keeps the operand's dtype."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..harness.allowed import Allowed, summed, through
from ..harness.domains import Domain, headroom
from ..harness.draw import Draw
from ..harness.dtypes import BOOL, FLOATS, NUMBERS, float_format
from ..harness.errors import require
from ..harness.op import Call, Op, call
from ..harness.program import Shape, TensorType
from .signatures import REDUCTION_ATTRS, Axes, axes_in


def reduced_count(shape: Shape, axis: Axes) -> int:
    """How many elements go into each output."""
    return math.prod(shape if axis is None else (shape[a] for a in axis))


def accumulator_roundoff(dtype: str) -> float:
    """Of one step of an accumulation, the reference's included. Half precision accumulates in float32."""
    accumulator = float_format("float64" if dtype == "float64" else "float32")
    return accumulator.roundoff + float(np.finfo(accumulator.wide).eps)


def reduction(
    name: str,
    summary: str,
    reference: Callable[..., Allowed],
    *,
    dtypes: tuple[str, ...] = NUMBERS,
    needs_elements: bool = False,
    result: str | None = None,
    draw_attrs: Callable[[Draw], dict[str, Any]] = lambda d: {},
    **fields: Any,
) -> Op:
    """An op over `axis`, with `keepdims`. With `needs_elements`, it has no value over an empty axis."""

    def draw(d: Draw) -> Call:
        x = d.first()
        axis = d.axes(x) if x.rank and d.chance(0.85) else None
        if needs_elements and reduced_count(x.shape, axis) == 0:
            x = x if any(x.shape) else d.shaped(*x.shape, 2)
            axis = (d.spelt(d.choice([a for a, extent in enumerate(x.shape) if extent]), x.rank),)
        return call(x, axis=axis, keepdims=d.chance(0.4), **draw_attrs(d))

    def infer(x: TensorType, *, axis: Axes, keepdims: bool, **_: object) -> TensorType:
        axes = axes_in(axis, x.rank)
        require(axis != (), "axis is an empty list; leave it out to reduce every axis")
        require(reduced_count(x.shape, axes) or not needs_elements, "has no value over an empty axis")
        kept = [1 if a in axes else extent for a, extent in enumerate(x.shape) if keepdims or a not in axes]
        return TensorType(result or x.dtype, tuple(kept))

    fields["attrs"] = REDUCTION_ATTRS | fields.get("attrs", {})
    return Op(
        name=name,
        family="reduction",
        role="reduction",
        summary=summary,
        dtypes=dtypes,
        operands="x",
        draw=draw,
        infer=infer,
        reference=reference,
        **fields,
    )


def total(x: Allowed, *, axis: Axes, keepdims: bool) -> Allowed:
    return summed(lambda a: np.add.reduce(a, axis, keepdims=keepdims), x, terms=reduced_count(x.shape, axis))


def average(x: Allowed, *, axis: Axes, keepdims: bool) -> Allowed:
    """The sum may be rounded before it is divided, and the count's reciprocal before it multiplies."""
    count = reduced_count(x.shape, axis)

    def mean(a: np.ndarray) -> Any:
        return np.add.reduce(a, axis, keepdims=keepdims) / count

    return summed(mean, x, terms=count, roundings=3, divisor=count)


def _selecting(function: np.ufunc) -> Callable[..., Allowed]:
    return lambda x, *, axis, keepdims: through(lambda a: function.reduce(a, axis, keepdims=keepdims), x)


def summable(x: TensorType, *, axis: Axes, **_: object) -> list[Domain]:
    return [headroom(x, reduced_count(x.shape, axis))]


sum_ = reduction(
    "sum", "the sum; 0 over an empty axis", total, domains=summable, aliases=("sum_reduce", "array_reduce")
)
mean = reduction("mean", "the arithmetic mean", average, dtypes=FLOATS, needs_elements=True, domains=summable)
max_ = reduction(
    "max",
    "the greatest; NaN if any is",
    _selecting(np.maximum),
    needs_elements=True,
    aliases=("max_reduce", "amax"),
)
min_ = reduction(
    "min",
    "the least; NaN if any is",
    _selecting(np.minimum),
    needs_elements=True,
    aliases=("min_reduce", "amin"),
)
all_ = reduction("all", "whether all are true", _selecting(np.logical_and), dtypes=BOOL)
any_ = reduction("any", "whether any is true", _selecting(np.logical_or), dtypes=BOOL)
