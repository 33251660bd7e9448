from __future__ import annotations

import math

from ....harness.lowering import Lowerings, Site
from ..framework import torch

Ints = tuple[int, ...]

table = Lowerings()

table.directly("torch", masked_select="masked_select")
table.lacks("reverse_sequence", reason="PyTorch has no such op: torch.flip reverses whole axes only")


@table.lowers("strided_slice", when=lambda site: min(site.attrs["step"]) > 0)
def strided_slice(x: torch.Tensor, *, start: Ints, stop: Ints, step: Ints, axes: Ints) -> torch.Tensor:
    key = [slice(None)] * x.ndim
    for axis, first, last, stride in zip(axes, start, stop, step):
        key[axis] = slice(first, last, stride)
    return x[tuple(key)]


@table.lowers("strided_slice", "flip", composed=True, when=lambda site: min(site.attrs["step"]) < 0)
def flipped_slice(x: torch.Tensor, *, start: Ints, stop: Ints, step: Ints, axes: Ints) -> torch.Tensor:
    """PyTorch has no negative steps. Position p of an axis is position -1 - p of the flipped axis."""
    flipped = torch.flip(x, [axis for axis, stride in zip(axes, step) if stride < 0])
    start = tuple(first if stride > 0 else -1 - first for first, stride in zip(start, step))
    stop = tuple(last if stride > 0 else -1 - last for last, stride in zip(stop, step))
    return strided_slice(flipped, start=start, stop=stop, step=tuple(map(abs, step)), axes=axes)


@table.lowers("slice_like", composed=True)
def slice_like(x: torch.Tensor, like: torch.Tensor, *, axes: Ints | None) -> torch.Tensor:
    for axis in axes or range(like.ndim):
        x = torch.narrow(x, axis, 0, like.shape[axis % x.ndim])
    return x


def from_the_front(indices: torch.Tensor, extent: int) -> torch.Tensor:
    """For the kernels that take no negative index."""
    return torch.where(indices < 0, indices + extent, indices)


@table.lowers("take", when=lambda site: site.attrs["axis"] is not None)
def index_select(x: torch.Tensor, indices: torch.Tensor, *, axis: int) -> torch.Tensor:
    axis %= x.ndim
    picked = torch.index_select(x, axis, from_the_front(indices.flatten(), x.shape[axis]))
    return picked.reshape(x.shape[:axis] + indices.shape + x.shape[axis + 1 :])


@table.lowers("take", "subscript", when=lambda site: site.attrs["axis"] is not None)
def subscript(x: torch.Tensor, indices: torch.Tensor, *, axis: int) -> torch.Tensor:
    return x[(slice(None),) * (axis % x.ndim) + (indices,)]


@table.lowers("take", "flat", when=lambda site: site.attrs["axis"] is None)
def take(x: torch.Tensor, indices: torch.Tensor, *, axis: None) -> torch.Tensor:
    return torch.take(x, indices.long())


@table.lowers("take_along_axis")
def take_along_dim(x: torch.Tensor, indices: torch.Tensor, *, axis: int) -> torch.Tensor:
    return torch.take_along_dim(x, from_the_front(indices.long(), x.shape[axis]), dim=axis)


def _without_broadcasting(site: Site) -> bool:
    x, indices = site.operands
    return all(x.shape[a] == indices.shape[a] for a in range(x.rank) if a != site.attrs["axis"] % x.rank)


@table.lowers("take_along_axis", "gather", when=_without_broadcasting)
def gather(x: torch.Tensor, indices: torch.Tensor, *, axis: int) -> torch.Tensor:
    return torch.gather(x, axis, from_the_front(indices, x.shape[axis]))


@table.lowers("index")
def index(x: torch.Tensor, *indices: torch.Tensor) -> torch.Tensor:
    return x[indices]


@table.lowers("unravel_index")
def unravel_index(indices: torch.Tensor, *, shape: Ints) -> torch.Tensor:
    # PyTorch gives every index tensor as int64.
    return torch.stack(torch.unravel_index(indices, shape)).to(indices.dtype)


@table.lowers("diagonal")
def diagonal(
    x: torch.Tensor, *, offset: int | tuple[int, int], align: str, padding_value: float
) -> torch.Tensor:
    if not isinstance(offset, int):
        raise NotImplementedError("PyTorch reads one diagonal, not a band")
    return torch.diagonal(x, offset, dim1=-2, dim2=-1)


@table.lowers("diag_part", composed=True)
def diag_part(x: torch.Tensor) -> torch.Tensor:
    half = x.shape[: x.ndim // 2]
    return torch.diagonal(x.reshape(math.prod(half), math.prod(half))).reshape(half)
