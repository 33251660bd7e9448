from __future__ import annotations

from ....harness.lowering import Lowerings
from ..framework import torch

Axes = tuple[int, ...] | None

table = Lowerings()


@table.lowers("sum")
def total(x: torch.Tensor, *, axis: Axes, keepdims: bool) -> torch.Tensor:
    return torch.sum(x, dim=axis, keepdim=keepdims, dtype=x.dtype)


@table.lowers("mean")
def mean(x: torch.Tensor, *, axis: Axes, keepdims: bool) -> torch.Tensor:
    return torch.mean(x, dim=axis, keepdim=keepdims)


@table.lowers("max")
def amax(x: torch.Tensor, *, axis: Axes, keepdims: bool) -> torch.Tensor:
    return torch.amax(x, dim=axis or (), keepdim=keepdims)


@table.lowers("min")
def amin(x: torch.Tensor, *, axis: Axes, keepdims: bool) -> torch.Tensor:
    return torch.amin(x, dim=axis or (), keepdim=keepdims)


@table.lowers("all")
def all_true(x: torch.Tensor, *, axis: Axes, keepdims: bool) -> torch.Tensor:
    return torch.all(x, dim=axis, keepdim=keepdims)


@table.lowers("any")
def any_true(x: torch.Tensor, *, axis: Axes, keepdims: bool) -> torch.Tensor:
    return torch.any(x, dim=axis, keepdim=keepdims)
