"""Pooling over the height and width of NCHW images."""

import math
from typing import Any

import numpy as np

from ..harness.allowed import Allowed, summed, through
from ..harness.domains import Domain, headroom
from ..harness.draw import Draw
from ..harness.dtypes import FLOATS, Array, integer_range
from ..harness.errors import require
from ..harness.op import Attr, Call, Op, call
from ..harness.program import TensorType
from .windows import (
    Padding,
    Pair,
    Slide,
    attrs_of,
    draw_images,
    draw_slides,
    require_images,
    slides_of,
    window_counts,
    windows,
)

_ATTRS = {
    "kernel_size": Attr(Pair),
    "stride": Attr(Pair | None, None),
    "padding": Attr(Padding, (0, 0, 0, 0)),
    "ceil_mode": Attr(bool, False),
}
"""A stride of None is the kernel's size."""

_MEAN_ROUNDINGS = 4
"""The sum, then a count's reciprocal and the product with it; or a quotient for each of the two axes."""


def _slides(
    *, kernel_size: Pair, stride: Pair | None, padding: Padding, dilation: Pair = (1, 1), **_: bool
) -> list[Slide]:
    return slides_of(kernel_size, stride or kernel_size, padding, dilation)


def _draw_pool(d: Draw, *, dilated: bool) -> Call:
    x = draw_images(d)
    attrs = attrs_of(draw_slides(d, x.shape[2:], dilated=dilated, pooling=True))
    if not dilated:
        del attrs["dilation"]
    if d.chance(0.15):
        attrs["stride"] = None
    return call(x, **attrs, ceil_mode=d.chance(0.4))


def _draw_average(d: Draw) -> Call:
    operands, attrs = _draw_pool(d, dilated=False)
    return call(*operands, **attrs, count_include_pad=not d.chance())


def _infer_pool(x: TensorType, *, ceil_mode: bool, **window: Any) -> TensorType:
    require_images(x)
    slides = _slides(**window)
    for slide, extent in zip(slides, x.shape[2:]):
        require(slide.coverage(extent, ceil_mode).all(), "a window holds nothing but padding")
    return x.shaped((*x.shape[:2], *window_counts(x.shape, slides, ceil_mode)))


def _greatest(x: Allowed, *, ceil_mode: bool, **window: Any) -> Allowed:
    slides, lowest = _slides(**window), -np.inf if x.dtype in FLOATS else integer_range(x.dtype)[0]
    return through(lambda a: windows(a, slides, fill=lowest, ceil_mode=ceil_mode).max((2, 3)), x)


def _average(x: Allowed, *, ceil_mode: bool, count_include_pad: bool, **window: Any) -> Allowed:
    """What overhangs the padding under `ceil_mode` never counts."""
    slides, terms = _slides(**window), math.prod(window["kernel_size"])

    def counted(slide: Slide, extent: int) -> Array:
        if count_include_pad:
            return (slide.taps(extent, ceil_mode) < extent + slide.after).sum(1)
        return slide.coverage(extent, ceil_mode)

    counts = np.outer(*map(counted, slides, x.shape[2:]))

    def mean(a: Array) -> Array:
        return windows(a, slides, ceil_mode=ceil_mode).sum((2, 3)) / counts

    return summed(mean, x, terms=terms, roundings=_MEAN_ROUNDINGS, divisor=counts)


max_pool2d = Op(
    name="max_pool2d",
    family="nn",
    summary="the greatest in each window; NaN if any is, and padding never wins",
    dtypes=(*FLOATS, "int32", "int8", "uint8"),
    operands="x",
    attrs=_ATTRS | {"dilation": Attr(Pair, (1, 1))},
    draw=lambda d: _draw_pool(d, dilated=True),
    infer=_infer_pool,
    reference=_greatest,
    aliases=("nn.max_pool2d",),
    role="reduction",
)
avg_pool2d = Op(
    name="avg_pool2d",
    family="nn",
    summary="the mean of each window; ceil_mode adds no window that would start in the end padding",
    dtypes=FLOATS,
    operands="x",
    attrs=_ATTRS | {"count_include_pad": Attr(bool, True)},
    draw=_draw_average,
    infer=_infer_pool,
    reference=_average,
    domains=lambda x, *, kernel_size, **_: [headroom(x, math.prod(kernel_size))],
    aliases=("nn.avg_pool2d",),
    role="reduction",
)


def _cells(extent: int, count: int) -> Array:
    """The start and the end of each cell, a row per cell."""
    edges = np.arange(count + 1) * extent
    return np.stack([edges[:-1] // count, -(-edges[1:] // count)], axis=1)


def _draw_adaptive(d: Draw) -> Call:
    x = draw_images(d)
    size = tuple(d.choice((d.integer(1, min(n, 9)), max(n // 2, 1), 1, n + 2)) for n in x.shape[2:])
    return call(x, output_size=size if d.chance(0.8) else (1, 1))


def _infer_adaptive(x: TensorType, *, output_size: Pair) -> TensorType:
    require_images(x)
    require(min(output_size) > 0, "output_size must be positive")
    return x.shaped((*x.shape[:2], *output_size))


def _adaptive_average(x: Allowed, *, output_size: Pair) -> Allowed:
    rows, columns = map(_cells, x.shape[2:], output_size)
    counts = np.outer(np.diff(rows), np.diff(columns))

    def mean(a: Array) -> Array:
        # `reduceat` sums between each two indices, which must lie on the axis: every other sum is a cell's.
        padded = np.zeros((*a.shape[:2], a.shape[2] + 1, a.shape[3] + 1), a.dtype)
        padded[..., :-1, :-1] = a
        strips = np.add.reduceat(padded, columns.ravel(), axis=3)[..., ::2]
        return np.add.reduceat(strips, rows.ravel(), axis=2)[:, :, ::2] / counts

    return summed(mean, x, terms=counts, roundings=_MEAN_ROUNDINGS, divisor=counts)


def _adaptive_domains(x: TensorType, *, output_size: Pair) -> list[Domain]:
    return [headroom(x, math.prod(extent // count + 2 for extent, count in zip(x.shape[2:], output_size)))]


adaptive_avg_pool2d = Op(
    name="adaptive_avg_pool2d",
    family="nn",
    summary="the mean of each cell, where cell i runs from floor(i * in / out) to ceil((i + 1) * in / out)",
    dtypes=FLOATS,
    operands="x",
    attrs={"output_size": Attr(Pair)},
    draw=_draw_adaptive,
    infer=_infer_adaptive,
    reference=_adaptive_average,
    domains=_adaptive_domains,
    aliases=("nn.adaptive_avg_pool2d",),
)
