"""Two-dimensional convolution, which as in every framework is cross-correlation, and its transpose."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..harness.allowed import Allowed, summed
from ..harness.domains import Domain, chained, finite
from ..harness.draw import Draw, ShapeClass
from ..harness.dtypes import FLOATS, Array
from ..harness.errors import require
from ..harness.op import Attr, Call, Op, call
from ..harness.program import Shape, TensorType
from .linalg import draw_columns, factor_domain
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
    "stride": Attr(Pair, (1, 1)),
    "padding": Attr(Padding, (0, 0, 0, 0)),
    "dilation": Attr(Pair, (1, 1)),
    "groups": Attr(int, 1),
}


def _filtered(
    apply: Callable[[Array, Array], Array], x: Allowed, w: Allowed, *bias: Allowed, terms: int
) -> Allowed:
    """The sum may be rounded before the bias is added."""

    def biased(images: Array, filters: Array, *shifts: Array) -> Array:
        return sum((shift[:, None, None] for shift in shifts), apply(images, filters))

    return summed(biased, x, w, *bias, terms=terms + len(bias), roundings=len(bias))


def _free_of_padding(
    result: Allowed, apply: Callable[[Array, Array], Array], x: Allowed, special: Array, per_filter: Array
) -> Allowed:
    """Where an infinite or NaN weight meets padding, a kernel may skip it or multiply it by zero."""
    if not special.any():
        return result
    met = apply(np.ones((1, *x.shape[1:])), special.astype(np.float64))
    return result.unchecked(met < per_filter.reshape(-1, 1, 1))


def _draw_groups(d: Draw, channels: int) -> int:
    divisors = [count for count in range(1, channels + 1) if channels % count == 0]
    return d.choice((1, 1, 1, channels, d.choice(divisors)))


def _draw_filters_per_group(d: Draw, x: TensorType, groups: int, products_each: int) -> int:
    return d.choice((1, 1, 2)) if groups == x.shape[1] > 1 else draw_columns(d, products_each)


def _require_bias(bias: TensorType | None, filters: int) -> None:
    require(bias is None or bias.shape == (filters,), f"bias must have the shape [{filters}]")


_DEPTHWISE_SLIDES = (Slide(3, 1, 1, 1, 1), Slide(3, 2, 1, 1, 1), Slide(5, 1, 1, 2, 2))
"""Those of mobile networks. They have kernels of their own, which chance would seldom reach."""


def _draw_conv2d(d: Draw) -> Call:
    x = draw_images(d)
    slides, groups = draw_slides(d, x.shape[2:]), _draw_groups(d, x.shape[1])
    if d.plan.shapes is ShapeClass.HIGH_RANK and d.plan.turn % 2 == 0:
        slides, groups = [d.plan.pick(_DEPTHWISE_SLIDES, every=2)] * 2, x.shape[1]
    attrs = attrs_of(slides)
    kernel = attrs.pop("kernel_size")
    products = math.prod((*x.shape[:2], *kernel, *window_counts(x.shape, slides)))
    filters = groups * _draw_filters_per_group(d, x, groups, products)
    w = d.tensor(filters, x.shape[1] // groups, *kernel)
    return call(x, w, *[d.tensor(filters)] * d.chance(0.6), **attrs, groups=groups)


def _infer_conv2d(
    x: TensorType, w: TensorType, bias: TensorType | None = None, *, groups: int, **window: Any
) -> TensorType:
    require_images(x)
    fits = w.rank == 4 and w.size and w.shape[1] * groups == x.shape[1] and w.shape[0] % groups == 0
    require(fits, f"w must be (out, in / groups, height, width), but got {w} for {x} in {groups} groups")
    _require_bias(bias, w.shape[0])
    return x.shaped((x.shape[0], w.shape[0], *window_counts(x.shape, slides_of(w.shape[2:], **window))))


def _conv2d(x: Allowed, w: Allowed, *bias: Allowed, groups: int, **window: Any) -> Allowed:
    slides, terms = slides_of(w.shape[2:], **window), math.prod(w.shape[1:])

    def correlate(images: Array, filters: Array) -> Array:
        patches = windows(images, slides)
        height, width = patches.shape[-2:]
        columns = patches.reshape(len(images), groups, terms, height * width)
        products = filters.reshape(groups, -1, terms) @ columns
        return products.reshape(len(images), len(filters), height, width)

    result, special = _filtered(correlate, x, w, *bias, terms=terms), ~np.isfinite(w.value)
    return _free_of_padding(result, correlate, x, special, special.sum((1, 2, 3)))


def _conv2d_domains(
    x: TensorType, w: TensorType, *_: TensorType, padding: Padding, **__: Any
) -> list[Domain]:
    """With padding the weights are finite, or the whole border would go unchecked."""
    factor = factor_domain(x, math.prod(w.shape[1:]) + 1)
    return [factor, chained(finite, factor) if any(padding) else factor, factor]


conv2d = Op(
    name="conv2d",
    family="nn",
    summary="cross-correlation of NCHW images with OIHW filters; padding is (top, left, bottom, right)",
    dtypes=(*FLOATS, "int32"),
    operands="x w bias?",
    attrs=_ATTRS,
    draw=_draw_conv2d,
    infer=_infer_conv2d,
    reference=_conv2d,
    domains=_conv2d_domains,
    aliases=("nn.conv2d",),
    role="product",
)


def _spread(extent: int, slide: Slide) -> int:
    """The extent of a transposed convolution before its padding is cut off."""
    return (extent - 1) * slide.stride + slide.span


def _transposed_extents(shape: Shape, slides: list[Slide], output_padding: Pair) -> list[int]:
    return [
        _spread(n, s) - s.before - s.after + more for n, s, more in zip(shape[2:], slides, output_padding)
    ]


def _draw_transposed(d: Draw) -> Call:
    x = draw_images(d)
    slides = [
        slide if slide.before + slide.after < _spread(extent, slide) else slide._replace(before=0, after=0)
        for slide, extent in zip(draw_slides(d, x.shape[2:]), x.shape[2:])
    ]
    attrs, groups = attrs_of(slides), _draw_groups(d, x.shape[1])
    kernel = attrs.pop("kernel_size")
    attrs["output_padding"] = tuple(d.integer(0, slide.stride - 1) for slide in slides)
    # Spreading costs more than multiplying does, so each output element counts as many products.
    outputs = x.shape[0] * groups * math.prod(map(_spread, x.shape[2:], slides))
    filters = _draw_filters_per_group(d, x, groups, max(x.size * math.prod(kernel), 25 * outputs))
    w = d.tensor(x.shape[1], filters, *kernel)
    return call(x, w, *[d.tensor(groups * filters)] * d.chance(0.6), **attrs, groups=groups)


def _infer_transposed(
    x: TensorType,
    w: TensorType,
    bias: TensorType | None = None,
    *,
    groups: int,
    output_padding: Pair,
    **window: Any,
) -> TensorType:
    require_images(x)
    fits = w.rank == 4 and w.size and w.shape[0] == x.shape[1] and groups > 0 and w.shape[0] % groups == 0
    require(fits, f"w must be (in, out / groups, height, width), but got {w} for {x} in {groups} groups")
    _require_bias(bias, w.shape[1] * groups)
    slides = slides_of(w.shape[2:], **window)
    within = all(0 <= more < slide.stride for more, slide in zip(output_padding, slides))
    require(within, "output_padding must be from 0 to below the stride")
    extents = _transposed_extents(x.shape, slides, output_padding)
    require(min(extents) > 0, "the padding leaves no output")
    return x.shaped((x.shape[0], w.shape[1] * groups, *extents))


def _transposed(
    x: Allowed, w: Allowed, *bias: Allowed, groups: int, output_padding: Pair, **window: Any
) -> Allowed:
    down, across = slides = slides_of(w.shape[2:], **window)
    height, width = _transposed_extents(x.shape, slides, output_padding)
    depth, channels = w.shape[0] // groups, w.shape[1] * groups

    def spread(images: Array, filters: Array) -> Array:
        count, _, rows, columns = images.shape
        pixels = images.reshape(count, groups, depth, rows * columns)
        products = filters.reshape(groups, depth, -1).swapaxes(1, 2) @ pixels
        products = products.reshape(count, channels, *w.shape[2:], rows, columns)
        padded = (down.before + height + down.after, across.before + width + across.after)
        out = np.zeros((count, channels, *padded), products.dtype)
        for i, j in np.ndindex(w.shape[2:]):
            reached = out[..., i * down.dilation :: down.stride, j * across.dilation :: across.stride]
            reached[..., :rows, :columns] += products[:, :, i, j]
        return out[..., down.before : down.before + height, across.before : across.before + width]

    result = _filtered(spread, x, w, *bias, terms=depth * math.prod(w.shape[2:]))
    special = ~np.isfinite(w.value)
    per_filter = special.reshape(groups, depth, w.shape[1], -1).sum((1, 3))
    return _free_of_padding(result, spread, x, special, per_filter)


def _transposed_domains(x: TensorType, w: TensorType, *_: TensorType, groups: int, **__: Any) -> list[Domain]:
    """Weights are finite, since nearly every output meets a zero that a kernel may insert between pixels."""
    factor = factor_domain(x, w.size // w.shape[1] // groups + 1)
    return [factor, chained(finite, factor), factor]


conv_transpose2d = Op(
    name="conv_transpose2d",
    family="nn",
    summary="the adjoint of conv2d, with IOHW filters; padding is cut off, and output_padding put on the end",
    dtypes=FLOATS,
    operands="x w bias?",
    attrs=_ATTRS | {"output_padding": Attr(Pair, (0, 0))},
    draw=_draw_transposed,
    infer=_infer_transposed,
    reference=_transposed,
    domains=_transposed_domains,
    role="product",
)
