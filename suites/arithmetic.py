"""Elementwise arithmetic. Unsigned integers wrap; signed overflow and integer division by 0 are undefined."""

import math
from collections.abc import Callable
from typing import Any, Literal

import numpy as np

from ..harness import allowed
from ..harness.allowed import DIVISION_ULPS, Allowed, distance, rounded, through, where_exact
from ..harness.domains import Domain, headroom, magnitude_up_to
from ..harness.draw import Draw
from ..harness.dtypes import FLOATS, INTEGERS, NUMBERS, SIGNED, Array, bits, float_format, integer_range
from ..harness.errors import require
from ..harness.op import Attr
from ..harness.program import TensorType
from .constructors import elementwise, exactly
from .signatures import broadcast_shape

POW_ULPS = 16


def wrapping(function: Callable[..., Any], *operands: Allowed) -> Allowed:
    """Wrapping integer arithmetic, unchecked where a signed result does not fit."""
    dtype = operands[0].dtype
    result = Allowed(dtype, np.asarray(function(*(operand.value for operand in operands))))
    if dtype in SIGNED:
        # A wrapped result is a multiple of 2^bits off, which float64 tells from its own rounding.
        unbounded = function(*(operand.value.astype(np.float64) for operand in operands))
        result = result.unchecked(~(np.abs(unbounded - result.value) < 2.0 ** (bits(dtype) - 1)))
    return where_exact(result, *operands)


def _signed_only(*domains: Callable[[TensorType], Domain]) -> Callable[..., list[Domain]]:
    return lambda x, *_: [domain(x) for domain in domains] if x.dtype in SIGNED else []


def _halves(x: TensorType) -> Domain:
    return headroom(x, 2)


def _roots(x: TensorType) -> Domain:
    return headroom(x, 1, factors=2)


def _negatable(x: TensorType) -> Domain:
    return Domain(lambda stack, rng: np.maximum(stack, -integer_range(x.dtype)[1]))


def _add(x: Allowed, y: Allowed) -> Allowed:
    return allowed.add(x, y) if x.dtype in FLOATS else wrapping(np.add, x, y)


def _subtract(x: Allowed, y: Allowed) -> Allowed:
    return allowed.add(x, -y) if x.dtype in FLOATS else wrapping(np.subtract, x, y)


def _multiply(x: Allowed, y: Allowed) -> Allowed:
    return allowed.multiply(x, y) if x.dtype in FLOATS else wrapping(np.multiply, x, y)


def _negative(x: Allowed) -> Allowed:
    return -x if x.dtype in FLOATS else wrapping(np.negative, x)


def _abs(x: Allowed) -> Allowed:
    return abs(x) if x.dtype in FLOATS else wrapping(np.abs, x)


_BINARY: dict[str, Any] = {"operands": "x y", "dtypes": NUMBERS}

add = elementwise(
    "add",
    "x + y",
    _add,
    domains=_signed_only(_halves, _halves),
    aliases=("array_map", "call_tir", "call_dps_packed"),
    role="arithmetic",
    **_BINARY,
)
subtract = elementwise(
    "subtract", "x - y", _subtract, domains=_signed_only(_halves, _halves), role="arithmetic", **_BINARY
)
multiply = elementwise(
    "multiply", "x * y", _multiply, domains=_signed_only(_roots, _roots), role="arithmetic", **_BINARY
)
negative = elementwise(
    "negative", "-x", _negative, dtypes=FLOATS + SIGNED, domains=_signed_only(_negatable), role="arithmetic"
)
abs_ = elementwise("abs", "|x|", _abs, dtypes=NUMBERS, domains=_signed_only(_negatable), role="arithmetic")
maximum = elementwise(
    "maximum", "the greater; NaN if either is", exactly(np.maximum), role="clamp", **_BINARY
)
minimum = elementwise("minimum", "the lesser; NaN if either is", exactly(np.minimum), role="clamp", **_BINARY)


def _divisors(x: TensorType, y: TensorType, **_: object) -> list[Domain]:
    if x.dtype in FLOATS:
        return []
    nonzero = Domain(lambda stack, rng: np.where(stack == 0, stack + 3, stack))
    return [_negatable(x) if x.dtype in SIGNED else Domain(lambda stack, rng: stack), nonzero]


def _integer_division(function: Callable[[Array, Array], Any], x: Allowed, y: Allowed) -> Allowed:
    undefined = y.value == 0
    if x.dtype in SIGNED:
        undefined = undefined | ((x.value == integer_range(x.dtype)[0]) & (y.value == -1))
    result = Allowed.exact(function(x.value, np.where(undefined, y.value.dtype.type(1), y.value)), x.dtype)
    return where_exact(result.unchecked(undefined), x, y)


def _whole_quotient(x: Allowed, y: Allowed, to_whole: np.ufunc) -> Allowed:
    """Any quotient that `divide` allows, made whole; but an exact multiple must not come out one short."""
    form = float_format(x.dtype)
    quotient = np.asarray(x.value / y.value)
    whole, size = to_whole(quotient), np.abs(quotient)
    reach = rounded(quotient, x.dtype, DIVISION_ULPS).error
    radius = np.maximum(*(distance(to_whole(quotient + step), whole) for step in (-reach, reach)))
    # A negative quotient that underflows may be read as zero.
    underflow = np.signbit(quotient) & (to_whole is np.floor)
    radius = np.where(np.fmod(x.value, y.value) == 0, 0, np.where(size < form.tiny, underflow, radius))
    radius = np.where(size * form.roundoff > 1 / 8, reach + 1, radius)
    result = Allowed(x.dtype, whole, radius)
    if to_whole is np.floor:
        # For infinity over a finite number the standard allows both infinity and Python's NaN.
        result = result.unchecked(np.isinf(x.value) & np.isfinite(y.value))
    return where_exact(result.unchecked(y.value == 0) if y.computed else result, x, y)


def _divide(x: Allowed, y: Allowed, *, rounding: str) -> Allowed:
    if x.dtype in INTEGERS:
        return _integer_division(lambda a, b: (a - np.fmod(a, b)) // b, x, y)
    return allowed.divide(x, y) if rounding == "none" else _whole_quotient(x, y, np.trunc)


def _infer_divide(x: TensorType, y: TensorType, *, rounding: str) -> TensorType:
    require(x.dtype in FLOATS or rounding == "trunc", 'integers need the attribute rounding="trunc"')
    return x.shaped(broadcast_shape(x.shape, y.shape))


def _floor_divide(x: Allowed, y: Allowed) -> Allowed:
    return _whole_quotient(x, y, np.floor) if x.dtype in FLOATS else _integer_division(np.floor_divide, x, y)


def _fmod(x: Allowed, y: Allowed) -> Allowed:
    if x.dtype in INTEGERS:
        return _integer_division(np.fmod, x, y)
    return where_exact(Allowed(x.dtype, np.asarray(np.fmod(x.value, y.value))), x, y)


def _remainder(x: Allowed, y: Allowed) -> Allowed:
    if x.dtype in INTEGERS:
        return _integer_division(np.remainder, x, y)
    return where_exact(rounded(np.asarray(np.remainder(x.value, y.value)), x.dtype), x, y)


def _draw_rounding(d: Draw) -> dict[str, Any]:
    return {"rounding": "trunc" if d.dtype in INTEGERS or d.chance(0.2) else "none"}


divide = elementwise(
    "divide",
    'x / y; with rounding="trunc", which integers need, rounded toward zero',
    _divide,
    attrs={"rounding": Attr(Literal["none", "trunc"], "none")},
    draw_attrs=_draw_rounding,
    infer=_infer_divide,
    domains=_divisors,
    role="arithmetic",
    **_BINARY,
)
floor_divide = elementwise("floor_divide", "x / y, rounded down", _floor_divide, domains=_divisors, **_BINARY)
fmod = elementwise(
    "fmod", "the remainder with the sign of x", _fmod, domains=_divisors, aliases=("mod",), **_BINARY
)
remainder = elementwise(
    "remainder",
    "the remainder with the sign of y",
    _remainder,
    domains=_divisors,
    aliases=("floor_mod",),
    **_BINARY,
)


def _pow(x: Allowed, y: Allowed) -> Allowed:
    if x.dtype in FLOATS:
        # Not `np.power`, which takes a square root for a lone exponent of 0.5, and so gives NaN at -inf.
        # 1 is a turn because its power is 1 even where the exponent is NaN.
        result = through(np.float_power, x, y, ulps=POW_ULPS, turns=[0, 1])
        # A negative base has a real power only at whole exponents, which end points cannot tell.
        # The sign of a power of -0 hangs on them too.
        result = result.unchecked(np.signbit(x.value - x.error) & (y.error > 0))
        return result.unchecked((x.value == 0) & (y.value < 0)) if x.computed else result
    exponent = np.maximum(y.value, 0)
    exact = Allowed(x.dtype, np.asarray(np.power(x.value, exponent)))
    # Frameworks may go through floats, so a power that does not fit is undefined for unsigned integers too.
    size = np.abs(x.value.astype(np.float64)) ** exponent
    return where_exact(exact.unchecked((size >= integer_range(x.dtype)[1] + 1) | (y.value < 0)), x, y)


def _pow_domains(x: TensorType, y: TensorType) -> list[Domain]:
    if x.dtype in FLOATS:
        return []
    largest = integer_range(x.dtype)[1]
    # The shapes pick a greatest exponent, so that programs differ in it. The bases leave room for it.
    limit = min((2, 3, 5, 1, 4, 7, 11, 30)[(x.size + x.rank + y.rank) % 8], int(math.log2(largest)))
    cap = largest if limit == 1 else largest ** (1 / limit) - 1e-6
    return [magnitude_up_to(cap), Domain(lambda stack, rng: stack % (limit + 1))]


pow_ = elementwise(
    "pow",
    "x to the power y; for integers y is not negative",
    _pow,
    domains=_pow_domains,
    aliases=("power",),
    role="arithmetic",
    **_BINARY,
)
