from __future__ import annotations

from ....harness.lowering import Lowerings
from ..framework import F, torch

Ints = tuple[int, ...]

table = Lowerings()
table.directly("torch.nn.functional", affine_grid="affine_grid")


@table.lowers("resize")
def resize(x: torch.Tensor, *, size: Ints, mode: str, align_corners: bool) -> torch.Tensor:
    return F.interpolate(x, size, mode=mode, align_corners=align_corners if mode == "bilinear" else None)


@table.lowers("affine_grid_grad")
def affine_grid_grad(grad: torch.Tensor, *, align_corners: bool) -> torch.Tensor:
    batch, *extents, axes = grad.shape
    theta = grad.new_zeros((batch, axes, axes + 1), requires_grad=True)
    grid = F.affine_grid(theta, [batch, 1, *extents], align_corners)
    return torch.autograd.grad(grid, theta, grad)[0]


@table.lowers("extract_volume_patches", composed=True)
def volume_patches(x: torch.Tensor, *, kernel_size: Ints, stride: Ints, padding: str) -> torch.Tensor:
    if padding == "same":
        zeros = [max((n - 1) // s * s + k - n, 0) for n, k, s in zip(x.shape[2:], kernel_size, stride)]
        x = F.pad(x, [side for count in reversed(zeros) for side in (count // 2, count - count // 2)])
    for axis, size, step in zip((2, 3, 4), kernel_size, stride):
        x = x.unfold(axis, size, step)
    return x.permute(0, 5, 6, 7, 1, 2, 3, 4).flatten(1, 4)
