"""Ops that fill a tensor with a constant, and the rules for constants that other ops pad with."""

import math
from typing import TypeAlias

import numpy as np

from ..harness.allowed import Allowed, scalar
from ..harness.domains import Domain
from ..harness.draw import Draw
from ..harness.dtypes import FLOATS, REALS, float_format, integer_range
from ..harness.errors import require
from ..harness.op import Attr, Call, Op, call
from ..harness.program import Shape, TensorType
from .movement import LARGEST_DRAWN, require_not_negative
from .signatures import DtypeName, Ints

Fill: TypeAlias = bool | int | float


def draw_fill(d: Draw) -> Fill:
    """A constant of the dtype under test, among them those that a narrower attribute would lose."""
    if d.dtype == "bool":
        return d.chance()
    if d.dtype in FLOATS:
        return d.choice((0.0, 1.0, -2.5, 0.1, 1000.0, -1 / 3, float(float_format(d.dtype).max), -math.inf))
    low, high = integer_range(d.dtype)
    return d.choice([n for n in (0, 1, -3, 100, 2**24 + 1, 2**53 + 1, high, low) if low <= n <= high])


def require_held(name: str, number: Fill, dtype: str) -> None:
    """Reject an attribute that the dtype cannot hold, other than by rounding a float."""
    if dtype in FLOATS:
        held = not float(float_format(dtype).max) < abs(number) < math.inf
    else:
        low, high = integer_range(dtype)
        held = low <= number <= high and number == int(number)
    require(held, f"{name} is {number}, which {dtype} cannot hold")


def filled(shape: Shape, fill_value: Fill, dtype: str) -> Allowed:
    constant = scalar(float(fill_value) if dtype in FLOATS else int(fill_value), dtype)
    return constant.moved(lambda part: np.full(shape, part))


def _infer_full(*, shape: Ints, fill_value: Fill, dtype: str) -> TensorType:
    require_not_negative("shape", shape)
    require_held("fill_value", fill_value, dtype)
    return TensorType(dtype, shape)


def _draw_sequence_mask(d: Draw) -> Call:
    lengths = d.first(max_rank=4)
    return call(lengths, maxlen=d.extent(max(LARGEST_DRAWN // max(lengths.size, 1), 1), empty=True))


def _infer_sequence_mask(lengths: TensorType, *, maxlen: int) -> TensorType:
    require_not_negative("maxlen", [maxlen])
    return TensorType("bool", (*lengths.shape, maxlen))


def _sequence_mask(lengths: Allowed, *, maxlen: int) -> Allowed:
    return Allowed.exact(np.arange(maxlen) < np.expand_dims(lengths.value, -1))


def _lengths_around(lengths: TensorType, *, maxlen: int) -> list[Domain]:
    return [Domain(lambda stack, rng: rng.integers(0, maxlen + 2, stack.shape), strict=False)]


full = Op(
    name="full",
    family="creation",
    summary="a tensor of `shape` with `fill_value` everywhere",
    dtypes=REALS,
    operands="",
    attrs={"shape": Attr(Ints), "fill_value": Attr(Fill), "dtype": Attr(DtypeName, "float32")},
    draw=lambda d: call(shape=d.shape(), fill_value=draw_fill(d), dtype=d.dtype),
    infer=_infer_full,
    reference=filled,
    aliases=("Fill", "FillV2", "ConstantOfShape", "scalar_to_array"),
)
full_like = Op(
    name="full_like",
    family="creation",
    summary="a tensor of the operand's shape and dtype with `fill_value` everywhere",
    dtypes=REALS,
    operands="x",
    attrs={"fill_value": Attr(Fill)},
    draw=lambda d: call(d.first(), fill_value=d.choice((0, 1)) if d.chance(0.3) else draw_fill(d)),
    infer=lambda x, *, fill_value: _infer_full(shape=x.shape, fill_value=fill_value, dtype=x.dtype),
    reference=lambda x, *, fill_value: filled(x.shape, fill_value, x.dtype),
    aliases=("Fills", "zeros_like", "ones_like"),
)
sequence_mask = Op(
    name="sequence_mask",
    family="creation",
    summary="y[..., j] = j < lengths[...], for j below `maxlen`",
    dtypes=("int32", "int64"),
    operands="lengths",
    attrs={"maxlen": Attr(int)},
    draw=_draw_sequence_mask,
    infer=_infer_sequence_mask,
    reference=_sequence_mask,
    domains=_lengths_around,
    propagates=False,
    aliases=("SequenceMask",),
)
