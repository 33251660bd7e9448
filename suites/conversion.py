"""Conversions between dtypes. A value that an integer dtype cannot hold has no defined cast."""

import numpy as np
from numpy.random import Generator

from ..harness.allowed import Allowed, distance, finite_abs, rounded, through, where_exact
from ..harness.domains import Domain, magnitude_up_to
from ..harness.dtypes import COMPLEX, FLOATS, INTEGERS, REALS, Array, float_format, integer_range
from ..harness.errors import require
from ..harness.op import Attr
from ..harness.program import TensorType
from .constructors import elementwise
from .signatures import DtypeName


def _nearest(value: Array, dtype: str) -> Array:
    """Round once, halves to even, to the dtype's precision. NumPy's own casts may round twice."""
    form = float_format(dtype)
    spacing = np.maximum(np.frexp(value)[1], 2 - form.max_exponent) - form.precision
    return np.ldexp(np.rint(np.ldexp(value, -spacing)), spacing)


def _to_float(x: Allowed, dtype: str) -> Allowed:
    """Correctly rounded, or for half precision by way of float32, as hardware converts.

    The set reaches from the rounded value to the unrounded and the float32 one, which a fused kernel may
    keep. At a tie that leaves out the odd neighbour.
    """
    form = float_format(dtype)
    value = x.value if x.dtype in FLOATS else x.value.astype(np.longdouble)
    if x.uncertain and x.dtype in FLOATS:
        on_the_way = finite_abs(value) * float_format("float32").roundoff * (form.precision < 24)
        return rounded(value.astype(form.wide), dtype, carried=(x.error + on_the_way).astype(form.wide))
    nearest = _nearest(value, dtype)
    radius = distance(nearest, value)
    if form.precision < 24:
        single = _nearest(value, "float32")
        radius = np.maximum.reduce(
            [radius, *(distance(nearest, y) for y in (single, _nearest(single, dtype)))]
        )
    # What overflows must stay finite in the wider type, or it would pass for an exact infinity.
    widest = np.finfo(form.wide).max
    nearest = np.where(np.isfinite(value), np.clip(nearest, -widest, widest), nearest)
    return where_exact(Allowed(dtype, np.asarray(nearest, form.wide), np.asarray(radius, form.wide)), x)


def to_integer(x: Allowed, dtype: str) -> Allowed:
    """Truncate, and leave unchecked what is out of range or may truncate to more than one number."""
    low, high = integer_range(dtype)
    if x.dtype in FLOATS:
        x = through(np.trunc, x)
        fits = (x.value >= low) & (x.value < x.value.dtype.type(float(high + 1)))
    else:
        least, most = integer_range(x.dtype)
        fits = (x.value >= max(low, least)) & (x.value <= min(high, most))
    return where_exact(Allowed.exact(np.where(fits, x.value, 0), dtype).unchecked(~fits), x)


def is_nonzero(x: Allowed) -> Allowed:
    result = Allowed.exact(x.value != 0)
    if x.radius is None or x.dtype not in FLOATS:
        return where_exact(result, x)
    return result.unchecked((x.radius > 0) & (np.abs(x.value) <= x.radius) | (x.radius == np.inf))


def _astype(x: Allowed, *, dtype: str) -> Allowed:
    if dtype == "bool":
        return is_nonzero(x)
    return _to_float(x, dtype) if dtype in FLOATS else to_integer(x, dtype)


def _castable(x: TensorType, *, dtype: str) -> list[Domain]:
    if dtype not in INTEGERS or x.dtype == "bool":
        return []
    low, high = integer_range(dtype)
    bounded = magnitude_up_to(high)

    def fit(stack: Array, rng: Generator) -> Array:
        folded = bounded.fit(stack, rng)
        if x.dtype in FLOATS:
            folded = np.nan_to_num(folded, nan=0.75, posinf=1.5, neginf=-1.5)
        return folded if low else np.where(folded <= -1, -(folded + 1), folded)

    return [Domain(fit, strict=False)]


def _infer_astype(x: TensorType, *, dtype: str) -> TensorType:
    require(dtype in REALS, f"cannot cast to {dtype}")
    return TensorType(dtype, x.shape)


astype = elementwise(
    "astype",
    "x in another dtype: to the nearest float, toward zero for integers, and x != 0 for bool",
    _astype,
    dtypes=REALS,
    attrs={"dtype": Attr(DtypeName)},
    draw_attrs=lambda d: {"dtype": d.choice(("float32", "int32", *REALS))},
    infer=_infer_astype,
    domains=_castable,
    aliases=("cast",),
    role="cast",
)

_PARTS = {"complex64": "float32", "complex128": "float64"}


def _infer_real(x: TensorType) -> TensorType:
    return TensorType(_PARTS.get(x.dtype, x.dtype), x.shape)


def _real(x: Allowed) -> Allowed:
    return where_exact(Allowed.exact(np.real(x.value)), x) if x.dtype in COMPLEX else x


real = elementwise(
    "real",
    "the real part; a real x itself",
    _real,
    dtypes=COMPLEX + FLOATS,
    infer=_infer_real,
    aliases=("RealInner",),
)
