"""Transcendental functions and activations."""

import math

import numpy as np

from .hardware import HALVES, double, flushed, fma, single
from .kernel import Array, Plant

plant = Plant()

_erfc = np.vectorize(math.erfc, otypes=[np.float64])


def _exp(x: Array, degree: int) -> Array:
    """A Taylor polynomial on x - n log 2, scaled by 2^n."""
    x = np.clip(x, -110, 90)
    n = np.rint(x * np.float32(1 / math.log(2)))
    rest = single(double(x) - double(n) * math.log(2))
    total = np.zeros_like(rest)
    for power in range(degree, -1, -1):
        total = fma(total, rest, np.array(1 / math.factorial(power), np.float32))
    return np.ldexp(total, np.nan_to_num(n).astype(np.int32))


@plant.right("exp")
def polynomial_with_fma(x: Array) -> Array:
    return flushed(_exp(x, 7))


@plant.right("exp", *HALVES)
def exp_in_single(x: Array) -> Array:
    return np.exp(single(x)).astype(x.dtype)


@plant.wrong("exp")
def polynomial_too_short(x: Array) -> Array:
    return _exp(x, 5)


@plant.wrong("exp")
def saturates_at_88(x: Array) -> Array:
    return np.where(x > 88, np.float32(np.inf), _exp(x, 7))


@plant.wrong("exp")
def bad_table_entry_from_20_to_24(x: Array) -> Array:
    return _exp(x, 7) * np.where((x >= 20) & (x <= 24), np.float32(1.0001), np.float32(1))


@plant.wrong("exp", "float64")
def has_a_single_precision_constant(x: Array) -> Array:
    return np.exp2(x * float(np.float32(1 / math.log(2))))


@plant.wrong("expm1")
def subtracts_one(x: Array) -> Array:
    return np.exp(x) - 1


@plant.wrong("log1p")
def switches_to_the_series_too_late(x: Array) -> Array:
    return single(np.where(np.abs(x) < 1e-4, np.log1p(double(x)), np.log(double(1 + x))))


@plant.wrong("log")
def loses_accuracy_near_one(x: Array) -> Array:
    return single(np.log(double(x)) + np.where(np.abs(x - 1) < 2**-6, 2e-8, 0) * (x != 1))


@plant.wrong("sin")
def reduces_by_a_double_pi(x: Array) -> Array:
    return single(np.sin(np.fmod(double(x), 2 * math.pi)))


@plant.right("tanh")
def from_expm1(x: Array) -> Array:
    grown = np.expm1(2 * np.minimum(np.abs(double(x)), 20))
    return single(np.copysign(grown / (grown + 2), x))


@plant.wrong("tanh")
def saturates_at_seven(x: Array) -> Array:
    return np.where(np.abs(x) > 7, np.sign(x), from_expm1(x))


@plant.wrong("tanh")
def has_a_gap_between_two_branches(x: Array) -> Array:
    return np.where(np.abs(x) == 0.625, np.float32(0), from_expm1(x))


@plant.right("rsqrt")
def divides_by_the_root(x: Array) -> Array:
    return 1 / np.sqrt(x)


@plant.wrong("sqrt", "float64")
def stops_a_newton_step_early(x: Array) -> Array:
    fraction, exponent = np.frexp(np.sqrt(x))
    guess = np.ldexp(double(single(fraction)), exponent)
    return np.where((x > 0) & np.isfinite(x), (guess + x / guess) / 2, guess)


@plant.right("sigmoid")
def by_sign(x: Array) -> Array:
    small = np.exp(-np.abs(x))
    return np.where(x < 0, small, np.float32(1)) * (1 / (1 + small))


@plant.wrong("sigmoid")
def clamps_at_18(x: Array) -> Array:
    return by_sign(np.clip(x, -18, 18))


@plant.wrong("sigmoid", "float16")
def overflows_in_half(x: Array) -> Array:
    grown = np.exp(single(x)).astype(x.dtype)
    return np.where(np.isinf(grown) & np.isfinite(x), np.nan, by_sign(single(x))).astype(x.dtype)


@plant.right("softplus")
def linear_above_20(x: Array) -> Array:
    return np.where(x > 20, x, np.log1p(np.exp(x)))


@plant.wrong("softplus")
def linear_above_10(x: Array) -> Array:
    return np.where(x > 10, x, np.log1p(np.exp(x)))


@plant.wrong("logaddexp")
def subtracts_equal_infinities(x: Array, y: Array) -> Array:
    return single(np.maximum(x, y) + np.log1p(np.exp(-np.abs(double(x) - y))))


@plant.right("gelu")
def gelu_in_double(x: Array, *, approximate: str) -> Array:
    x = double(x)
    if approximate == "tanh":
        return single(x / (1 + np.exp(-math.sqrt(8 / math.pi) * (x + 0.044715 * x**3))))
    return single(x * _erfc(-x / math.sqrt(2)) / 2)


@plant.wrong("gelu")
def always_approximates(x: Array, *, approximate: str) -> Array:
    return gelu_in_double(x, approximate="tanh")


@plant.right("silu", *HALVES)
def silu_in_single(x: Array) -> Array:
    return (single(x) * by_sign(single(x))).astype(x.dtype)


@plant.wrong("leaky_relu")
def takes_the_greater(x: Array, *, negative_slope: float) -> Array:
    sloped = x * np.float32(negative_slope)
    return np.where(np.isfinite(x), np.maximum(x, sloped), np.where(x > 0, x, sloped))


@plant.wrong("relu")
def rectifies_in_place(x: Array) -> Array:
    return np.maximum(x, 0, out=x)


@plant.wrong("relu")
def misses_the_last_vector_at_100(x: Array) -> Array:
    out = np.maximum(x, 0)
    if x.shape[-1:] == (100,):
        out[..., 96:] = x[..., 96:]
    return out
