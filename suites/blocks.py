"""Ops that trade blocks of the trailing, spatial axes against the batch or the channels."""

import math
from typing import Literal

import numpy as np

from ..harness.allowed import Allowed
from ..harness.draw import Draw
from ..harness.dtypes import Array
from ..harness.errors import require
from ..harness.op import Attr, Call, call
from ..harness.program import Shape, TensorType
from .movement import movement, moving, require_not_negative
from .padding import Widths, padded
from .reshaping import divisors
from .signatures import Ints


def _leading_rank(x: TensorType, block_shape: Ints, name: str, widths: Widths) -> int:
    """How many axes come before the spatial ones: the batch, and any that stay as they are."""
    require(0 < len(block_shape) < x.rank, f"block_shape needs from 1 to {x.rank - 1} entries for {x}")
    require(min(block_shape) > 0, f"block_shape must be positive, but got {list(block_shape)}")
    require(len(widths) == len(block_shape), f"{name} needs a pair for each entry of block_shape")
    require_not_negative(name, [width for pair in widths for width in pair])
    return x.rank - len(block_shape)


def _blocks_first(leading: int, spatial: int) -> list[int]:
    """From axes (leading..., count, block, count, block ...) to (blocks..., leading..., counts...)."""
    rank = leading + 2 * spatial
    return [*range(leading + 1, rank, 2), *range(leading), *range(leading, rank, 2)]


def _draw_batch_of_images(d: Draw) -> tuple[TensorType, int]:
    """The operand, often in NCHW layout, and the number of its spatial axes."""
    x = d.first(4, 4, most=2100) if d.existing is None and d.chance() else d.first(min_rank=2, most=2100)
    return x, d.integer(1, min(x.rank - 1, 3)) if d.chance(0.3) else max(x.rank - 2, 1)


def _draw_space_to_batch(d: Draw) -> Call:
    x, spatial = _draw_batch_of_images(d)
    block_shape = tuple(d.choice((2, 3, 2, 1)) for _ in range(spatial))
    paddings = []
    for extent, block in zip(x.shape[-spatial:], block_shape):
        total = -extent % block + block * d.chance(0.3)
        before = d.integer(0, total)
        paddings.append((before, total - before))
    return call(x, block_shape=block_shape, paddings=tuple(paddings))


def _infer_space_to_batch(x: TensorType, *, block_shape: Ints, paddings: Widths) -> TensorType:
    leading = _leading_rank(x, block_shape, "paddings", paddings)
    extents = [extent + sum(pair) for extent, pair in zip(x.shape[leading:], paddings)]
    whole = all(extent % block == 0 for extent, block in zip(extents, block_shape))
    require(whole, f"the padded extents {extents} are not multiples of block_shape {list(block_shape)}")
    counts = [extent // block for extent, block in zip(extents, block_shape)]
    return x.shaped((x.shape[0] * math.prod(block_shape), *x.shape[1:leading], *counts))


def _space_to_batch(x: Allowed, *, block_shape: Ints, paddings: Widths) -> Allowed:
    leading = x.ndim - len(block_shape)
    shape = _infer_space_to_batch(TensorType("", x.shape), block_shape=block_shape, paddings=paddings).shape
    pairs = [extent for pair in zip(shape[leading:], block_shape) for extent in pair]
    cut = padded(x, pad_width=((0, 0),) * leading + paddings).reshape((*x.shape[:leading], *pairs))
    return cut.moved(lambda part: part.transpose(_blocks_first(leading, len(block_shape)))).reshape(shape)


def _draw_batch_to_space(d: Draw) -> Call:
    x, spatial = _draw_batch_of_images(d)
    if d.existing is None:
        block_shape = [d.choice((2, 3, 2, 1) if x.size < 500 else (2, 1)) for _ in range(spatial)]
        x = x.shaped((x.shape[0] * math.prod(block_shape), *x.shape[1:]))
    else:
        block_shape = []
        for _ in range(spatial):
            block_shape.append(d.choice(divisors(x.shape[0] // math.prod(block_shape) or 2)[:3][::-1]))
    crops = []
    for extent, block in zip(x.shape[-spatial:], block_shape):
        total = d.integer(0, min(max(extent * block - 1, 0), 3))
        before = d.integer(0, total)
        crops.append((before, total - before))
    return call(x, block_shape=tuple(block_shape), crops=tuple(crops))


def _uncropped(shape: Shape, block_shape: Ints) -> Shape:
    leading = len(shape) - len(block_shape)
    extents = [count * block for count, block in zip(shape[leading:], block_shape)]
    return shape[0] // math.prod(block_shape), *shape[1:leading], *extents


def _infer_batch_to_space(x: TensorType, *, block_shape: Ints, crops: Widths) -> TensorType:
    leading = _leading_rank(x, block_shape, "crops", crops)
    blocks = math.prod(block_shape)
    require(x.shape[0] % blocks == 0, f"the batch of {x} is not a multiple of a block's {blocks} elements")
    shape = _uncropped(x.shape, block_shape)
    extents = [extent - sum(pair) for extent, pair in zip(shape[leading:], crops)]
    require(min(extents) >= 0, f"crops remove more than the extents {list(shape[leading:])}")
    return x.shaped((*shape[:leading], *extents))


def _batch_to_space(x: Array, *, block_shape: Ints, crops: Widths) -> Array:
    leading, shape = x.ndim - len(block_shape), _uncropped(x.shape, block_shape)
    order = np.argsort(_blocks_first(leading, len(block_shape)))
    whole = x.reshape(*block_shape, shape[0], *x.shape[1:]).transpose(order).reshape(shape)
    return whole[..., *(slice(before, n - after) for n, (before, after) in zip(shape[leading:], crops))]


def _draw_depth_to_space(d: Draw) -> Call:
    x = d.first(4, 4, most=2100)
    if d.existing is None:
        block = d.choice((2, 3, 2, 4, 2, 1) if x.size < 1000 else (2,))
        x = x.shaped((x.shape[0], x.shape[1] * block**2, *x.shape[2:]))
    else:
        block = next(block for block in (3, 2, 1) if x.shape[1] % block**2 == 0)
    return call(x, block_size=block, mode=d.choice(("DCR", "CRD")))


def _infer_depth_to_space(x: TensorType, *, block_size: int, mode: str) -> TensorType:
    require(x.rank == 4, f"needs the axes (batch, channels, height, width), but got {x}")
    require(block_size > 0, f"block_size must be positive, but got {block_size}")
    batch, channels, height, width = x.shape
    require(channels % block_size**2 == 0, f"{channels} channels are not a multiple of {block_size} squared")
    return x.shaped((batch, channels // block_size**2, height * block_size, width * block_size))


def _depth_to_space(x: Array, *, block_size: int, mode: str) -> Array:
    batch, channels, height, width = x.shape
    depth = channels // block_size**2
    if mode == "DCR":
        blocks = x.reshape(batch, block_size, block_size, depth, height, width).transpose(0, 3, 4, 1, 5, 2)
    else:
        blocks = x.reshape(batch, depth, block_size, block_size, height, width).transpose(0, 1, 4, 2, 5, 3)
    return blocks.reshape(batch, depth, height * block_size, width * block_size)


space_to_batch = movement(
    "space_to_batch",
    "the trailing axes padded with zeros and cut into blocks; the place in a block leads the batch axis",
    _draw_space_to_batch,
    _infer_space_to_batch,
    _space_to_batch,
    attrs={"block_shape": Attr(Ints), "paddings": Attr(Widths)},
    aliases=("SpaceToBatchND", "SpaceToBatch"),
)
batch_to_space = movement(
    "batch_to_space",
    "the inverse of space_to_batch, with `crops` removed from the trailing axes",
    _draw_batch_to_space,
    _infer_batch_to_space,
    moving(_batch_to_space),
    attrs={"block_shape": Attr(Ints), "crops": Attr(Widths)},
    aliases=("BatchToSpaceND", "BatchToSpaceNDV2", "BatchToSpace"),
)
depth_to_space = movement(
    "depth_to_space",
    "NCHW channels spread over square blocks; they count (row, column, depth) in DCR, depth first in CRD",
    _draw_depth_to_space,
    _infer_depth_to_space,
    moving(_depth_to_space),
    attrs={"block_size": Attr(int), "mode": Attr(Literal["DCR", "CRD"], "DCR")},
    aliases=("DepthToSpace",),
)
