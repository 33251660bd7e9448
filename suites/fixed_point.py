"""MRT's fixed-point ops. A value of `precision` bits lies in [-M, M], with M = 2^(precision - 1) - 1."""

import math
from dataclasses import replace
from functools import partial
from typing import Any, Literal

import numpy as np
from numpy.random import Generator

from ..harness.allowed import Allowed, multiply, through, where_exact
from ..harness.domains import Domain, magnitude_up_to
from ..harness.draw import Draw
from ..harness.dtypes import FLOATS, SIGNED, Array, bits, integer_range
from ..harness.errors import require
from ..harness.op import Attr, Call, Op, call
from ..harness.program import TensorType
from .constructors import elementwise
from .piecewise import clipped

_quant = partial(elementwise, family="quant")

_WIDE_FLOATS = ("float32", "float64")
"""MRT simulates its integers in these."""


def _limit(precision: int) -> int:
    return 2 ** (precision - 1) - 1


def _width(dtype: str) -> int:
    return min(bits(dtype), 32)


def _draw_precision(d: Draw) -> int:
    return d.choice((8, 4, d.integer(2, _width(d.dtype))))


def _infer_pclip(x: TensorType, *, precision: int) -> TensorType:
    require(1 <= precision <= _width(x.dtype), f"precision must be from 1 to {_width(x.dtype)}")
    return x


def _pclip(x: Allowed, *, precision: int) -> Allowed:
    return clipped(x, min=-_limit(precision), max=_limit(precision))


pclip = _quant(
    "pclip",
    "clip(x, -M, M), with M = 2^(precision - 1) - 1",
    _pclip,
    dtypes=SIGNED + _WIDE_FLOATS,
    attrs={"precision": Attr(int)},
    draw_attrs=lambda d: {"precision": _draw_precision(d)},
    infer=_infer_pclip,
    aliases=("mrt.pclip",),
)


def _rs_pclip(x: Allowed, *, shift: int, precision: int, rounding: str) -> Allowed:
    if rounding == "floor" or shift == 0:
        shifted = Allowed.exact(x.value >> shift)
    else:
        halves = x.value >> (shift - 1)
        shifted = Allowed.exact((halves >> 1) + (halves & 1))
        # Kernels add 1 before the last shift, which overflows here.
        shifted = shifted.unchecked(halves == integer_range(x.dtype)[1])
    result = _pclip(replace(shifted, radius=None), precision=precision)
    return where_exact(result, shifted, x)


def _longest_shift(dtype: str, rounding: str) -> int:
    """Rounding half up shifts in two steps, so it can go by the whole width."""
    return min(32, bits(dtype) - (rounding == "floor"))


def _draw_rs_pclip(d: Draw) -> dict[str, Any]:
    rounding = d.choice(("half_up", "floor"))
    shift = d.choice((1, 2, d.integer(1, 7), d.integer(1, _longest_shift(d.dtype, rounding))))
    return {"shift": shift, "precision": _draw_precision(d), "rounding": rounding}


def _infer_rs_pclip(x: TensorType, *, shift: int, precision: int, rounding: str) -> TensorType:
    longest = _longest_shift(x.dtype, rounding)
    require(1 <= shift <= longest, f"shift must be from 1 to {longest}")
    return _infer_pclip(x, precision=precision)


rs_pclip = _quant(
    "rs_pclip",
    "x / 2^shift, rounded half up or down, then pclip",
    _rs_pclip,
    dtypes=SIGNED,
    attrs={
        "shift": Attr(int),
        "precision": Attr(int),
        "rounding": Attr(Literal["half_up", "floor"], "half_up"),
    },
    draw_attrs=_draw_rs_pclip,
    infer=_infer_rs_pclip,
    aliases=("mrt.rs_pclip",),
)


def _integer_steps(rescale: float, input_precision: int) -> tuple[int, int, int]:
    """The shift that leaves 16 bits of x, a multiplier of 15 bits, and the shift that follows it."""
    mantissa, exponent = math.frexp(rescale)
    mantissa, exponent = 2 * mantissa, exponent - 1
    doublings = next((k for k in range(14) if (mantissa * 2**k).is_integer()), 14)
    before = max(input_precision - 16, 0)
    return before, min(round(mantissa * 2**doublings), 32767), doublings - exponent - before


def _requant(
    x: Allowed, *, rescale: float, precision: int | None, rounding: str, input_precision: int
) -> Allowed:
    if x.dtype in FLOATS:
        return _requant_floats(x, rescale, precision, rounding)
    assert precision is not None
    before, multiplier, after = _integer_steps(rescale, input_precision)
    product = Allowed.exact((x.value >> before) * multiplier)
    result = _rs_pclip(product, shift=after, precision=precision, rounding=rounding)
    limit = _limit(input_precision)
    return where_exact(result.unchecked((x.value < -limit) | (x.value > limit)), x)


def _requant_floats(x: Allowed, rescale: float, precision: int | None, rounding: str) -> Allowed:
    factor = x.like(rescale)
    result = multiply(x, factor)
    if rounding == "trunc":
        # A product that needs no rounding cannot fall short of a whole number.
        exact = (result.narrowed() == result.value) & (x.error + factor.error == 0)
        result = through(np.trunc, replace(result, radius=np.where(exact, 0, result.error)))
    return result if precision is None else _pclip(result, precision=precision)


def _draw_requant(d: Draw) -> dict[str, Any]:
    mantissa = d.choice((1.0, 1.5, 1.25, 1 + d.integer(1, 2**20 - 1) / 2**20, 1.2, 2 - 2.0**-16))
    precision = _draw_precision(d)
    if d.dtype in FLOATS:
        return {
            "rescale": math.ldexp(mantissa, d.integer(-6, 6)),
            "precision": None if d.chance(0.25) else precision,
            "rounding": d.choice(("none", "trunc")),
        }
    input_precision = d.choice((16, 8, 32, d.integer(2, 32)))
    # A scale that about fills the output's range, as far as the last shift stays one to the right.
    exponent = min(
        precision - input_precision + d.integer(-2, 1), _integer_steps(mantissa, input_precision)[2]
    )
    return {
        "rescale": math.ldexp(mantissa, exponent),
        "precision": precision,
        "rounding": d.choice(("half_up", "floor")),
        "input_precision": input_precision,
    }


def _infer_requant(
    x: TensorType, *, rescale: float, precision: int | None, rounding: str, input_precision: int
) -> TensorType:
    require(0 < rescale < math.inf, "rescale must be positive")
    if x.dtype in FLOATS:
        require(rounding in ("none", "trunc"), 'floats need the rounding "none" or "trunc"')
    else:
        require(rounding in ("half_up", "floor"), 'integers need the rounding "half_up" or "floor"')
        require(precision is not None, "integers need a precision")
        require(1 <= input_precision <= 32, "input_precision must be from 1 to 32")
        shift = _integer_steps(rescale, input_precision)[2]
        require(0 <= shift < 32, f"this rescale needs a right shift by {shift}, which is not from 0 to 31")
    return x if precision is None else _infer_pclip(x, precision=precision)


def _of_input_precision(x: TensorType, *, input_precision: int, **_: object) -> list[Domain]:
    limit = _limit(input_precision)
    bounded = magnitude_up_to(limit)
    return (
        [] if x.dtype in FLOATS else [Domain(lambda stack, rng: np.maximum(bounded.fit(stack, rng), -limit))]
    )


requant = _quant(
    "requant",
    "x * rescale, then pclip; integers of input_precision bits go by a 15-bit multiplier and right shifts",
    _requant,
    dtypes=("int32", "int64", *_WIDE_FLOATS),
    attrs={
        "rescale": Attr(float),
        "precision": Attr(int | None, None),
        "rounding": Attr(Literal["none", "trunc", "half_up", "floor"], "none"),
        "input_precision": Attr(int, 16),
    },
    draw_attrs=_draw_requant,
    infer=_infer_requant,
    domains=_of_input_precision,
    aliases=("mrt.requant",),
)


def _lut(table: Allowed, indices: Allowed) -> Allowed:
    return table.moved(lambda part: np.asarray(np.take(part, indices.value, mode="clip")))


def _draw_lut(d: Draw) -> Call:
    table = d.first(1, 2, empty=False)
    return call(table, d.tensor(*d.shape(), dtype=d.choice(("int32", "int64"))))


def _infer_lut(table: TensorType, indices: TensorType) -> TensorType:
    require(indices.dtype in ("int32", "int64"), "indices must be int32 or int64")
    require(table.size > 0, "the table is empty")
    return table.shaped(indices.shape)


def _mostly_within(table: TensorType, indices: TensorType) -> list[Domain | None]:
    def fit(stack: Array, rng: Generator) -> Array:
        return np.where(rng.random(stack.shape) < 0.2, stack, rng.integers(-1, table.size + 1, stack.shape))

    return [None, Domain(fit)]


lut = Op(
    name="lut",
    family="quant",
    summary="the flattened table at the indices, which are clipped to its ends",
    dtypes=SIGNED + FLOATS,
    operands="table indices",
    auxiliary=("indices",),
    draw=_draw_lut,
    infer=_infer_lut,
    reference=_lut,
    domains=_mostly_within,
    aliases=("mrt.lut",),
)
