"""Error rules for terms that meet in slots, in any order, as in a scatter or a segment reduction.

Each rule takes flat `terms`, the slot of each in `targets`, and the number of slots.
"""

import math
from typing import Any

import numpy as np
from numpy.random import Generator

from ..harness.allowed import DIVISION_ULPS, Allowed, rounded, summed
from ..harness.domains import Domain, headroom
from ..harness.dtypes import FLOATS, Array, float_format, integer_range
from ..harness.program import TensorType


def folded(function: np.ufunc, start: Any, terms: Array, targets: Array, slots: int) -> Array:
    result = np.full(slots, start, terms.dtype)
    function.at(result, targets, terms)
    return result


def row_targets(rows: Array, width: int) -> Array:
    """The flat positions of whole rows of `width` elements."""
    return (rows.reshape(-1, 1).astype(np.int64) * width + np.arange(width)).ravel()


def slot_sums(terms: Allowed, targets: Array, slots: int, *, roundings: int = 0) -> Allowed:
    counts = np.bincount(targets, minlength=slots)
    return summed(lambda a: folded(np.add, 0, a, targets, slots), terms, terms=counts, roundings=roundings)


def slot_products(
    terms: Allowed, targets: Array, slots: int, *, divisors: Any = False, accumulator: str | None = None
) -> Allowed:
    """The product in each slot, with the terms that `divisors` marks dividing it.

    Relative errors multiply, so n steps of at most e each leave (1 + e)^n - 1 in any order. That needs every
    partial product to be normal: all lie between that of the factors below 1 and that of those above.
    """
    dtype = terms.dtype
    if dtype not in FLOATS:
        reach = folded(np.multiply, 1, np.maximum(np.abs(terms.value.astype(np.float64)), 1), targets, slots)
        value = folded(np.multiply, 1, terms.value, targets, slots)
        several = np.bincount(targets, minlength=slots) > 1
        return Allowed(dtype, value).unchecked(several & (reach > integer_range(dtype)[1] * (1 - 2.0**-40)))
    form = float_format(dtype)
    factors = np.where(divisors, 1 / terms.value, terms.value)
    value = folded(np.multiply, 1, factors, targets, slots)
    ordinary = np.isfinite(factors) & (factors != 0)
    sizes = np.where(ordinary, np.abs(factors), 1)
    highest = folded(np.multiply, 1, np.maximum(sizes, 1), targets, slots)
    lowest = folded(np.multiply, 1, np.minimum(sizes, 1), targets, slots)
    # One unit in the last place is at most two roundoffs. A factor of 1 rounds nothing.
    roundoffs = np.bincount(targets, np.where(divisors, 2 * DIVISION_ULPS, 1) * (sizes != 1), slots)
    steps = np.maximum(roundoffs - 1, 0)
    growth = np.expm1(steps * float_format(accumulator or dtype).roundoff)
    size = np.where(np.isfinite(value), np.abs(value), 0)
    result = rounded(value, dtype, carried=size * growth)
    result.slack = size * np.minimum(steps * form.roundoff, 1)
    # Divisors may be multiplied together first, so the reciprocals of partial products count too.
    top = min(form.max, 1 / form.tiny) if np.any(divisors) else form.max
    normal = (highest * (1 + growth) <= top) & (lowest >= form.tiny * (1 + growth))
    return result.unchecked(~normal & (np.bincount(targets, minlength=slots) > 1))


def slot_extremes(function: np.ufunc, terms: Allowed, targets: Array, slots: int) -> Allowed:
    """The greatest or the least in each slot, NaN if any term is, and zero where there are none."""
    value = np.zeros(slots, terms.value.dtype)
    value[targets] = terms.value
    function.at(value, targets, terms.value)
    return Allowed(terms.dtype, value)


def replaced(base: Allowed, other: Allowed, where: Array) -> Allowed:
    """`other` where the mask is true, and `base` elsewhere."""
    exact = base.radius is None and other.radius is None
    radius = None if exact else np.where(where, other.error, base.error)
    slack = None if other.slack is None else np.where(where, other.slack, 0)
    return Allowed(base.dtype, np.where(where, other.value, base.value), radius, slack)


def likely_crowd(terms: int, slots: int) -> int:
    """A number of terms that few slots exceed when `terms` land in them at random."""
    mean = terms / max(slots, 1)
    return max(min(terms, math.ceil(mean + 3 * math.sqrt(mean)) + 1), 1)


def multipliable(x: TensorType, factors: int) -> Domain:
    """So near 1 in magnitude that no product of `factors` such values leaves the normal range."""
    if x.dtype not in FLOATS:
        plain = headroom(x, 1, factors)
        return Domain(lambda stack, rng: _mostly_nonzero(plain.fit(stack, rng), rng, factors), strict=False)
    limit = (float_format(x.dtype).max_exponent - 3) / factors

    def fit(stack: Array, rng: Generator) -> Array:
        wide = stack.astype(np.float64)
        exponent = np.log2(np.abs(wide))
        beyond = np.isfinite(exponent) & (np.abs(exponent) > limit)
        return np.where(beyond, np.copysign(np.exp2(np.fmod(exponent, limit)), wide), wide)

    return Domain(fit)


def _mostly_nonzero(stack: Array, rng: Generator, factors: int) -> Array:
    """With most zeros made 1, since a single one hides all other factors of its product."""
    return np.where((stack == 0) & (rng.random(stack.shape) > 0.5 / factors), 1, stack)
