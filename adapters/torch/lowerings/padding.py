from __future__ import annotations

import math

from ....harness.lowering import Lowerings, Site
from ..framework import F, torch

Ints = tuple[int, ...]
Widths = tuple[tuple[int, int], ...]

table = Lowerings()

table.lacks("pad_and_shift", reason="PyTorch has no such op: its users read the offsets back and slice")


def last_axis_first(widths: Widths) -> list[int]:
    return [width for pair in reversed(widths) for width in pair]


def _pads_with_a_double(site: Site) -> bool:
    """`F.pad` declares its value a float, which cannot stand for every 64-bit integer."""
    return float(site.attrs["constant_values"]) == site.attrs["constant_values"]


def reflect(x: torch.Tensor, pad_width: Widths) -> torch.Tensor:
    """The kernels pad the last one to three axes, behind a batch and a channel axis."""
    first = min((axis for axis, pair in enumerate(pad_width) if any(pair)), default=x.ndim - 1)
    if x.ndim - first > 3:
        raise NotImplementedError("PyTorch reflects only the last three axes")
    if 0 in x.shape[first:]:
        raise NotImplementedError("PyTorch reflects only where no axis but the batch is empty")
    widths = last_axis_first(pad_width[first:])
    if first in (1, 2) and x.numel():
        return F.pad(x, widths, mode="reflect")
    padded = F.pad(x.reshape(math.prod(x.shape[:first]), 1, *x.shape[first:]), widths, mode="reflect")
    return padded.reshape(*x.shape[:first], *padded.shape[2:])


@table.lowers("pad", when=lambda site: site.attrs["mode"] != "constant" or _pads_with_a_double(site))
def pad(x: torch.Tensor, *, pad_width: Widths, mode: str, constant_values: float) -> torch.Tensor:
    if mode == "symmetric":
        raise NotImplementedError("PyTorch has no symmetric padding")
    if mode == "reflect":
        return reflect(x, pad_width)
    return F.pad(x, last_axis_first(pad_width), value=constant_values)


@table.lowers("pad", "constant_pad_nd", when=lambda site: site.attrs["mode"] == "constant")
def constant_pad_nd(x: torch.Tensor, *, pad_width: Widths, mode: str, constant_values: float) -> torch.Tensor:
    return torch.constant_pad_nd(x, last_axis_first(pad_width), constant_values)


@table.lowers("space_to_batch", composed=True)
def space_to_batch(x: torch.Tensor, *, block_shape: Ints, paddings: Widths) -> torch.Tensor:
    leading = x.ndim - len(block_shape)
    x = F.pad(x, last_axis_first(paddings))
    for axis, block in enumerate(block_shape):
        place = leading + 2 * axis
        x = x.unflatten(place, (x.shape[place] // block, block)).movedim(place + 1, axis)
    return x.flatten(0, len(block_shape))


@table.lowers("batch_to_space", composed=True)
def batch_to_space(x: torch.Tensor, *, block_shape: Ints, crops: Widths) -> torch.Tensor:
    last = x.ndim
    x = x.unflatten(0, (*block_shape, x.shape[0] // math.prod(block_shape)))
    for before, after in crops:
        x = x.movedim(0, last).flatten(last - 1, last)
        x = x.narrow(last - 1, before, x.shape[last - 1] - before - after)
    return x


@table.lowers("depth_to_space", when=lambda site: site.attrs["mode"] == "CRD")
def pixel_shuffle(x: torch.Tensor, *, block_size: int, mode: str) -> torch.Tensor:
    return F.pixel_shuffle(x, block_size)


@table.lowers("depth_to_space", "reordered", composed=True, when=lambda site: site.attrs["mode"] == "DCR")
def reordered_pixel_shuffle(x: torch.Tensor, *, block_size: int, mode: str) -> torch.Tensor:
    depth_first = x.unflatten(1, (block_size**2, x.shape[1] // block_size**2)).transpose(1, 2).flatten(1, 2)
    return F.pixel_shuffle(depth_first, block_size)
