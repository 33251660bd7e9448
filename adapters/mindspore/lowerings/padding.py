"""Ops that pad, and those that trade blocks of space for batch or depth."""

from typing import Any

from ....harness.lowering import Lowerings, Site
from ..framework import Ints, Tensor, cache_ops, ms, ops

Widths = tuple[Ints, ...]

table = Lowerings()


def _only_grows(site: Site) -> bool:
    return all(width >= 0 for pair in site.attrs["pad_width"] for width in pair)


def _adds_zeros(site: Site) -> bool:
    return site.attrs["mode"] == "constant" and site.attrs["constant_values"] == 0 and _only_grows(site)


def _extends_a_column(site: Site) -> bool:
    x, widths = site.operands[0], site.attrs["pad_width"]
    before_last = [width for pair in widths for width in pair][:-1]
    return _adds_zeros(site) and x.rank >= 2 and x.shape[-1] == 1 and not any(before_last)


@table.lowers("pad", "PadV3", when=lambda site: site.attrs["mode"] == "constant")
def pad_v3(x: Tensor, *, pad_width: Widths, constant_values: float, **_: Any) -> Tensor:
    last_first = ()
    for pair in pad_width:
        last_first = pair + last_first
    return ops.pad(x, last_first, value=ms.Tensor(constant_values, x.dtype))


@table.lowers("pad", "Pad", when=_adds_zeros)
def zero_pad(x: Tensor, *, pad_width: Widths, **_: Any) -> Tensor:
    return ops.Pad(pad_width)(x)


@table.lowers("pad", "Padding", when=_extends_a_column)
def pad_column(x: Tensor, *, pad_width: Widths, **_: Any) -> Tensor:
    return ops.Padding(1 + pad_width[-1][1])(x)


@table.lowers("pad", "MirrorPad", when=lambda site: site.attrs["mode"] != "constant" and _only_grows(site))
def mirror_pad(x: Tensor, *, pad_width: Widths, mode: str, **_: Any) -> Tensor:
    return ops.MirrorPad("REFLECT" if mode == "reflect" else "SYMMETRIC")(x, ms.Tensor(pad_width, ms.int64))


table.lacks("pad", reason="MirrorPad takes no negative width")


@table.lowers("pad_and_shift")
def pad_and_shift(x: Tensor, offsets: Tensor, *, shift_idx: int) -> Tensor:
    return cache_ops.PadAndShift()(x, ops.cast(offsets, x.dtype), shift_idx)


@table.lowers("space_to_batch")
def space_to_batch(x: Tensor, *, block_shape: Ints, paddings: Widths) -> Tensor:
    return ops.SpaceToBatchND(block_shape, paddings)(x)


@table.lowers("batch_to_space")
def batch_to_space(x: Tensor, *, block_shape: Ints, crops: Widths) -> Tensor:
    return ops.BatchToSpaceND(block_shape, crops)(x)


@table.lowers("depth_to_space", "DepthToSpace", when=lambda site: site.attrs["mode"] == "DCR")
def depth_to_space(x: Tensor, *, block_size: int, **_: Any) -> Tensor:
    if block_size < 2:
        raise NotImplementedError("DepthToSpace documents a block size of at least 2")
    return ops.DepthToSpace(block_size)(x)


@table.lowers("depth_to_space", "pixel_shuffle", when=lambda site: site.attrs["mode"] == "CRD")
def pixel_shuffle(x: Tensor, *, block_size: int, **_: Any) -> Tensor:
    return ops.pixel_shuffle(x, block_size)
