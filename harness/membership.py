"""Whether an element is in its allowed set, and how far outside it is."""

import numpy as np

from .allowed import Allowed, distance
from .dtypes import FLOATS, Array, dtype_name, float_format, numpy_dtype, ulp


def interval(allowed: Allowed) -> tuple[Array, Array]:
    """The least and greatest float allowed, with infinity at an end that reaches past the largest number."""
    form = float_format(allowed.dtype)
    # Rounding to nearest overflows from half a unit past the largest number, and a radius includes that half.
    beyond = form.max + ulp(form.max, allowed.dtype) / 2
    reach = np.where(allowed.error == np.inf, 0, allowed.error)
    low, high = allowed.value - reach, allowed.value + reach
    low = np.where(low > form.max, np.inf, np.where(low <= -beyond, -np.inf, low))
    high = np.where(high < -form.max, -np.inf, np.where(high >= beyond, np.inf, high))
    return low, high


def outside(allowed: Allowed, got: Array) -> Array:
    """A mask of the elements of `got` that are not allowed."""
    if allowed.dtype not in FLOATS:
        return np.asarray((distance(got, allowed.value) > 0) & (allowed.error == 0))
    wide = got.astype(allowed.value.dtype)
    low, high = interval(allowed)
    tiny = float_format(allowed.dtype).tiny
    free = allowed.error == np.inf
    within = (low <= wide) & (wide <= high)
    flushed = (wide == 0) & (low < tiny) & (high > -tiny)
    return np.asarray(~(within | flushed | free | (np.isnan(wide) & np.isnan(allowed.value))))


def grossness(allowed: Allowed, got: Array) -> Array:
    """Each element's error, in units of the most that is still `imprecise`."""
    if allowed.dtype not in FLOATS:
        return np.full(got.shape, np.inf)
    reach = np.maximum(2.0**-10 * np.maximum(1, np.abs(allowed.value)), 16 * allowed.error)
    if allowed.slack is not None:
        reach = np.maximum(reach, allowed.slack)
    gap = np.abs(got.astype(allowed.value.dtype) - allowed.value)
    grade = np.where(reach < np.inf, np.fmin(gap / reach, np.inf), np.inf).astype(np.float64)
    return np.maximum(grade, np.finfo(np.float64).tiny)


def max_ulp(allowed: Allowed, got: Array, where: Array) -> float:
    """The largest distance from the reference, but for elements that rightly flushed or overflowed."""
    gap = distance(np.atleast_1d(got).astype(allowed.value.dtype), np.atleast_1d(allowed.value))
    if dtype_name(got.dtype) in FLOATS:
        excused = (gap > allowed.error) & ~outside(allowed, got)
        gap = np.where(excused, 0, gap / ulp(allowed.value, allowed.dtype))
    return float(np.max(gap, where=np.atleast_1d(where), initial=0))


def representable_range(allowed: Allowed) -> tuple[Array, Array]:
    """The least and greatest allowed value of the float dtype itself. Unchecked elements span them all."""
    dtype, tiny = numpy_dtype(allowed.dtype), float_format(allowed.dtype).tiny
    low, high = interval(allowed)
    flushable = (low < tiny) & (high > -tiny)
    ends = []
    for end, toward, hull in ((low, np.inf, np.minimum), (high, -np.inf, np.maximum)):
        end = np.where(allowed.error == np.inf, -toward, np.where(flushable, hull(end, 0), end))
        nearest = end.astype(dtype)
        beyond = nearest.astype(end.dtype) < end if toward > 0 else nearest.astype(end.dtype) > end
        ends.append(np.where(beyond, np.nextafter(nearest, dtype.type(toward)), nearest))
    return ends[0], ends[1]
