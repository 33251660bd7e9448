"""Sliding windows over the trailing axes of a tensor, for convolution, pooling and patches."""

from typing import Annotated, Any, NamedTuple, TypeAlias

import numpy as np
from numpy.lib.stride_tricks import as_strided
from pydantic import BeforeValidator

from ..harness.draw import Draw, ShapeClass
from ..harness.dtypes import Array
from ..harness.errors import require
from ..harness.program import Shape, TensorType
from .signatures import Ints


def _repeated_to(length: int) -> BeforeValidator:
    """Case files may use PyTorch's short forms: one number for all axes, one pad for both ends of each."""

    def spell_out(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return tuple(value) * (2 if len(value) == 2 and length == 4 else 1)
        return (value,) * length if isinstance(value, int) else value

    return BeforeValidator(spell_out)


Pair: TypeAlias = Annotated[tuple[int, int], _repeated_to(2)]
Triple: TypeAlias = Annotated[tuple[int, int, int], _repeated_to(3)]
Padding: TypeAlias = Annotated[tuple[int, int, int, int], _repeated_to(4)]
"""(top, left, bottom, right)."""


class Slide(NamedTuple):
    """How a window moves along one axis."""

    kernel: int
    stride: int = 1
    dilation: int = 1
    before: int = 0
    after: int = 0

    @property
    def span(self) -> int:
        return (self.kernel - 1) * self.dilation + 1

    def count(self, extent: int, ceil_mode: bool = False) -> int:
        """With `ceil_mode` the last window may overhang, if it starts before the padding at the end."""
        room = extent + self.before + self.after - self.span
        require(room >= 0, f"a window of {self.span} does not fit an axis of {extent} and its padding")
        whole = room // self.stride + 1
        return whole + bool(ceil_mode and room % self.stride and whole * self.stride < extent + self.before)

    def taps(self, extent: int, ceil_mode: bool = False) -> Array:
        """The positions that each window reads, a row per window. The axis itself starts at 0."""
        starts = np.arange(self.count(extent, ceil_mode)) * self.stride - self.before
        return starts[:, None] + np.arange(self.kernel) * self.dilation

    def coverage(self, extent: int, ceil_mode: bool = False) -> Array:
        """How many of each window's taps fall on the axis itself."""
        taps = self.taps(extent, ceil_mode)
        return ((taps >= 0) & (taps < extent)).sum(1)


def slides_of(kernel: Ints, stride: Ints, padding: Ints, dilation: Ints = (1, 1)) -> list[Slide]:
    require(len(kernel) == len(stride) == len(dilation) == 2, "needs a size, stride and dilation per axis")
    require(min(*kernel, *stride, *dilation) > 0, "window sizes, strides and dilations must be positive")
    require(len(padding) == 4 and min(padding) >= 0, "padding is (top, left, bottom, right), none negative")
    return list(map(Slide, kernel, stride, dilation, padding[:2], padding[2:]))


def attrs_of(slides: list[Slide]) -> dict[str, Any]:
    kernel, stride, dilation, before, after = zip(*slides)
    return {"kernel_size": kernel, "stride": stride, "padding": before + after, "dilation": dilation}


def window_counts(shape: Shape, slides: list[Slide], ceil_mode: bool = False) -> Shape:
    return tuple(slide.count(extent, ceil_mode) for slide, extent in zip(slides, shape[2:]))


def windows(x: Array, slides: list[Slide], *, fill: Any = 0, ceil_mode: bool = False) -> Array:
    """A view of (N, C, *space) as (N, C, *kernel, *positions), with `fill` wherever a window leaves `x`."""
    counts = window_counts(x.shape, slides, ceil_mode)
    inside = [slice(slide.before, slide.before + extent) for slide, extent in zip(slides, x.shape[2:])]
    reach = [max(part.stop, (n - 1) * s.stride + s.span) for part, n, s in zip(inside, counts, slides)]
    padded = np.full((*x.shape[:2], *reach), fill, x.dtype)
    padded[:, :, *inside] = x
    within = [step * slide.dilation for step, slide in zip(padded.strides[2:], slides)]
    between = [step * slide.stride for step, slide in zip(padded.strides[2:], slides)]
    shape = (*x.shape[:2], *(slide.kernel for slide in slides), *counts)
    return as_strided(padded, shape, (*padded.strides[:2], *within, *between), writeable=False)


def require_images(x: TensorType) -> None:
    require(x.rank == 4 and all(x.shape[1:]), f"needs (N, C, H, W) where only N may be 0, but got {x}")


_USUAL_SLIDES = (*[Slide(3, 1, 1, 1, 1)] * 2, Slide(3, 1), Slide(3, 2, 1, 1, 1), Slide(1, 1), Slide(2, 2))
"""The windows of most models, for which frameworks have kernels of their own."""


def draw_images(d: Draw) -> TensorType:
    """An (N, C, H, W) operand with room for windows. Vector widths go to W, and tile widths to C."""
    kind = d.plan.shapes
    if d.existing is not None or kind is ShapeClass.UNIT:
        return d.first(4, 4, empty=False)
    batch = 0 if kind is ShapeClass.EMPTY else d.choice((1, 2, 1, 3))
    if kind is ShapeClass.LONG:
        return d.tensor(1, d.choice((1, 2)), *d.permutation((d.choice((1, 2)), d.choice((515, 1025)))))
    if kind is ShapeClass.BLOCK and d.chance():
        return d.tensor(1, d.choice((1, 2)), d.extent(35), d.extent(40))
    if kind in (ShapeClass.TILE, ShapeClass.BLOCK) or (kind is ShapeClass.ANY_LENGTH and d.plan.width < 65):
        return d.tensor(1, min(d.plan.width, 65), d.integer(3, 5), d.integer(3, 6))
    if kind is ShapeClass.VECTOR:
        return d.tensor(1, d.choice((1, 2, 3, 4, 8)), d.integer(3, 5), min(d.plan.width, 65))
    return d.tensor(batch, d.choice((2, 3, 1, 4, 6, 8)), d.integer(2, 8), d.integer(2, 9))


def draw_slides(d: Draw, extents: Shape, *, dilated: bool = True, pooling: bool = False) -> list[Slide]:
    """Windows that fit. Half are square, and most padding is even, as the fastest kernels want them."""
    uneven = d.chance(0.25)

    def any_slide() -> Slide:
        kernel = d.choice((3, 1, 2, 3, 3, 2, 5, 4, 7))
        dilation = d.choice((1, 1, 1, 2, 2, 3)) if dilated and d.chance(0.6) else 1
        most = kernel - 1 if pooling and uneven else kernel // 2 if pooling else kernel
        before = d.choice((0, kernel // 2, d.integer(0, most)))
        after = d.integer(0, most) if uneven else before
        return Slide(kernel, d.choice((1, 2, 1, 2, 3)), dilation, before, after)

    def fitted(slide: Slide, extent: int) -> Slide:
        room = extent + slide.before + slide.after
        if slide.span > room or (pooling and slide.dilation > extent):
            slide = slide._replace(dilation=1)
        return slide if slide.span <= room else Slide(extent, slide.stride)

    shared = any_slide() if d.chance() else None
    if d.chance(0.25):
        shared = d.choice(_USUAL_SLIDES)
    return [fitted(shared or any_slide(), extent) for extent in extents]
