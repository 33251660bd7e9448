"""Writes to a slice or to diagonals, which attributes alone pick."""

from typing import Any

import numpy as np

from ..harness.allowed import Allowed, joined
from ..harness.draw import Draw
from ..harness.dtypes import NUMBERS, REALS, Array
from ..harness.errors import require
from ..harness.op import Attr, Call, Op, call
from ..harness.program import TensorType
from .combining import replaced
from .diagonals import BAND_ATTRS, Offset, band_positions, band_shape, draw_band
from .filling import Fill, draw_fill, filled, require_held
from .movement import require_not_negative, spliced
from .signatures import Ints
from .slicing import SLICE_ATTRS, draw_slice, slice_key, sliced_shape


def _draw_fill_diagonal(d: Draw) -> Call:
    x = d.first(2, 5 if d.existing else 2)
    if x.rank > 2 or (d.existing is None and d.chance(0.2)):
        x = d.shaped(*(min(x.shape[0], 9),) * max(x.rank, 3))
    return call(x, val=draw_fill(d), wrap=d.chance())


def _infer_fill_diagonal(x: TensorType, *, val: Fill, wrap: bool) -> TensorType:
    require(x.rank == 2 or (x.rank > 2 and len(set(x.shape)) == 1), f"needs a matrix or a cube, but got {x}")
    require_held("val", val, x.dtype)
    return x


def _fill_diagonal(x: Allowed, *, val: Fill, wrap: bool) -> Allowed:
    diagonal = np.zeros(x.shape, bool)
    np.fill_diagonal(diagonal, True, wrap)
    return replaced(x, filled((), val, x.dtype), diagonal)


fill_diagonal = Op(
    name="fill_diagonal",
    family="scatter",
    summary="x with val on its main diagonal, which with wrap restarts after a gap in a tall matrix",
    dtypes=REALS,
    operands="x",
    attrs={"val": Attr(Fill), "wrap": Attr(bool, False)},
    draw=_draw_fill_diagonal,
    infer=_infer_fill_diagonal,
    reference=_fill_diagonal,
    aliases=("FillDiagonal",),
)


def _diagonals_of(x: TensorType, offset: Offset) -> TensorType:
    return x.shaped((*x.shape[:-2], *band_shape(x.shape[-2], x.shape[-1], offset)))


def _draw_diagonal_scatter(d: Draw) -> Call:
    x = d.first(min_rank=2)
    band = draw_band(d, *x.shape[-2:])
    return call(x, _diagonals_of(x, band["offset"]), **band)


def _infer_diagonal_scatter(x: TensorType, src: TensorType, *, offset: Offset, align: str) -> TensorType:
    require(x.rank >= 2, f"needs matrices, but got {x}")
    expected = _diagonals_of(x, offset)
    require(src == expected, f"src must be {expected}, but is {src}")
    return x


def _diagonal_scatter(x: Allowed, src: Allowed, *, offset: Offset, align: str) -> Allowed:
    positions = band_positions(*x.shape[-2:], offset, align)
    used = positions >= 0
    rows, columns = np.divmod(positions[used], max(x.shape[-1], 1))

    def write(parts: list[Array]) -> Array:
        result = np.array(parts[0], np.result_type(*parts))
        result[..., rows, columns] = parts[1][..., used]
        return result

    return joined(write, [x, src])


diagonal_scatter = Op(
    name="diagonal_scatter",
    family="scatter",
    summary="x with one diagonal of its last two axes, or a band of them, replaced by src",
    dtypes=REALS,
    operands="x src",
    attrs=BAND_ATTRS,
    draw=_draw_diagonal_scatter,
    infer=_infer_diagonal_scatter,
    reference=_diagonal_scatter,
    aliases=("MatrixSetDiagV3",),
)


def _draw_strided_slice_grad(d: Draw) -> Call:
    if d.existing is None:
        x = d.first(min_rank=1)
        attrs = draw_slice(d, x)
        return call(x.shaped(sliced_shape(x.shape, **attrs)), shape=x.shape, **attrs)
    dy = d.first(min_rank=1, most=4100)
    axis, start, step = d.axis(dy), d.integer(0, 2), d.integer(1, 2)
    stop = start + step * dy.shape[axis]
    shape = spliced(dy.shape, axis % dy.rank, stop + d.integer(0, 2))
    return call(dy, shape=shape, start=(start,), stop=(stop,), step=(step,), axes=(axis,))


def _infer_strided_slice_grad(dy: TensorType, *, shape: Ints, **attrs: Any) -> TensorType:
    require_not_negative("shape", shape)
    require(all(extent < 2**31 for extent in shape), "an extent of shape is beyond int32")
    expected = dy.shaped(sliced_shape(shape, **attrs))
    require(dy == expected, f"dy must be {expected}, but is {dy}")
    return dy.shaped(shape)


def _strided_slice_grad(dy: Allowed, *, shape: Ints, **attrs: Any) -> Allowed:
    def place(part: Array) -> Array:
        result = np.zeros(shape, part.dtype)
        result[slice_key(len(shape), **attrs)] = part
        return result

    return dy.moved(place)


strided_slice_grad = Op(
    name="strided_slice_grad",
    family="scatter",
    summary="the gradient of strided_slice: zeros of the given shape, with dy written at the slice",
    dtypes=NUMBERS,
    operands="dy",
    attrs={"shape": Attr(Ints), **SLICE_ATTRS},
    draw=_draw_strided_slice_grad,
    infer=_infer_strided_slice_grad,
    reference=_strided_slice_grad,
    aliases=("StridedSliceGrad", "SliceGrad"),
)
