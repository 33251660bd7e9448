"""Convolution, pooling and resampling. One spatial axis is taken as an image of one row."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ....harness.errors import require
from .builder import Builder, Ints, Tensor, Translations

table = Translations()


def _image(x: Tensor) -> Tensor:
    require(x.rank in (3, 4), "canonical windows have one or two spatial axes")
    return x if x.rank == 4 else x.rearranged(lambda array: array[:, :, None])


def _like(b: Builder, image: Tensor, x: Tensor) -> Tensor:
    return image if x.rank == 4 else b.op("squeeze", image, axis=[2])


def _pair(values: Ints | None, default: int = 1) -> list[int]:
    return [default, default, *(values or ())][-2:]


def _padding(pads: Ints | None, auto_pad: str, totals: Ints) -> list[int]:
    """`totals` is what each axis needs for the output's size under SAME_UPPER and SAME_LOWER."""
    if auto_pad.startswith("SAME"):
        less, more = [total // 2 for total in totals], [total - total // 2 for total in totals]
        return less + more if auto_pad == "SAME_UPPER" else more + less
    pads = pads or ()
    return _pair(pads[: len(pads) // 2], 0) + _pair(pads[len(pads) // 2 :], 0)


def _window(
    x: Tensor, kernel: Ints, strides: Ints | None, dilations: Ints | None, pads: Ints | None, auto_pad: str
) -> dict[str, Any]:
    stride, dilation = _pair(strides), _pair(dilations)
    totals = [
        max((math.ceil(extent / step) - 1) * step + (size - 1) * gap + 1 - extent, 0)
        for extent, size, step, gap in zip(_pair(x.shape[2:]), _pair(kernel), stride, dilation)
    ]
    return {"stride": stride, "dilation": dilation, "padding": _padding(pads, auto_pad, totals)}


@table.of("Conv")
def conv(
    b: Builder,
    x: Tensor,
    w: Tensor,
    bias: Tensor | None = None,
    *,
    auto_pad: str,
    group: int,
    kernel_shape: Ints | None = None,
    dilations: Ints | None = None,
    pads: Ints | None = None,
    strides: Ints | None = None,
) -> Tensor:
    window = _window(x, w.shape[2:], strides, dilations, pads, auto_pad)
    return _like(b, b.op("conv2d", _image(x), _image(w), bias, groups=group, **window), x)


@table.of("ConvTranspose")
def conv_transpose(
    b: Builder,
    x: Tensor,
    w: Tensor,
    bias: Tensor | None = None,
    *,
    auto_pad: str,
    group: int,
    kernel_shape: Ints | None = None,
    dilations: Ints | None = None,
    output_padding: Ints | None = None,
    pads: Ints | None = None,
    strides: Ints | None = None,
) -> Tensor:
    stride, dilation, extra = _pair(strides), _pair(dilations), _pair(output_padding, 0)
    totals = [
        (size - 1) * gap + 1 + more - step
        for size, step, gap, more in zip(_pair(w.shape[2:]), stride, dilation, extra)
    ]
    window = {"stride": stride, "dilation": dilation, "padding": _padding(pads, auto_pad, totals)}
    image = b.op("conv_transpose2d", _image(x), _image(w), bias, groups=group, output_padding=extra, **window)
    return _like(b, image, x)


@table.of("MaxPool")
def max_pool(
    b: Builder,
    x: Tensor,
    *,
    auto_pad: str,
    ceil_mode: int,
    kernel_shape: Ints,
    dilations: Ints | None = None,
    pads: Ints | None = None,
    strides: Ints | None = None,
) -> Tensor:
    window = _window(x, kernel_shape, strides, dilations, pads, auto_pad)
    window |= {"kernel_size": _pair(kernel_shape), "ceil_mode": ceil_mode and auto_pad == "NOTSET"}
    return _like(b, b.op("max_pool2d", _image(x), **window), x)


@table.of("AveragePool")
def average_pool(
    b: Builder,
    x: Tensor,
    *,
    auto_pad: str,
    ceil_mode: int,
    count_include_pad: int,
    kernel_shape: Ints,
    dilations: Ints | None = None,
    pads: Ints | None = None,
    strides: Ints | None = None,
) -> Tensor:
    window = _window(x, kernel_shape, strides, dilations, pads, auto_pad)
    require(window.pop("dilation") == [1, 1], "avg_pool2d has no dilation")
    window |= {"kernel_size": _pair(kernel_shape), "ceil_mode": ceil_mode and auto_pad == "NOTSET"}
    return _like(b, b.op("avg_pool2d", _image(x), count_include_pad=count_include_pad, **window), x)


@table.of("GlobalAveragePool")
def global_average_pool(b: Builder, x: Tensor) -> Tensor:
    if x.rank == 4:
        return b.op("adaptive_avg_pool2d", x, output_size=[1, 1])
    return b.op("mean", x, axis=list(range(2, x.rank)), keepdims=True)


@table.of("GlobalMaxPool")
def global_max_pool(b: Builder, x: Tensor) -> Tensor:
    return b.op("max", x, axis=list(range(2, x.rank)), keepdims=True)


@table.of("Resize")
def resize(
    b: Builder,
    x: Tensor,
    roi: Tensor | None = None,
    scales: Tensor | None = None,
    sizes: Tensor | None = None,
    *,
    mode: str,
    coordinate_transformation_mode: str,
    nearest_mode: str,
    cubic_coeff_a: float,
    axes: Ints | None = None,
) -> Tensor:
    require(x.rank == 4, "resize takes images of two spatial axes")
    shape, along = np.array(x.shape, float), list(axes or range(4))
    if sizes and sizes.type.size:
        shape[along] = sizes.array
    elif scales:
        shape[along] *= scales.array
    require((shape % 1 == 0).all(), "resize takes a size, and these scales give no whole one")
    require(tuple(shape[:2]) == x.shape[:2], "resize keeps the batch and the channels")
    size = [int(extent) for extent in shape[2:]]
    sampling = _sampling(mode, coordinate_transformation_mode, nearest_mode, x.shape[2:], size)
    return b.op("resize", x, size=size, **sampling)


def _sampling(
    mode: str, coordinates: str, rounding: str, before: Ints, after: Sequence[int]
) -> dict[str, Any]:
    if coordinates == "half_pixel_symmetric" or (coordinates == "pytorch_half_pixel" and min(after) > 1):
        coordinates = "half_pixel"
    if rounding == "round_prefer_floor" and all(new % old == 0 for old, new in zip(before, after)):
        rounding = "round_prefer_ceil"  # under a whole factor, no pixel centre lies halfway
    known = {
        ("nearest", "asymmetric", "floor"): {"mode": "nearest"},
        ("nearest", "half_pixel", "round_prefer_ceil"): {"mode": "nearest-exact"},
        ("linear", "half_pixel"): {"mode": "bilinear"},
        ("linear", "align_corners"): {"mode": "bilinear", "align_corners": True},
    }
    key = (mode, coordinates, rounding) if mode == "nearest" else (mode, coordinates)
    require(key in known, f"resize has no sampling by {', '.join(key)}")
    return known[key]


@table.of("AffineGrid")
def affine_grid(b: Builder, theta: Tensor, size: Tensor, *, align_corners: int) -> Tensor:
    return b.op("affine_grid", theta, size=size.numbers(), align_corners=align_corners)
