"""Softmax and its logarithm."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..harness.allowed import DIVISION_ULPS, Allowed, finite_abs, rounded
from ..harness.draw import Draw
from ..harness.dtypes import FLOATS, Array, accumulator_format, float_format
from ..harness.op import Attr, Call, Op, call
from ..harness.program import TensorType
from .signatures import axis_in

_FUNCTION_ULPS = 4
"""For `exp` and `log`. A unit in the last place is at most two roundoffs."""


class _Exponentials(NamedTuple):
    """exp(x - max), with the least and the most that an error in the exponent can make of it."""

    shifted: Array
    value: Array
    least: Array
    most: Array


def _exponentials(x: Allowed, axis: int) -> _Exponentials:
    """The exponent is rounded by the subtraction, and twice more by a kernel that works in base 2."""
    form = float_format(x.dtype)
    shifted = x.value - np.max(x.value, axis, keepdims=True, initial=-np.inf)
    drift = 3 * form.roundoff * finite_abs(shifted) + x.error
    least = np.exp(shifted - drift)
    return _Exponentials(
        shifted, np.exp(shifted), np.where(least < form.tiny, 0, least), np.exp(shifted + drift)
    )


def _total_error(x: Allowed, axis: int) -> float:
    """The relative error of the sum of exponentials: that of its terms, and one rounding to the dtype.

    An online kernel rescales its running sum, so each term brings two roundings of the accumulator.
    """
    steps = 2 * x.shape[axis] * accumulator_format(x.dtype).roundoff
    return float(np.expm1(steps + (2 * _FUNCTION_ULPS + 1) * float_format(x.dtype).roundoff))


def _by_rows(result: Allowed, x: Allowed, axis: int) -> Allowed:
    """A row with NaN or +inf in it, or with -inf alone, is all NaN. One unchecked operand frees its row."""
    result = replace(result, radius=np.where(np.isfinite(result.value), result.error, 0))
    return result if x.radius is None else result.unchecked(np.any(x.radius == np.inf, axis, keepdims=True))


def probabilities(x: Allowed, *, axis: int) -> Allowed:
    """A probability is greatest when its own term is at its most and the others are at their least."""
    form = float_format(x.dtype)
    _, terms, least, most = _exponentials(x, axis)
    value = terms / terms.sum(axis, keepdims=True)
    # The factor keeps the other terms from being lost when a large one is taken off the sum again.
    others_most = most.sum(axis, keepdims=True) * (1 + 4 * np.finfo(form.wide).eps) - most
    highest = np.fmin(most / (most + (least.sum(axis, keepdims=True) - least)), 1)
    lowest = np.fmax(least / (least + others_most), 0)
    relative = _total_error(x, axis) + 2 * _FUNCTION_ULPS * form.roundoff
    carried = np.maximum(highest - value, value - lowest) + highest * relative
    result = rounded(value, x.dtype, DIVISION_ULPS, carried + _FUNCTION_ULPS * form.subnormal)
    result.slack = value * (x.shape[axis] * form.roundoff)
    return _by_rows(result, x, axis)


def _log_probabilities(x: Allowed, *, axis: int) -> Allowed:
    """(x - max) - log(sum), where a relative error in the sum is an absolute one in its logarithm."""
    roundoff = float_format(x.dtype).roundoff
    shifted, *terms = _exponentials(x, axis)
    log, least, most = (np.log(part.sum(axis, keepdims=True)) for part in terms)
    log_error = np.maximum(most - log, log - least) + _total_error(x, axis)
    carried = x.error + log_error + roundoff * (finite_abs(shifted) + 2 * _FUNCTION_ULPS * log)
    result = rounded(shifted - log, x.dtype, carried=carried)
    result.slack = np.full(x.shape, np.log1p(x.shape[axis] * roundoff))
    return _by_rows(result, x, axis)


def _draw(d: Draw) -> Call:
    x = d.first(min_rank=1, most=4200)
    return call(x, axis=d.axis(x))


def _infer(x: TensorType, *, axis: int) -> TensorType:
    axis_in(axis, x.rank)
    return x


def _along_an_axis(name: str, summary: str, reference: Callable[..., Allowed]) -> Op:
    return Op(
        name=name,
        family="nn",
        role="norm",
        summary=summary,
        dtypes=FLOATS,
        operands="x",
        attrs={"axis": Attr(int, -1)},
        draw=_draw,
        infer=_infer,
        reference=reference,
        aliases=(f"nn.{name}",),
    )


softmax = _along_an_axis("softmax", "exp(x) / sum(exp(x)) along an axis, without overflow", probabilities)
log_softmax = _along_an_axis("log_softmax", "x - log(sum(exp(x))) along an axis", _log_probabilities)
