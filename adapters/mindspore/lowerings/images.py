"""Convolution, pooling and resampling."""

from ....harness.lowering import Lowerings
from ..framework import Ints, Tensor, grad_ops, ops

table = Lowerings()

table.directly("mindspore.ops", adaptive_avg_pool2d="adaptive_avg_pool2d", affine_grid="affine_grid")


def by_axis(padding: Ints) -> Ints:
    top, left, bottom, right = padding
    return top, bottom, left, right


@table.lowers("conv2d")
def conv2d(
    x: Tensor, w: Tensor, bias: Tensor = None, *, stride: Ints, padding: Ints, dilation: Ints, groups: int
) -> Tensor:
    y = ops.Conv2D(w.shape[0], w.shape[2:], 1, "pad", by_axis(padding), stride, dilation, groups)(x, w)
    return y if bias is None else ops.bias_add(y, bias)


@table.lowers("conv_transpose2d")
def conv_transpose2d(
    x: Tensor,
    w: Tensor,
    bias: Tensor = None,
    *,
    stride: Ints,
    padding: Ints,
    dilation: Ints,
    groups: int,
    output_padding: Ints,
) -> Tensor:
    shape = (x.shape[0], w.shape[1] * groups)
    for a in range(2):
        if output_padding[a] >= stride[a]:
            raise NotImplementedError("Conv2DTranspose needs a size that Conv2D maps back to the operand's")
        reach = (x.shape[2 + a] - 1) * stride[a] + (w.shape[2 + a] - 1) * dilation[a] + 1
        shape += (reach - padding[a] - padding[2 + a] + output_padding[a],)
    transposed = ops.Conv2DTranspose(
        w.shape[0], w.shape[2:], "pad", by_axis(padding), stride=stride, dilation=dilation, group=groups
    )
    y = transposed(x, w, shape)
    return y if bias is None else ops.bias_add(y, bias)


@table.lowers("avg_pool2d")
def avg_pool2d(
    x: Tensor,
    *,
    kernel_size: Ints,
    stride: Ints | None,
    padding: Ints,
    ceil_mode: bool,
    count_include_pad: bool,
) -> Tensor:
    stride = kernel_size if stride is None else stride
    return ops.avg_pool2d(x, kernel_size, stride, by_axis(padding), ceil_mode, count_include_pad)


@table.lowers("max_pool2d")
def max_pool2d(
    x: Tensor, *, kernel_size: Ints, stride: Ints | None, padding: Ints, ceil_mode: bool, dilation: Ints
) -> Tensor:
    if padding[:2] != padding[2:] or 2 * padding[0] > kernel_size[0] or 2 * padding[1] > kernel_size[1]:
        raise NotImplementedError("max_pool2d documents equal padding on both sides, of up to half a kernel")
    return ops.max_pool2d(x, kernel_size, stride, padding[:2], dilation, ceil_mode=ceil_mode)


@table.lowers("resize")
def interpolate(x: Tensor, *, size: Ints, mode: str, align_corners: bool) -> Tensor:
    return ops.interpolate(x, size, mode=mode, align_corners=align_corners if mode == "bilinear" else None)


@table.lowers("affine_grid_grad")
def affine_grid_grad(grad: Tensor, *, align_corners: bool) -> Tensor:
    return grad_ops.AffineGridGrad(align_corners)(grad, (grad.shape[0], 1, *grad.shape[1:-1]))


@table.lowers("extract_volume_patches")
def extract_volume_patches(x: Tensor, *, kernel_size: Ints, stride: Ints, padding: str) -> Tensor:
    return ops.ExtractVolumePatches((1, 1, *kernel_size), (1, 1, *stride), padding.upper())(x)
