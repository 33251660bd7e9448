"""Ops that read or build the diagonals of matrices in the last two axes.

An `offset` is one diagonal (positive above the main one) or a band `(low, high)`, both included. A band is
packed as a matrix with one diagonal per row, the highest first. `align` says to which side of its row a short
diagonal keeps: first for those above the main diagonal, then for those below.
"""

import math
from functools import lru_cache
from typing import Any, Literal, TypeAlias

import numpy as np

from ..harness.allowed import Allowed, joined
from ..harness.draw import Draw
from ..harness.dtypes import Array
from ..harness.errors import require
from ..harness.op import Attr, Call, call
from ..harness.program import Shape, TensorType
from .filling import Fill, draw_fill, filled, require_held
from .movement import LARGEST_DRAWN, movement, moving, require_not_negative

Offset: TypeAlias = int | tuple[int, int]

_ALIGNMENTS = ("RIGHT_LEFT", "LEFT_RIGHT", "LEFT_LEFT", "RIGHT_RIGHT")

BAND_ATTRS = {
    "offset": Attr(Offset, 0),
    "align": Attr(Literal[_ALIGNMENTS], "RIGHT_LEFT"),  # pyright: ignore[reportInvalidTypeForm]
}


def _limits(offset: Offset) -> tuple[int, int]:
    return (offset, offset) if isinstance(offset, int) else offset


def band_shape(rows: int, columns: int, offset: Offset) -> Shape:
    """The shape of one matrix's packed diagonals: (length,) for one, and (count, longest) for a band."""
    low, high = _limits(offset)
    longest = max(min(rows + min(high, 0), columns - max(low, 0)), 0)
    if isinstance(offset, int):
        require(abs(offset) < 2**31, f"offset {offset} is beyond int32")
        return (longest,)
    require(low < high, f"the band {list(offset)} must ascend; give one diagonal as a number")
    inside = longest and -rows < low and high < columns
    require(inside, f"the band {list(offset)} leaves a matrix of {rows} by {columns}")
    return high - low + 1, longest


@lru_cache(maxsize=4)
def band_positions(rows: int, columns: int, offset: Offset, align: str) -> Array:
    """For each place in `band_shape`, its position in the flattened matrix, or -1 where it is padding."""
    shape, (low, high) = band_shape(rows, columns, offset), _limits(offset)
    above, below = align.split("_")
    diagonals = np.arange(high, low - 1, -1)[:, None]
    row, column = np.maximum(-diagonals, 0), np.maximum(diagonals, 0)
    lengths = np.minimum(rows - row, columns - column)
    to_the_right = np.where(diagonals > 0, above == "RIGHT", below == "RIGHT")
    steps = np.arange(shape[-1]) - to_the_right * (shape[-1] - lengths)
    positions = (row + steps) * columns + column + steps
    return np.where((steps >= 0) & (steps < lengths), positions, -1).reshape(shape)


def draw_band(d: Draw, rows: int, columns: int) -> dict[str, Any]:
    """The `BAND_ATTRS` for matrices of this size."""
    if rows and columns and rows + columns > 2 and d.chance(0.35):
        low = d.integer(max(1 - rows, -5), min(columns - 2, 3))
        high = d.integer(low + 1, min(columns - 1, low + 6))
        return {"offset": (low, high), "align": d.choice(_ALIGNMENTS)}
    if d.chance(0.1):
        return {"offset": d.integer(-rows - 1, columns + 1)}
    return {"offset": d.integer(min(1 - rows, 0), max(columns - 1, 0)) if d.chance(0.7) else 0}


def _picked(x: Allowed, axes: int, positions: Array, padding_value: Fill) -> Allowed:
    """The elements at flat positions in the last `axes` axes, with the padding value for -1."""
    batch = x.shape[: x.ndim - axes]
    flat = x.reshape((*batch, math.prod(x.shape[len(batch) :])))
    padding = filled((*batch, 1), padding_value, x.dtype)
    return joined(lambda parts: np.concatenate(parts, -1)[..., positions], [flat, padding])


def _draw_diagonal(d: Draw) -> Call:
    x = d.first(min_rank=2)
    band = draw_band(d, *x.shape[-2:])
    return call(x, **band, padding_value=draw_fill(d) if "align" in band else 0)


def _infer_diagonal(x: TensorType, *, offset: Offset, align: str, padding_value: Fill) -> TensorType:
    require(x.rank >= 2, f"needs matrices, but got {x}")
    require_held("padding_value", padding_value, x.dtype)
    return x.shaped((*x.shape[:-2], *band_shape(x.shape[-2], x.shape[-1], offset)))


def _diagonal(x: Allowed, *, offset: Offset, align: str, padding_value: Fill) -> Allowed:
    return _picked(x, 2, band_positions(*x.shape[-2:], offset, align), padding_value)


def _matrix_size(shape: Shape, offset: Offset, num_rows: int | None, num_cols: int | None) -> tuple[int, int]:
    """The stated size, or that of the square matrix whose longest diagonal in the band fills a row."""
    if num_rows is not None and num_cols is not None:
        require_not_negative("num_rows and num_cols", [num_rows, num_cols])
        return num_rows, num_cols
    require(num_rows is None and num_cols is None, "needs both num_rows and num_cols, or neither")
    low, high = _limits(offset)
    side = shape[-1] + max(low, -high, 0)
    return side, side


def _draw_diag_embed(d: Draw) -> Call:
    x = d.first(1, 4, most=260)
    length = x.shape[-1]
    attrs: dict[str, Any] = {"offset": d.choice((0, 1, -1, 0, 2, -3))}
    if x.rank > 1 and 2 <= x.shape[-2] <= min(length, 7) and d.chance(0.6):
        low = d.integer(-x.shape[-2], 1)
        attrs = {"offset": (low, low + x.shape[-2] - 1), "align": d.choice(_ALIGNMENTS)}
    if d.chance(0.25):
        low, high = _limits(attrs["offset"])
        spare = d.permutation([0, d.integer(0, 3)])
        attrs |= {"num_rows": length - min(high, 0) + spare[0], "num_cols": length + max(low, 0) + spare[1]}
    return call(x, **attrs, padding_value=draw_fill(d) if d.chance(0.3) else 0)


def _infer_diag_embed(
    x: TensorType, *, offset: Offset, align: str, padding_value: Fill, **size: int | None
) -> TensorType:
    require(x.rank >= 1, "needs diagonals, but got a scalar")
    require_held("padding_value", padding_value, x.dtype)
    rows, columns = _matrix_size(x.shape, offset, **size)
    packed = band_shape(rows, columns, offset)
    fits = x.shape[-len(packed) :] == packed
    require(fits, f"{x} must end in {list(packed)} for offset {offset} of a matrix of {rows} by {columns}")
    return x.shaped((*x.shape[: -len(packed)], rows, columns))


def _diag_embed(
    x: Allowed, *, offset: Offset, align: str, padding_value: Fill, **size: int | None
) -> Allowed:
    rows, columns = _matrix_size(x.shape, offset, **size)
    positions = band_positions(rows, columns, offset, align)
    sources = np.full(rows * columns, -1)
    sources[positions[positions >= 0]] = np.flatnonzero(positions >= 0)
    return _picked(x, positions.ndim, sources.reshape(rows, columns), padding_value)


def _infer_diag(x: TensorType) -> TensorType:
    require(x.rank >= 1, "needs at least one axis")
    return x.shaped(x.shape * 2)


def _draw_diag_part(d: Draw) -> Call:
    if d.existing is not None:
        return call(d.shaped(*d.existing.shape[: max(d.existing.rank // 2, 1)] * 2 or (1, 1)))
    return call(d.tensor(*d.shape(1, 3, most=math.isqrt(LARGEST_DRAWN)) * 2))


def _infer_diag_part(x: TensorType) -> TensorType:
    half = x.shape[: x.rank // 2]
    require(half and x.shape == half * 2, f"needs a shape whose two halves are equal, but got {x}")
    return x.shaped(half)


def _diag_part(x: Allowed) -> Allowed:
    half = x.shape[: x.ndim // 2]
    return x.reshape((math.prod(half),) * 2).moved(np.diagonal).reshape(half)


diagonal = movement(
    "diagonal",
    "one diagonal of the last two axes, or a band of them padded with `padding_value`",
    _draw_diagonal,
    _infer_diagonal,
    _diagonal,
    family="indexing",
    attrs=BAND_ATTRS | {"padding_value": Attr(Fill, 0)},
    aliases=("MatrixDiagPartV3",),
)
diag_embed = movement(
    "diag_embed",
    "matrices with the given diagonal or band and `padding_value` elsewhere; square unless a size is given",
    _draw_diag_embed,
    _infer_diag_embed,
    _diag_embed,
    family="creation",
    attrs=BAND_ATTRS
    | {
        "padding_value": Attr(Fill, 0),
        "num_rows": Attr(int | None, None),
        "num_cols": Attr(int | None, None),
    },
    aliases=("MatrixDiagV3",),
)
diag = movement(
    "diag",
    "from shape S to S + S, with y[i, i] = x[i] for each multi-index i and zero elsewhere",
    lambda d: call(d.first(1, 3, most=math.isqrt(LARGEST_DRAWN))),
    _infer_diag,
    moving(lambda x: np.diagflat(x).reshape(x.shape * 2)),
    family="creation",
    aliases=("DiagD",),
)
diag_part = movement(
    "diag_part",
    "from shape S + S to S, with y[i] = x[i, i] for each multi-index i",
    _draw_diag_part,
    _infer_diag_part,
    _diag_part,
    family="indexing",
    aliases=("DiagPart", "DiagPartD"),
)
