"""Resizing images, sampling grids, and patches of volumes."""

import itertools
import math
from functools import reduce
from typing import Any, Literal

import numpy as np

from ..harness.allowed import Allowed, finite_abs, rounded, summed
from ..harness.domains import chained, finite, headroom
from ..harness.draw import Draw
from ..harness.dtypes import FLOATS, NUMBERS, Array, accumulator_format, float_format
from ..harness.errors import require
from ..harness.op import Attr, Call, Op, call
from ..harness.program import Shape, TensorType
from .signatures import Ints
from .windows import Pair, Slide, Triple, draw_images, require_images, window_counts, windows

Mode = Literal["nearest", "nearest-exact", "bilinear"]


def _sources(extent: int, count: int, mode: Mode, align_corners: bool) -> tuple[Array, int]:
    """Each output's source coordinate, exactly: numerators and their denominator."""
    places = np.arange(count)
    if mode == "nearest":
        return places * extent, count
    if mode == "nearest-exact":
        return (2 * places + 1) * extent, 2 * count
    if align_corners:
        return places * (extent - 1), max(count - 1, 1)
    return np.clip((2 * places + 1) * extent - count, 0, 2 * count * (extent - 1)), 2 * count


def _nearest_candidates(extent: int, count: int, mode: Mode) -> list[Array]:
    """A coordinate that is a whole number may be computed just below it, unless the scale is a power of 2."""
    numerators, denominator = _sources(extent, count, mode, False)
    exact, lower = numerators // denominator, np.maximum(numerators - 1, 0) // denominator
    return [exact] if math.frexp(extent / count)[0] == 0.5 or (exact == lower).all() else [exact, lower]


def _nearest(x: Allowed, size: Pair, mode: Mode) -> Allowed:
    candidates = (_nearest_candidates(extent, count, mode) for extent, count in zip(x.shape[2:], size))
    picks = (x[:, :, rows[:, None], columns] for rows, columns in itertools.product(*candidates))
    return reduce(Allowed.union, picks)


def _interpolated(x: Allowed, axis: int, count: int, align_corners: bool) -> Allowed:
    """Linear interpolation along one axis.

    As a + (b - a) t, its roundings are relative to |a| + |b| whatever the weights, and infinity may become
    NaN. The coordinate takes four roundings in float32 or wider, and moves the result by that error times the
    slope: at a whole coordinate, the slope on either side.
    """
    form, extent = float_format(x.dtype), x.shape[axis]
    numerators, denominator = _sources(extent, count, "bilinear", align_corners)
    along = (-1, *(1,) * (x.ndim - 1 - axis))
    low, rest = np.divmod(numerators, denominator)
    share = (rest / form.wide(denominator)).reshape(along)
    places = (low, low + (rest > 0), np.maximum(low - (rest == 0), 0), np.minimum(low + 1, extent - 1))
    a, b, before, after = (x.value.take(place, axis) for place in places)
    value = a * (1 - share) + np.where(share > 0, b * share, 0)
    moved = 0 if x.radius is None else reduce(np.maximum, (x.radius.take(place, axis) for place in places))
    drift = 4 * accumulator_format(x.dtype).roundoff * (low + 2).reshape(along)
    slope = np.maximum(np.abs(before - a), np.abs(after - a)) + 2 * moved
    reach = finite_abs(a) + finite_abs(after) + 2 * moved
    flushed = np.minimum(reach, 4 * form.tiny)
    result = rounded(value, x.dtype, carried=moved + drift * slope + 4 * form.roundoff * reach + flushed)
    result.radius = np.where((np.isnan(a) | np.isnan(b)) & (moved < np.inf), 0, result.error)
    return result.unchecked(reach > form.max)


def _resize(x: Allowed, *, size: Pair, mode: Mode, align_corners: bool) -> Allowed:
    if mode != "bilinear":
        return _nearest(x, size, mode)
    return _interpolated(_interpolated(x, 3, size[1], align_corners), 2, size[0], align_corners)


def _draw_resize(d: Draw) -> Call:
    x = draw_images(d)
    size = tuple(d.choice((2 * n, d.integer(1, 2 * n + 1), max(n // 2, 1), n + 1, n, 1)) for n in x.shape[2:])
    if d.chance(0.2):
        size = (2 * x.shape[2], 2 * x.shape[3])
    mode = d.choice(("nearest", "bilinear", "nearest-exact", "bilinear"))
    return call(x, size=size, mode=mode, align_corners=mode == "bilinear" and d.chance())


def _infer_resize(x: TensorType, *, size: Pair, mode: Mode, align_corners: bool) -> TensorType:
    require_images(x)
    require(min(size) > 0, "size must be positive")
    require(mode == "bilinear" or not align_corners, "align_corners is only for the mode bilinear")
    return x.shaped((*x.shape[:2], *size))


resize = Op(
    name="resize",
    family="vision",
    summary="NCHW images resampled: nearest reads floor(i * in / out), and other modes use pixel centres",
    dtypes=FLOATS,
    operands="x",
    attrs={"size": Attr(Pair), "mode": Attr(Mode, "nearest"), "align_corners": Attr(bool, False)},
    draw=_draw_resize,
    infer=_infer_resize,
    reference=_resize,
    domains=lambda x, *, mode, **_: [headroom(x, 4)._replace(strict=True) if mode == "bilinear" else None],
    aliases=("interpolate",),
)


def _base_grid(extents: Shape, dtype: str, align_corners: bool) -> Allowed:
    """A row (x, y, 1) or (x, y, z, 1) for each point of a grid over [-1, 1].

    As -1 + i * step, scaled by (n - 1) / n, a coordinate takes roundings that add up to 6 u at most.
    """
    form = float_format(dtype)
    lines = [(2 * np.arange(n, dtype=form.wide) + 1 - n) / (n - align_corners) for n in extents]
    columns = [*reversed(np.meshgrid(*lines, indexing="ij")), np.ones(extents, form.wide)]
    points = np.stack(columns, axis=-1).reshape(-1, len(columns))
    radius = np.append(np.full(len(extents), 6 * form.roundoff), 0)
    return Allowed(dtype, points, np.broadcast_to(radius, points.shape))


def _require_grid(extents: Shape, align_corners: bool) -> None:
    require(len(extents) in (2, 3), "needs a grid of two or three axes")
    require(min(extents) > align_corners, "a grid needs a point on each axis, and two with align_corners")


def _draw_grid(d: Draw, axes: int) -> tuple[Shape, bool]:
    extents = (*(d.integer(1, 5) for _ in range(axes - 1)), d.extent(33))
    return extents, min(extents) > 1 and d.chance()


def _draw_affine_grid(d: Draw) -> Call:
    batch, axes = d.choice((1, 2, 3)), d.choice((2, 2, 3))
    if d.existing is not None:
        batch, axes, _ = d.first(3, 3, empty=False).shape
        axes = min(max(axes, 2), 3)
    extents, align_corners = _draw_grid(d, axes)
    theta = d.shaped(batch, axes, axes + 1)
    return call(theta, size=(batch, d.choice((1, 3)), *extents), align_corners=align_corners)


def _infer_affine_grid(theta: TensorType, *, size: Ints, align_corners: bool) -> TensorType:
    _require_grid(size[2:], align_corners)
    axes = len(size) - 2
    require(theta.shape == (size[0], axes, axes + 1), f"theta must be {[size[0], axes, axes + 1]}")
    return theta.shaped((size[0], *size[2:], axes))


def _affine_grid(theta: Allowed, *, size: Ints, align_corners: bool) -> Allowed:
    base, axes = _base_grid(size[2:], theta.dtype, align_corners), len(size) - 2
    points = summed(lambda t, p: p @ t.swapaxes(1, 2), theta, base, terms=axes + 1, roundings=axes)
    return points.reshape((size[0], *size[2:], axes))


affine_grid = Op(
    name="affine_grid",
    family="vision",
    summary="theta applied to each point (x, y[, z], 1) of a grid over [-1, 1]; size is (N, C, [D,] H, W)",
    dtypes=FLOATS,
    operands="theta",
    attrs={"size": Attr(Ints), "align_corners": Attr(bool, False)},
    draw=_draw_affine_grid,
    infer=_infer_affine_grid,
    reference=_affine_grid,
    domains=lambda theta, **_: [chained(finite, headroom(theta, 4))],
    aliases=("AffineGrid",),
)


def _draw_affine_grid_grad(d: Draw) -> Call:
    if d.existing is not None:
        shape = d.first(4, 5, empty=False).shape
        return call(d.shaped(*shape[:-1], len(shape) - 2), align_corners=min(shape[1:-1]) > 1 and d.chance())
    axes = d.choice((2, 2, 3))
    extents, align_corners = _draw_grid(d, axes)
    return call(d.tensor(d.choice((1, 2, 3)), *extents, axes), align_corners=align_corners)


def _infer_affine_grid_grad(grad: TensorType, *, align_corners: bool) -> TensorType:
    _require_grid(grad.shape[1:-1], align_corners)
    axes = grad.rank - 2
    require(grad.shape[-1] == axes, "needs a gradient of shape (N, H, W, 2) or (N, D, H, W, 3)")
    return grad.shaped((grad.shape[0], axes, axes + 1))


def _affine_grid_grad(grad: Allowed, *, align_corners: bool) -> Allowed:
    base = _base_grid(grad.shape[1:-1], grad.dtype, align_corners)
    points = grad.reshape((grad.shape[0], base.shape[0], grad.shape[-1]))
    return summed(lambda g, p: g.swapaxes(1, 2) @ p, points, base, terms=base.shape[0])


affine_grid_grad = Op(
    name="affine_grid_grad",
    family="vision",
    summary="the gradient of affine_grid's theta, from that of its grid",
    dtypes=FLOATS,
    operands="grad",
    attrs={"align_corners": Attr(bool, False)},
    draw=_draw_affine_grid_grad,
    infer=_infer_affine_grid_grad,
    reference=_affine_grid_grad,
    domains=lambda grad, **_: [chained(finite, headroom(grad, math.prod(grad.shape[1:-1])))],
    aliases=("AffineGridGrad",),
)


def _patch_slides(shape: Shape, *, kernel_size: Triple, stride: Triple, padding: str) -> list[Slide]:
    """Padding "same" gives ceil(extent / stride) windows, with the odd zero at the end."""
    slides = []
    for extent, kernel, step in zip(shape[2:], kernel_size, stride):
        zeros = max((extent - 1) // step * step + kernel - extent, 0) if padding == "same" else 0
        slides.append(Slide(kernel, step, before=zeros // 2, after=zeros - zeros // 2))
    return slides


def _draw_patches(d: Draw) -> Call:
    x = d.first(5, 5, empty=False, most=600)
    padding = d.choice(("valid", "same"))
    kernel = tuple(d.integer(1, 3 if padding == "same" else min(extent, 3)) for extent in x.shape[2:])
    return call(x, kernel_size=kernel, stride=tuple(d.choice((1, 2, 1, 3)) for _ in kernel), padding=padding)


def _infer_patches(x: TensorType, **window: Any) -> TensorType:
    require(x.rank == 5 and x.size, f"needs (N, C, D, H, W) with elements, but got {x}")
    require(min(*window["kernel_size"], *window["stride"]) > 0, "kernel_size and stride must be positive")
    counts = window_counts(x.shape, _patch_slides(x.shape, **window))
    return x.shaped((x.shape[0], x.shape[1] * math.prod(window["kernel_size"]), *counts))


def _patches(x: Allowed, **window: Any) -> Allowed:
    def gather(volumes: Array) -> Array:
        patches = np.moveaxis(windows(volumes, _patch_slides(x.shape, **window)), 1, 4)
        return patches.reshape(len(volumes), -1, *patches.shape[5:])

    return x.moved(gather)


extract_volume_patches = Op(
    name="extract_volume_patches",
    family="vision",
    summary="each window of NCDHW volumes as channels, in the order (depth, height, width, channel)",
    dtypes=NUMBERS,
    operands="x",
    attrs={
        "kernel_size": Attr(Triple),
        "stride": Attr(Triple, (1, 1, 1)),
        "padding": Attr(Literal["valid", "same"], "valid"),
    },
    draw=_draw_patches,
    infer=_infer_patches,
    reference=_patches,
    aliases=("ExtractVolumePatches",),
)
