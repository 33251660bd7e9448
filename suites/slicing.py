"""Slices, by Python's rules: negative bounds count from the end, and bounds past an end are clamped."""

from typing import Any

from ..harness.allowed import Allowed
from ..harness.draw import Draw
from ..harness.errors import require
from ..harness.op import Attr, Call, call
from ..harness.program import Shape, TensorType
from .movement import movement
from .signatures import Axes, Ints, axes_in

SLICE_ATTRS = {"start": Attr(Ints), "stop": Attr(Ints), "step": Attr(Ints), "axes": Attr(Ints)}
"""Each has one entry per sliced axis."""


def slice_key(rank: int, *, start: Ints, stop: Ints, step: Ints, axes: Ints) -> tuple[slice, ...]:
    """The NumPy index that the attributes spell, with a slice for every axis."""
    require(len(start) == len(stop) == len(step) == len(axes), "start, stop, step and axes differ in length")
    require(axes, "needs at least one axis to slice")
    require(0 not in step, "a step is 0")
    require(all(-(2**63) <= n < 2**63 for n in (*start, *stop, *step)), "a bound or step is beyond int64")
    slices = dict(zip(axes_in(axes, rank), map(slice, start, stop, step)))
    return tuple(slices.get(axis, slice(None)) for axis in range(rank))


def sliced_shape(shape: Shape, **attrs: Ints) -> Shape:
    return tuple(len(range(extent)[part]) for extent, part in zip(shape, slice_key(len(shape), **attrs)))


def draw_slice(d: Draw, x: TensorType) -> dict[str, Any]:
    """The `SLICE_ATTRS` for a slice of `x`, which has at least one axis."""
    axes = d.axes(x)
    steps = d.choice(((1,), (1, 2, 3, 7), (-1, 1, -2, 2, -3), (-1, 1, -2, 2, -3)))
    start, stop, step = zip(*(_draw_range(d, x.shape[axis], d.choice(steps)) for axis in axes))
    return {"start": start, "stop": stop, "step": step, "axes": axes}


def _draw_range(d: Draw, extent: int, step: int) -> tuple[int, int, int]:
    if extent == 0 or d.chance(0.1):
        return d.integer(-extent - 2, extent + 2), d.integer(-extent - 2, extent + 2), step
    low = d.integer(0, extent // 2) if d.chance(0.6) else 0
    high = d.integer(low + 1, extent) if d.chance(0.6) else extent
    start, stop = (low, high) if step > 0 else (high - 1, low - 1)
    if start == (0 if step > 0 else extent - 1) and d.chance(0.2):
        start -= step
    return _spelt_bound(d, start, extent), _spelt_bound(d, stop, extent), step


def _spelt_bound(d: Draw, position: int, extent: int) -> int:
    """A position outside the axis is often spelt as exporters spell an open end."""
    if position < 0:
        return d.choice((-extent - 1, -extent - 3, -(2**31), -(2**63) + 1))
    if position >= extent:
        return d.choice((extent, extent, extent + 2, 2**31 - 1, 2**63 - 1))
    return d.spelt(position, extent)


def _draw_strided_slice(d: Draw) -> Call:
    x = d.first(min_rank=1)
    return call(x, **draw_slice(d, x))


def _draw_slice_like(d: Draw) -> Call:
    x = d.first(min_rank=1)
    shape = [d.integer(min(extent, 1), extent) for extent in x.shape]
    if d.chance(0.4):
        return call(x, x.shaped(shape[: d.integer(1, x.rank)] if d.chance(0.3) else shape), axes=None)
    return call(x, x.shaped(shape), axes=d.axes(x))


def _infer_slice_like(x: TensorType, like: TensorType, *, axes: Axes) -> TensorType:
    require(axes != (), "axes is an empty list; leave it out to slice every axis of like")
    places = range(like.rank) if axes is None else axes_in(axes, x.rank)
    for place in places:
        require(place < min(x.rank, like.rank), f"{x} and {like} do not both have axis {place}")
        require(like.shape[place] <= x.shape[place], f"{like} is longer than {x} along axis {place}")
    return x.shaped([like.shape[place] if place in places else n for place, n in enumerate(x.shape)])


def _sliced_like(x: Allowed, like: Allowed, *, axes: Axes) -> Allowed:
    result = _infer_slice_like(TensorType(x.dtype, x.shape), TensorType(like.dtype, like.shape), axes=axes)
    return x[tuple(map(slice, result.shape))]


strided_slice = movement(
    "strided_slice",
    "x[start:stop:step] along each of `axes`, by Python's rules",
    _draw_strided_slice,
    lambda x, **attrs: x.shaped(sliced_shape(x.shape, **attrs)),
    lambda x, **attrs: x[slice_key(x.ndim, **attrs)],
    family="indexing",
    attrs=SLICE_ATTRS,
    aliases=("Slice", "SliceFusion"),
    role="layout",
)
slice_like = movement(
    "slice_like",
    "x cut to the extents of `like` along `axes` of x, or along every axis that `like` has",
    _draw_slice_like,
    _infer_slice_like,
    _sliced_like,
    family="indexing",
    operands="x like",
    attrs={"axes": Attr(Axes, None)},
)
