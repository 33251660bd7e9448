from __future__ import annotations

from ....harness.lowering import Lowerings
from ..framework import torch

Ints = tuple[int, ...]

table = Lowerings()


@table.lowers("fill_diagonal")
def fill_diagonal(x: torch.Tensor, *, val: float, wrap: bool) -> torch.Tensor:
    return x.clone().fill_diagonal_(val, wrap=wrap)


@table.lowers("diagonal_scatter")
def diagonal_scatter(x: torch.Tensor, src: torch.Tensor, *, offset: int | Ints, align: str) -> torch.Tensor:
    if not isinstance(offset, int):
        raise NotImplementedError("torch.diagonal_scatter writes one diagonal, not a band")
    return torch.diagonal_scatter(x, src, offset, -2, -1)


@table.lowers("strided_slice_grad")
def slice_backward(
    dy: torch.Tensor, *, shape: Ints, start: Ints, stop: Ints, step: Ints, axes: Ints
) -> torch.Tensor:
    """One call for each axis, as autograd makes them."""
    if min(step) < 0:
        raise NotImplementedError("PyTorch's slices take no negative step")
    for axis, *bounds in zip(axes, start, stop, step):
        sizes = list(dy.shape)
        sizes[axis] = shape[axis]
        dy = torch.ops.aten.slice_backward(dy, sizes, axis, *bounds)
    return dy
