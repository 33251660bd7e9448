"""Ops that put a tensor inside a larger one."""

from typing import Literal, TypeAlias

import numpy as np
from numpy.random import Generator

from ..harness.allowed import Allowed, joined
from ..harness.domains import Domain
from ..harness.draw import Draw
from ..harness.dtypes import Array
from ..harness.errors import require
from ..harness.op import Attr, Call, call
from ..harness.program import DYNAMIC, Shape, TensorType
from ..harness.typecheck import check_size
from .filling import Fill, draw_fill, filled, require_held
from .movement import LARGEST_DRAWN, movement

Widths: TypeAlias = tuple[tuple[int, int], ...]
"""How many elements go before and after, for each axis."""


def _widest(kept: int, mode: str) -> int:
    """One reflection of what cropping keeps. Up to there, cropping first or last gives the same result."""
    return max(kept - (mode == "reflect"), 0)


def _draw_widths(d: Draw, extent: int, mode: str, crops: bool) -> tuple[int, int]:
    before = d.integer(0, min(extent // 2, 3)) if crops and d.chance() else 0
    after = d.integer(0, min((extent - before + 1) // 2, 3)) if crops and d.chance() else 0
    most = 3 if mode == "constant" else _widest(extent - before - after, mode)
    most = min(most, 17 if d.chance(0.2) else 3)
    return -before or d.integer(0, most), -after or d.integer(0, most)


def _draw_pad(d: Draw) -> Call:
    x = d.first(min_rank=1)
    if x.rank > 1 and x.shape[-1] == 1 and d.chance(0.4):  # a column that grows has kernels of its own
        return call(x, pad_width=(*[(0, 0)] * (x.rank - 1), (0, d.integer(1, 8))))
    mode = d.choice(("constant", "reflect", "constant", "symmetric"))
    crops, widths = d.chance(0.3), [(0, 0)] * x.rank
    # Many kernels serve only the trailing axes, where an image's height and width are.
    for axis in range(x.rank)[::-1][: d.choice((1, 2, x.rank, x.rank))]:
        if x.shaped(_padded_shape(x.shape, tuple(widths))).size < LARGEST_DRAWN // 2:
            widths[axis] = _draw_widths(d, x.shape[axis], mode, crops)
    value = draw_fill(d) if mode == "constant" and d.chance(0.6) else 0
    return call(x, pad_width=tuple(widths), mode=mode, constant_values=value)


def _padded_shape(shape: Shape, pad_width: Widths) -> Shape:
    return tuple(before + extent + after for extent, (before, after) in zip(shape, pad_width))


def _infer_pad(x: TensorType, *, pad_width: Widths, mode: str, constant_values: Fill) -> TensorType:
    require(x.rank and len(pad_width) == x.rank, f"pad_width needs a pair for each axis of {x}, at least one")
    require_held("constant_values", constant_values, x.dtype)
    for axis, (extent, (before, after)) in enumerate(zip(x.shape, pad_width)):
        kept = extent + min(before, 0) + min(after, 0)
        require(kept >= 0, f"pad_width crops more than the {extent} elements of axis {axis}")
        fits = mode == "constant" or max(before, after) <= _widest(kept, mode)
        require(fits, f"mode {mode} can add at most {_widest(kept, mode)} on each side of axis {axis}")
    return x.shaped(_padded_shape(x.shape, pad_width))


def _surrounded(x: Allowed, widths: Widths, constant: Fill) -> Allowed:
    inside = tuple(slice(before, before + extent) for extent, (before, _) in zip(x.shape, widths))

    def place(parts: list[Array]) -> Array:
        result = np.full(_padded_shape(x.shape, widths), parts[1])
        result[inside] = parts[0]
        return result

    return joined(place, [x, filled((), constant, x.dtype)])


def padded(x: Allowed, *, pad_width: Widths, mode: str = "constant", constant_values: Fill = 0) -> Allowed:
    kept = [slice(-min(before, 0), n + min(after, 0)) for n, (before, after) in zip(x.shape, pad_width)]
    widths = tuple((max(before, 0), max(after, 0)) for before, after in pad_width)
    if mode == "constant":
        return _surrounded(x[*kept], widths, constant_values)
    return x[*kept].moved(lambda part: np.pad(part, widths, "reflect" if mode == "reflect" else "symmetric"))


def _draw_pad_and_shift(d: Draw) -> Call:
    x, parts = d.first(1, 1), d.integer(1, 4)
    return call(x, d.tensor(parts + 1), shift_idx=d.integer(0, parts - 1))


def _infer_pad_and_shift(x: TensorType, offsets: TensorType, *, shift_idx: int) -> TensorType:
    require(x.rank == offsets.rank == 1, f"needs two vectors, but got {x} and {offsets}")
    require(offsets.dtype == x.dtype, f"offsets must be {x.dtype} like x, but is {offsets.dtype}")
    require(0 <= shift_idx < offsets.size - 1, f"{offsets.size} offsets have no part {shift_idx}")
    return x.shaped([DYNAMIC])


def _running_totals(x: TensorType, offsets: TensorType, **_: object) -> list[Domain | None]:
    def fit(stack: Array, rng: Generator) -> Array:
        longest = rng.choice([x.size, x.size // offsets.size], (len(stack), 1))
        lengths = rng.integers(0, longest, stack.shape, endpoint=True)
        return np.cumsum(lengths, axis=-1) - lengths

    return [None, Domain(fit)]


def _padded_and_shifted(x: Allowed, offsets: Allowed, *, shift_idx: int) -> Allowed:
    edges = offsets.value.tolist()
    require(edges[0] >= 0 and edges == sorted(edges), "offsets must ascend from 0 or more")
    check_size(TensorType(x.dtype, (edges[-1],)))
    start, stop = edges[shift_idx : shift_idx + 2]
    require(stop - start <= x.shape[0], f"part {shift_idx} has {stop - start} elements, more than x")
    return _surrounded(x[: stop - start], ((start, edges[-1] - stop),), -1)


pad = movement(
    "pad",
    "with `pad_width` elements before and after each axis, constant or mirrored once; a negative width crops",
    _draw_pad,
    _infer_pad,
    padded,
    attrs={
        "pad_width": Attr(Widths),
        "mode": Attr(Literal["constant", "reflect", "symmetric"], "constant"),
        "constant_values": Attr(Fill, 0),
    },
    aliases=("Pad", "PadD", "Padding", "MirrorPad"),
    role="layout",
)
pad_and_shift = movement(
    "pad_and_shift",
    "offsets[-1] elements of -1, with the head of x from offsets[shift_idx] to offsets[shift_idx + 1]",
    _draw_pad_and_shift,
    _infer_pad_and_shift,
    _padded_and_shifted,
    dtypes=("int32", "int64"),
    operands="x offsets",
    auxiliary=("offsets",),
    attrs={"shift_idx": Attr(int)},
    domains=_running_totals,
    aliases=("PadAndShift",),
)
