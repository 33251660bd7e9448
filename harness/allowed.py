"""Allowed sets, and the arithmetic that carries them through a computation.

A reference takes and returns `Allowed` tensors. Written with the operators and functions of this module, it
yields its own error bound: each step adds its rounding to the error that its operands carry.
"""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, reduce
from typing import Any, TypeAlias

import numpy as np

from .dtypes import (
    FLOATS,
    Array,
    accumulator_format,
    dtype_name,
    float_format,
    integer_range,
    numpy_dtype,
    ulp,
)

Operand: TypeAlias = "Allowed | float"

DIVISION_ULPS = 2.5
"""OpenCL's bound for division, which admits multiplying by a rounded reciprocal."""

_MARGIN = 1 + 2.0**-8
"""Covers the rounding of the bounds' own arithmetic."""


@dataclass(slots=True)
class Allowed:
    """For each element, the values within `radius` of `value`.

    Where `value` is NaN or infinite, only that is allowed. An infinite radius allows anything, and the
    element counts as unchecked.
    """

    dtype: str
    """The dtype under test."""
    value: Array
    """Floats in a wider type than `dtype`; integers, bool and complex numbers in their own."""
    radius: Array | None = None
    """Of the shape of `value`. None means exact."""
    slack: Array | None = None
    """A further distance within which a miss is `imprecise` rather than `wrong`."""
    computed: bool = False
    """An intermediate result, whose zeros may have either sign."""

    __array_ufunc__ = None

    @classmethod
    def exact(cls, array: Any, dtype: str | None = None) -> "Allowed":
        """Exactly these values, in the array's dtype or in `dtype`, which must be able to hold them."""
        array = np.asarray(array)
        dtype = dtype or dtype_name(array.dtype)
        held = float_format(dtype).wide if dtype in FLOATS else numpy_dtype(dtype)
        return cls(dtype, array.astype(held, copy=False))

    @property
    def shape(self) -> tuple[int, ...]:
        return np.shape(self.value)

    @property
    def ndim(self) -> int:
        return np.ndim(self.value)

    @property
    def error(self) -> Array:
        """The radius, zero where exact."""
        return np.zeros(self.shape) if self.radius is None else self.radius

    @property
    def uncertain(self) -> bool:
        return self.radius is not None and bool(np.any(self.radius))

    def narrowed(self) -> Array:
        """The value, rounded to the dtype under test."""
        return np.asarray(self.value).astype(numpy_dtype(self.dtype), copy=False)

    def moved(self, move: Callable[[Array], Any]) -> "Allowed":
        """Rearrange, pick or repeat elements: `move` is applied to values and bounds alike."""
        radius, slack = (None if part is None else move(part) for part in (self.radius, self.slack))
        return Allowed(self.dtype, move(self.value), radius, slack, self.computed)

    def __getitem__(self, key: Any) -> "Allowed":
        return self.moved(lambda part: part[key])

    def reshape(self, shape: Sequence[int]) -> "Allowed":
        return self.moved(lambda part: np.reshape(part, shape))

    def widened(self, extra: Any) -> "Allowed":
        return replace(self, radius=_anything_if_nan(self.error + extra))

    def unchecked(self, where: Any = True) -> "Allowed":
        """Allow anything in the elements where the op is undefined, or has several right answers."""
        return replace(self, radius=np.where(where, np.inf, self.error)) if np.any(where) else self

    def union(self, other: "Allowed") -> "Allowed":
        """Also allow what another right way to compute the same thing allows."""
        return replace(self, radius=np.maximum(self.error, distance(self.value, other.value) + other.error))

    def settled(self) -> "Allowed":
        """As the operand of a further step, by which time it may have overflowed or been flushed to zero."""
        if self.dtype not in FLOATS:
            return self
        form, magnitude, radius = float_format(self.dtype), np.abs(self.value), self.error
        flushable = magnitude < form.tiny + radius
        if np.any(flushable):
            radius = np.where(flushable, np.maximum(radius, magnitude), radius)
        overflows = magnitude + radius > form.max
        if np.any(overflows):
            radius = np.where(overflows & np.isfinite(magnitude), np.inf, radius)
        if self.radius is None and not np.any(radius):
            radius = None
        return Allowed(self.dtype, self.value, radius, self.slack, computed=True)

    def like(self, other: Operand) -> "Allowed":
        """A Python number as an operand, which a kernel may round to the dtype or keep wider."""
        return other if isinstance(other, Allowed) else scalar(other, self.dtype)

    def __neg__(self) -> "Allowed":
        return replace(self, value=-self.value)

    def __abs__(self) -> "Allowed":
        return replace(self, value=np.abs(self.value))

    def __add__(self, other: Operand) -> "Allowed":
        return add(self, self.like(other)).settled()

    def __sub__(self, other: Operand) -> "Allowed":
        return add(self, -self.like(other)).settled()

    def __rsub__(self, other: Operand) -> "Allowed":
        return -self + other

    def __mul__(self, other: Operand) -> "Allowed":
        return multiply(self, self.like(other)).settled()

    def __truediv__(self, other: Operand) -> "Allowed":
        return divide(self, self.like(other)).settled()

    def __rtruediv__(self, other: Operand) -> "Allowed":
        return self.like(other) / self

    __radd__ = __add__
    __rmul__ = __mul__


def scalar(number: float, dtype: str) -> Allowed:
    """An attribute or constant, which a kernel may hold exactly, as float32, or in the dtype under test."""
    exact = Allowed.exact(number, dtype)
    if dtype not in FLOATS:
        return exact
    radius = distance(exact.value, exact.narrowed().astype(exact.value.dtype))
    return replace(exact, radius=radius * _MARGIN) if radius else exact


def distance(a: Array, b: Array) -> Array:
    """|a - b|, where equal infinities and two NaNs are no distance apart, and NaN is far from the rest."""
    if a.dtype.kind in "biu":
        return np.where(a == b, 0.0, np.maximum(np.abs(a.astype(np.float64) - b.astype(np.float64)), 1))
    gap = np.abs(a - b)
    if not np.isnan(gap).any():
        return gap
    return np.where((a == b) | (np.isnan(a) & np.isnan(b)), 0, _anything_if_nan(gap))


def finite_abs(value: Array) -> Array:
    """|value|, with zero for NaN and infinity, whose results are exact."""
    magnitude = np.abs(value)
    return np.where(magnitude < np.inf, magnitude, 0)


def _anything_if_nan(radius: Array) -> Array:
    return np.fmin(radius, np.inf)


@cache
def _reference_ulps(dtype: str) -> float:
    """The reference's own error, eight units of its wider type, in units of `dtype`."""
    form = float_format(dtype)
    return 8 * float(np.finfo(form.wide).eps) / (2 * form.roundoff)


def rounded(value: Array, dtype: str, ulps: float = 0.5, carried: Array | None = None) -> Allowed:
    """A wide value that a kernel may miss by `ulps` units in the last place, on top of a `carried` error."""
    ulps += _reference_ulps(dtype)
    if carried is None:
        return Allowed(dtype, value, ulp(value, dtype) * ulps)
    radius = carried * _MARGIN + ulp(np.abs(value) + carried, dtype) * ulps
    return Allowed(dtype, value, _anything_if_nan(radius))


def add(a: Allowed, b: Allowed) -> Allowed:
    carried = None if a.radius is None and b.radius is None else a.error + b.error
    return rounded(a.value + b.value, a.dtype, carried=carried)


def multiply(a: Allowed, b: Allowed) -> Allowed:
    value = a.value * b.value
    if a.radius is None and b.radius is None:
        return rounded(value, a.dtype)
    if not np.all(np.isfinite(value)):
        return through(np.multiply, a, b, ulps=0.5)
    carried = np.abs(a.value) * b.error + (np.abs(b.value) + b.error) * a.error
    return rounded(value, a.dtype, carried=carried)


def divide(a: Allowed, b: Allowed) -> Allowed:
    form = float_format(a.dtype)
    quotient = through(np.divide, a, b, ulps=DIVISION_ULPS, turns=[0])
    # The reciprocal of a divisor this large is subnormal, so it has an absolute error.
    coarse = np.abs(b.value) * form.tiny > 1
    if np.any(coarse):
        quotient = quotient.widened(np.where(coarse, finite_abs(a.value) * form.subnormal / 2, 0))
    return quotient.unchecked((b.value == 0) & (a.value != 0)) if b.computed else quotient


def through(
    function: Callable[..., Any],
    *operands: Allowed,
    ulps: float | None = None,
    turns: Sequence[float] = (),
    dtype: str | None = None,
) -> Allowed:
    """Apply a function that is monotone in each operand, except at the points `turns` (extrema and poles).

    Its range over the operands' sets is then spanned by their end points and the turns between them. With
    `ulps` the result is rounded; without, the function only selects or compares. A function that is not
    elementwise, such as `max` or `sort`, must rise or fall with all of an operand's elements alike.
    """
    dtype = dtype or operands[0].dtype
    value = np.asarray(function(*(operand.value for operand in operands)))
    carried = None
    if any(operand.radius is not None for operand in operands):
        corners = itertools.product(*(_end_points(operand, turns) for operand in operands))
        carried = reduce(np.maximum, (distance(np.asarray(function(*corner)), value) for corner in corners))
    if ulps is not None:
        return rounded(value, dtype, ulps, carried)
    return Allowed(dtype, value, None if carried is None else carried * _MARGIN)


def _end_points(operand: Allowed, turns: Sequence[float]) -> list[Array]:
    value, radius = operand.value, operand.radius
    if radius is None:
        return [value]
    if operand.dtype in FLOATS:
        free = radius == np.inf
        low, high = value - radius, value + radius
        points = [low, high, *(np.clip(value.dtype.type(turn), low, high) for turn in turns)]
        if np.any(free):
            points += [np.where(free, extreme, value) for extreme in (np.nan, -np.inf, np.inf, 0)]
        return points
    extremes = (*integer_range(operand.dtype), 0)
    return [np.where(radius > 0, value.dtype.type(extreme), value) for extreme in extremes]


def where_exact(result: Allowed, *operands: Allowed) -> Allowed:
    """For an elementwise op without a rule for inexact operands: check it only where they are exact."""
    for operand in operands:
        if operand.radius is not None:
            result = result.unchecked(operand.radius > 0)
    return result


def joined(join: Callable[[list[Array]], Any], parts: Sequence[Allowed]) -> Allowed:
    """Move the elements of several tensors into one, as `np.concatenate` does."""
    exact = all(part.radius is None for part in parts)
    radius = None if exact else join([part.error for part in parts])
    return Allowed(parts[0].dtype, join([part.value for part in parts]), radius)


def summed(
    function: Callable[..., Any], *operands: Allowed, terms: Any, roundings: float = 0, divisor: Any = None
) -> Allowed:
    """Apply a function whose every output is a sum of up to `terms` products of its operands' elements.

    It must not subtract. If it scales terms by positive constants, `divisor` is the most that it divides a
    sum by: a mean's count, or 1 for weights.
    Then S = function(|operands|) is the sum of absolute terms, and adding them in any order, with or without
    FMA, errs by at most (terms + 1) u S (Higham, Accuracy and Stability of Numerical Algorithms, section
    3.1), where u is the accumulator's roundoff: float32's for narrower dtypes. `roundings` counts further
    roundings in the dtype itself, such as that of a convolution before its bias is added. Sums of small whole
    numbers are exact in any order. Where a partial sum may overflow, anything is allowed.
    """
    dtype = operands[0].dtype
    if dtype not in FLOATS:
        return _integer_sum(function, operands)
    form = float_format(dtype)
    accumulator = accumulator_format(dtype)
    values = [operand.value for operand in operands]
    value = np.asarray(function(*values))
    magnitudes = [finite_abs(part) for part in values]
    scale = np.asarray(function(*magnitudes))
    inexact = any(operand.radius is not None for operand in operands)
    carried, reach = 0, scale
    if inexact:
        reach = function(*(part + operand.error for part, operand in zip(magnitudes, operands)))
        carried = np.abs(reach - scale)
        if not np.isfinite(value).all():
            sure = _surely_special(function, operands, value)
            carried = np.where(np.isfinite(value), carried, np.where(sure, 0, np.inf))
    steps = (terms + 1) * (accumulator.roundoff + float(np.finfo(form.wide).eps))
    growth = np.expm1(steps + roundings * form.roundoff)
    # Each product and each partial sum may also be flushed to zero.
    flushed = np.minimum(reach, 2 * terms * accumulator.tiny + roundings * form.tiny)
    error = growth * reach + flushed
    if divisor is None and not inexact and all((part == np.rint(part)).all() for part in magnitudes):
        exact_up_to = 2.0 ** (form if roundings else accumulator).precision
        error = np.where(scale <= exact_up_to, 0, error)
    result = rounded(value, dtype, carried=carried + error)
    result.slack = scale * (2.0**-10 if form is accumulator else np.maximum(2.0**-10, terms * form.roundoff))
    return result.unchecked(~((reach + error) * (1 if divisor is None else divisor) <= form.max))


def _surely_special(function: Callable[..., Any], operands: Sequence[Allowed], value: Array) -> Array:
    """Where a sum's NaN or infinity does not hang on the sign of a factor that may be zero."""
    signless = [(part.error > 0) & (np.abs(part.value) <= part.error) for part in operands]
    if len(operands) == 1 or not any(mask.any() for mask in signless):
        return np.ones(value.shape, bool)
    zeroed = function(*(np.where(mask, 0, part.value) for mask, part in zip(signless, operands)))
    from_nan = np.isnan(function(*(np.where(np.isinf(part.value), 0, part.value) for part in operands)))
    return (zeroed == value) | from_nan


def _integer_sum(function: Callable[..., Any], operands: Sequence[Allowed]) -> Allowed:
    dtype = operands[0].dtype
    value = np.asarray(function(*(operand.value.astype(np.int64) for operand in operands)))
    magnitudes = [np.abs(operand.value.astype(np.float64)) for operand in operands]
    scale = function(*magnitudes)
    undefined = scale > integer_range(dtype)[1] * (1 - 2.0**-40 if dtype.endswith("64") else 1)
    if any(operand.radius is not None for operand in operands):
        undefined |= function(*(part + operand.error for part, operand in zip(magnitudes, operands))) != scale
    return Allowed.exact(value, dtype).unchecked(undefined)
