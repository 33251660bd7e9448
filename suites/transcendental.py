"""Exponentials, logarithms, roots and their kin. ULP limits are those of OpenCL C's full profile."""

import numpy as np
from scipy import special

from ..harness.allowed import Allowed, divide, rounded, through
from ..harness.dtypes import Array, float_format
from .constructors import (
    TRANSCENDENTAL_ULPS,
    elementwise,
    in_double,
    scipy_ulps,
    within_roundoffs,
    within_ulps,
)

SQRT_ULPS = 3

exp = elementwise("exp", "e to the power x", within_ulps(np.exp), role="activation")
expm1 = elementwise("expm1", "exp(x) - 1, accurate near 0", within_ulps(np.expm1))
log = elementwise("log", "the natural logarithm; NaN below 0", within_ulps(np.log))
log1p = elementwise("log1p", "log(1 + x), accurate near 0", within_ulps(np.log1p))
sqrt = elementwise("sqrt", "the square root; NaN below 0", within_ulps(np.sqrt, SQRT_ULPS), role="arithmetic")
tanh = elementwise("tanh", "the hyperbolic tangent", within_ulps(np.tanh, 5), role="activation")


def _rsqrt(x: Allowed) -> Allowed:
    result = through(lambda a: 1 / np.sqrt(a), x, ulps=2)
    return result.unchecked(x.value == 0) if x.computed else result


def _reciprocal(x: Allowed) -> Allowed:
    return divide(x.like(1), x)


def _erf(x: Allowed) -> Allowed:
    return through(in_double(special.erf), x, ulps=16 + scipy_ulps(x.dtype))


rsqrt = elementwise("rsqrt", "1 / sqrt(x)", _rsqrt)
reciprocal = elementwise("reciprocal", "1 / x", _reciprocal, role="arithmetic")
erf = elementwise("erf", "the error function", _erf, role="activation")


def _wave(function: np.ufunc, x: Allowed) -> Allowed:
    """The slope is at most 1, so an operand's error is carried as it is."""
    return rounded(np.asarray(function(x.value)), x.dtype, TRANSCENDENTAL_ULPS, x.radius)


sin = elementwise("sin", "the sine", lambda x: _wave(np.sin, x))
cos = elementwise("cos", "the cosine", lambda x: _wave(np.cos, x))


def logistic(x: Array) -> Array:
    return 1 / (1 + np.exp(-x))


def sigmoid_of(x: Allowed) -> Allowed:
    """In 1 / (1 + exp(-x)) and exp(x) / (1 + exp(x)) alike, exp's 8u reaches the result s times 1 - s.

    The sum adds u and the division 5u. Where exp(-x) overflows, s is subnormal and may be flushed.
    """
    exact = through(logistic, x)
    return within_roundoffs(exact, 6 + 8 * np.fmin(1 - exact.value + exact.error, 1))


def _logaddexp(x: Allowed, y: Allowed) -> Allowed:
    """The greater operand plus log(1 + exp(-|x - y|)), a term below log 2 whose error is absolute.

    It gets 4u from exp, which weighs at most half, under u from each of the difference and the sum, and 4u
    from log.
    """
    return within_roundoffs(through(np.logaddexp, x, y), 1, 10 * float_format(x.dtype).roundoff)


sigmoid = elementwise("sigmoid", "1 / (1 + exp(-x))", sigmoid_of, role="activation")
logaddexp = elementwise("logaddexp", "log(exp(x) + exp(y)), without overflow", _logaddexp, operands="x y")
