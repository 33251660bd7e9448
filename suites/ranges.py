"""Ops that make evenly spaced values."""

import math
from fractions import Fraction

import numpy as np

from ..harness.allowed import Allowed, scalar, through
from ..harness.draw import Draw
from ..harness.dtypes import FLOATS, NUMBERS, FloatFormat, float_format, integer_range, numpy_dtype
from ..harness.errors import require
from ..harness.op import Attr, Call, Op, call
from ..harness.program import TensorType
from .filling import require_held
from .movement import require_not_negative
from .signatures import DtypeName, Number

_POW_ULPS = 16
"""OpenCL's bound for pow."""


def _accumulator(dtype: str) -> str:
    return "float64" if dtype == "float64" else "float32"


def _formats(dtype: str) -> tuple[FloatFormat, FloatFormat]:
    return float_format(dtype), float_format(_accumulator(dtype))


def _require_finite(dtype: str, **numbers: Number) -> None:
    for name, number in numbers.items():
        require(abs(number) < math.inf, f"{name} must be finite, but got {number}")
        require_held(name, number, dtype)


def _held_as(dtype: str, *numbers: Number) -> list[Fraction]:
    return [Fraction(float(held)) for held in np.array(numbers, np.float64).astype(numpy_dtype(dtype))]


def _length(start: Number | Fraction, stop: Number | Fraction, step: Number | Fraction) -> int:
    return max(math.ceil((Fraction(stop) - Fraction(start)) / Fraction(step)), 0)


def _length_is_certain(start: Number, stop: Number, step: Number, dtype: str) -> bool:
    """Whether ceil((stop - start) / step) is the same however a kernel rounds on the way.

    It may hold the attributes in the dtype or wider, and divides in float32 or wider. Either nothing rounds
    at all, or the quotient stays clear of a whole number by its error: a rounding each for the ends, their
    difference, the step, its reciprocal and the product.
    """
    given, held = [Fraction(number) for number in (start, stop, step)], _held_as(dtype, start, stop, step)
    form, accumulator = _formats(dtype)
    if abs(step) < float(form.tiny) or abs(given[1] - given[0]) > float(form.max):
        return False
    span, length = given[1] - given[0], _length(*given)
    if held == given and span % given[2] == 0 and length <= 2**accumulator.precision:
        return _held_as(_accumulator(dtype), float(span)) == [span]
    doubt = 5 * Fraction(accumulator.roundoff) * (abs(given[0]) + abs(given[1]))
    return all(
        _length(low, high + shift, by) == length
        for low, high, by in (given, held)
        for shift in (-doubt, doubt)
    )


def _draw_integer_range(d: Draw, length: int) -> tuple[int, int, int]:
    low, high = integer_range(d.dtype)
    step = d.choice((1, 2, -1, 3, -3, 7) if low else (1, 2, 3, 7))
    span = abs(step) * min(length, high // abs(step))
    least = d.choice(
        [n for n in (0, 1, -5, 2**24 - 3, 2**53 - 3, high - span, low) if low <= n <= high - span]
    )
    start, stop = (least, least + span) if step > 0 else (least + span, least)
    short = d.integer(0, abs(step) - 1) if span else 0
    return start, stop - short if step > 0 else stop + short, step


def _draw_float_range(d: Draw, length: int) -> tuple[float, float, float]:
    start, step = d.choice((0.0, 1.0, -2.5, 0.1, 100.0)), d.choice((1.0, 0.5, -1.0, 0.1, 3.0, -0.25, -0.3))
    for count in (length, min(length, 33), min(length, 5)):
        for short in d.permutation([0, 0.5]):
            stop = round(start + (count - short) * step, 6)
            if _length_is_certain(start, stop, step, d.dtype):
                return start, stop, step
    return 0.0, float(min(length, 256)), 1.0


def _draw_arange(d: Draw) -> Call:
    (length,) = d.shape(1, 1)
    start, stop, step = (_draw_float_range if d.dtype in FLOATS else _draw_integer_range)(d, length)
    return call(start=start, stop=stop, step=step, dtype=d.dtype)


def _infer_arange(*, start: Number, stop: Number, step: Number, dtype: str) -> TensorType:
    _require_finite(dtype, start=start, stop=stop, step=step)
    require(step != 0, "step is 0")
    certain = dtype not in FLOATS or _length_is_certain(start, stop, step, dtype)
    require(certain, f"the length depends on rounding in {dtype}; put stop halfway between two elements")
    return TensorType(dtype, (_length(start, stop, step),))


def _arange(*, start: Number, stop: Number, step: Number, dtype: str) -> Allowed:
    """A kernel computes start + i * step, or adds the step i times in its accumulator.

    No intermediate exceeds reach = |start| + i |step|. The first way rounds the attributes, i, the product,
    the sum and, where a vector starts from a rounded base, one more sum: five roundings of at most u * reach.
    The second adds i roundings of the accumulator. Nothing rounds while reach is a small enough multiple of
    the power of two that divides start and step.
    """
    length = _length(start, stop, step)
    if dtype not in FLOATS:
        first, stride = np.array([int(start), int(step)], dtype)
        return Allowed.exact(first + np.arange(length).astype(dtype) * stride)  # wraps back into range
    form, accumulator = _formats(dtype)
    steps = np.arange(length, dtype=form.wide)
    reach = abs(start) + steps * abs(step)
    radius = reach * np.expm1(5 * form.roundoff + steps * (accumulator.roundoff + np.finfo(form.wide).eps))
    unit = Fraction(1, max(Fraction(start).denominator, Fraction(step).denominator))
    exact = reach <= float(unit * 2**form.precision)
    slack = None if form is accumulator else reach * steps * form.roundoff
    return Allowed(dtype, start + steps * step, np.where(exact, 0, radius), slack)


def _draw_logspace(d: Draw) -> Call:
    (num,) = d.shape(1, 1)
    exponents = (0.0, 1.0, -1.0, 2.0, 0.3, -2.5, 3.0) + ((20.0, -17.5) if d.dtype in FLOATS[:2] else ())
    start, stop = d.choice(exponents), d.choice(exponents[1:])
    return call(start=start, stop=stop, num=num, base=d.choice((10.0, 2.0, 3.0, 0.5, 2.7)), dtype=d.dtype)


def _infer_logspace(*, start: Number, stop: Number, num: int, base: Number, dtype: str) -> TensorType:
    _require_finite(dtype, start=start, stop=stop, base=base)
    require_not_negative("num", [num])
    require(base > 0, f"base must be positive, but got {base}")
    return TensorType(dtype, (num,))


def _logspace(*, start: Number, stop: Number, num: int, base: Number, dtype: str) -> Allowed:
    """A kernel steps to each exponent from either end, by a product or by adding in its accumulator.

    The distance stepped, at most |stop - start|, takes six roundings: the difference, the count, its
    reciprocal, the step, i and the product. The ends and each sum round by at most u * max(|start|, |stop|).
    """
    form, accumulator = _formats(dtype)
    exponents = np.linspace(form.wide(start), form.wide(stop), num)
    sums = np.expm1(2 * form.roundoff + num * (accumulator.roundoff + np.finfo(form.wide).eps))
    radius = np.expm1(6 * form.roundoff) * abs(stop - start) + sums * max(abs(start), abs(stop))
    inexact = Allowed(dtype, exponents, np.full(num, radius))
    return through(np.power, scalar(float(base), dtype), inexact, ulps=_POW_ULPS)


arange = Op(
    name="arange",
    family="creation",
    summary="start, start + step ... up to but without `stop`",
    dtypes=NUMBERS,
    operands="",
    attrs={
        "start": Attr(Number, 0),
        "stop": Attr(Number),
        "step": Attr(Number, 1),
        "dtype": Attr(DtypeName, "int64"),
    },
    draw=_draw_arange,
    infer=_infer_arange,
    reference=_arange,
    aliases=("make_range", "RangeV2"),
)
logspace = Op(
    name="logspace",
    family="creation",
    summary="`base` to the power of `num` evenly spaced exponents from `start` to `stop`, both included",
    dtypes=FLOATS,
    operands="",
    attrs={
        "start": Attr(Number),
        "stop": Attr(Number),
        "num": Attr(int, 50),
        "base": Attr(Number, 10.0),
        "dtype": Attr(DtypeName, "float32"),
    },
    draw=_draw_logspace,
    infer=_infer_logspace,
    reference=_logspace,
    aliases=("LogSpace",),
)
