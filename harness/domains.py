"""Operand domains: how generated values are brought to where an op is defined."""

from collections.abc import Callable
from functools import reduce
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from .dtypes import FLOATS, INTEGERS, Array, dtype_name, float_format, integer_range
from .program import TensorType


class Domain(NamedTuple):
    fit: Callable[[Array, Generator], Array]
    """Maps a stack of input sets, with the sets on its leading axis, to values in the domain."""
    strict: bool = True
    """If false, values outside are valid and merely leave some elements unchecked. The dtype's extremes
    are then left as they are."""


def chained(*domains: Domain) -> Domain:
    """Each domain in turn. It is strict."""
    return Domain(lambda stack, rng: reduce(lambda fitted, domain: domain.fit(fitted, rng), domains, stack))


def sparing(domain: Domain, limit: float) -> Domain:
    """For a domain that only keeps results sharp: an input set with nothing beyond `limit` stays as it is."""

    def fit(stack: Array, rng: Generator) -> Array:
        within = np.all(np.abs(stack) <= limit, tuple(range(1, stack.ndim)), keepdims=True)
        return np.where(within, stack, np.array(domain.fit(stack, rng), stack.dtype))

    return domain._replace(fit=fit)


def magnitude_up_to(cap: float, *, strict: bool = False) -> Domain:
    """Finite values fold to below `cap`, keeping their sign and low digits. NaN and infinity stay.

    For integers, a cap under 1 is the share of elements that may be 1 or -1, the others being zero.
    """

    def fit(stack: Array, rng: Generator) -> Array:
        dtype = dtype_name(stack.dtype)
        if dtype in FLOATS:
            wide = stack.astype(np.float64)
            beyond = (np.abs(wide) > cap) & np.isfinite(wide)
            wide[beyond] = np.frexp(wide[beyond])[0] * cap
            return wide
        if dtype not in INTEGERS or cap >= integer_range(dtype)[1]:
            return stack
        if cap < 1:
            return np.sign(stack) * (rng.random(stack.shape) < cap / 2)
        return np.fmod(stack, int(cap) + 1)

    return Domain(fit, strict)


def headroom(x: TensorType, terms: int, factors: int = 1) -> Domain:
    """Small enough that a sum of `terms` products, each of `factors` such values, cannot overflow."""
    largest = float(float_format(x.dtype).max) / 2 if x.dtype in FLOATS else integer_range(x.dtype)[1]
    spare = 1 - 2.0**-30 if largest > 2**53 else 1  # float64 rounds a 64-bit limit up
    return magnitude_up_to((spare * largest / max(terms, 1)) ** (1 / factors))


def between(low: float, high: float) -> Domain:
    """From `low` to `high`, both included. Values outside, NaN among them, are drawn anew."""

    def fit(stack: Array, rng: Generator) -> Array:
        dtype = dtype_name(stack.dtype)
        if dtype in FLOATS:
            wide = stack.astype(np.float64)
            return np.where((wide >= low) & (wide <= high), wide, rng.uniform(low, high, stack.shape))
        least, most = integer_range(dtype)
        least, most = int(max(low, least)), int(min(high, most))
        fresh = rng.integers(least, most, stack.shape, stack.dtype, endpoint=True)
        return np.where((stack >= least) & (stack <= most), stack, fresh)

    return Domain(fit)


def indices(extent: int, *, negative: bool = False) -> Domain:
    """Positions spread over an axis of `extent` elements, counted from the end too if `negative`."""
    return Domain(lambda stack, rng: rng.integers(-extent if negative else 0, max(extent, 1), stack.shape))


finite = Domain(lambda stack, rng: np.where(np.isfinite(stack), stack, stack.dtype.type(1)))
