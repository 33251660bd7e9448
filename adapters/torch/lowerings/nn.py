from __future__ import annotations

from typing import Any

from ....harness.lowering import Lowerings
from ..framework import F, torch

Ints = tuple[int, ...]

table = Lowerings()
table.directly(
    "torch.nn.functional",
    adaptive_avg_pool2d="adaptive_avg_pool2d",
    scaled_dot_product_attention="scaled_dot_product_attention",
)


@table.lowers("softmax")
def softmax(x: torch.Tensor, *, axis: int) -> torch.Tensor:
    return torch.softmax(x, dim=axis)


@table.lowers("log_softmax")
def log_softmax(x: torch.Tensor, *, axis: int) -> torch.Tensor:
    return torch.log_softmax(x, dim=axis)


def even(padding: Ints) -> Any:
    if padding[:2] != padding[2:]:
        raise NotImplementedError("PyTorch pads both ends of an axis alike")
    return padding[:2]


@table.lowers("conv2d", when=lambda site: site.attrs["padding"][:2] == site.attrs["padding"][2:])
def conv2d(x: torch.Tensor, *parameters: Any, padding: Ints, **attrs: Any) -> torch.Tensor:
    return F.conv2d(x, *parameters, padding=padding[:2], **attrs)


@table.lowers(
    "conv2d",
    "padded",
    composed=True,
    when=lambda site: site.attrs["padding"][:2] != site.attrs["padding"][2:],
)
def padded_conv2d(x: torch.Tensor, *parameters: Any, padding: Ints, **attrs: Any) -> torch.Tensor:
    top, left, bottom, right = padding
    return F.conv2d(F.pad(x, (left, right, top, bottom)), *parameters, **attrs)


@table.lowers("conv_transpose2d")
def conv_transpose2d(x: torch.Tensor, *parameters: Any, padding: Ints, **attrs: Any) -> torch.Tensor:
    return F.conv_transpose2d(x, *parameters, padding=even(padding), **attrs)


def pool_padding(padding: Ints, kernel_size: Ints) -> Any:
    if any(pad > size // 2 for pad, size in zip(padding, kernel_size)):
        raise NotImplementedError("PyTorch pads by at most half a window")
    return even(padding)


@table.lowers("avg_pool2d")
def avg_pool2d(x: torch.Tensor, *, kernel_size: Ints, padding: Ints, **attrs: Any) -> torch.Tensor:
    return F.avg_pool2d(x, kernel_size, padding=pool_padding(padding, kernel_size), **attrs)


@table.lowers("max_pool2d")
def max_pool2d(x: torch.Tensor, *, kernel_size: Ints, padding: Ints, **attrs: Any) -> torch.Tensor:
    return F.max_pool2d(x, kernel_size, padding=pool_padding(padding, kernel_size), **attrs)


@table.lowers("batch_norm")
def batch_norm(
    x: torch.Tensor,
    mean: torch.Tensor,
    var: torch.Tensor,
    weight: torch.Tensor,
    bias: torch.Tensor,
    *,
    eps: float,
) -> torch.Tensor:
    return F.batch_norm(x, mean, var, weight, bias, training=False, eps=eps)


@table.lowers("layer_norm")
def layer_norm(x: torch.Tensor, *affine: torch.Tensor, normalized_shape: Ints, eps: float) -> torch.Tensor:
    return F.layer_norm(x, normalized_shape, *affine, eps=eps)


@table.lowers("rms_norm")
def rms_norm(x: torch.Tensor, *weight: torch.Tensor, normalized_shape: Ints, eps: float) -> torch.Tensor:
    return F.rms_norm(x, list(normalized_shape), *weight, eps=eps)


@table.lowers("group_norm")
def group_norm(x: torch.Tensor, *affine: torch.Tensor, num_groups: int, eps: float) -> torch.Tensor:
    return torch.group_norm(x, num_groups, *affine, eps=eps)


@table.lowers("dropout")
def dropout(x: torch.Tensor, *, p: float) -> torch.Tensor:
    return F.dropout(x, p, training=False)
