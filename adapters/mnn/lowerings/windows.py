"""Convolution, pooling and resizing. MNN states a pair as (width, height), and takes packed images."""

from ....harness.lowering import Lowerings, Site
from ..framework import expr
from ..tensors import Var
from .operands import Ints, packed, require_float, unpacked

table = Lowerings()


def _pads_evenly(site: Site) -> bool:
    padding = site.attrs["padding"]
    return padding[:2] == padding[2:]


@table.lowers("conv2d", when=_pads_evenly)
def conv2d(
    x: Var, w: Var, bias: Var = None, *, stride: Ints, padding: Ints, dilation: Ints, groups: int
) -> Var:
    require_float(x, "conv2d")
    bias = expr.fill([w.shape[0]], 0.0) if bias is None else bias
    y = expr.conv2d(
        packed(x), w, bias, stride[::-1], padding[1::-1], dilation[::-1], groups, expr.Padding_Mode.CAFFE
    )
    return unpacked(y)


@table.lowers(
    "conv_transpose2d", when=lambda site: _pads_evenly(site) and not any(site.attrs["output_padding"])
)
def conv_transpose2d(
    x: Var,
    w: Var,
    bias: Var = None,
    *,
    stride: Ints,
    padding: Ints,
    dilation: Ints,
    groups: int,
    output_padding: Ints,
) -> Var:
    bias = expr.fill([w.shape[1] * groups], 0.0) if bias is None else bias
    y = expr.conv2d_transpose(
        packed(x), w, bias, stride[::-1], padding[1::-1], dilation[::-1], groups, expr.Padding_Mode.CAFFE
    )
    return unpacked(y)


table.lacks("conv2d", reason="MNN.expr.conv2d pads both ends of an axis alike")
table.lacks(
    "conv_transpose2d", reason="MNN.expr.conv2d_transpose crops both ends of an axis alike, and adds none"
)


def _is_plain_pool(site: Site) -> bool:
    """MNN rounds the count of windows down only where it does not pad."""
    attrs = site.attrs
    return not any(attrs["padding"]) and not attrs["ceil_mode"] and attrs.get("dilation", (1, 1)) == (1, 1)


@table.lowers("max_pool2d", when=_is_plain_pool)
def max_pool2d(x: Var, *, kernel_size: Ints, stride: Ints | None, **_: object) -> Var:
    return unpacked(expr.max_pool(packed(x), kernel_size[::-1], (stride or kernel_size)[::-1]))


@table.lowers("avg_pool2d", when=_is_plain_pool)
def avg_pool2d(x: Var, *, kernel_size: Ints, stride: Ints | None, **_: object) -> Var:
    return unpacked(expr.avg_pool(packed(x), kernel_size[::-1], (stride or kernel_size)[::-1]))


table.lacks(
    "max_pool2d",
    "avg_pool2d",
    reason="MNN.expr's pooling has no dilation, and no flags for its last window or for counting the padding",
)


@table.lowers("adaptive_avg_pool2d", when=lambda site: site.attrs["output_size"] == (1, 1))
def global_avg_pool(x: Var, *, output_size: Ints) -> Var:
    return unpacked(expr.avg_pool(packed(x), [-1, -1], [1, 1]))


table.lacks("adaptive_avg_pool2d", reason="MNN.expr's only adaptive pooling is the global one")
table.lacks("resize", reason="MNN.expr.resize takes scales, not a size, and has no modes")
table.lacks("extract_volume_patches", reason="MNN.expr has no 3-D windows")
table.lacks("affine_grid", "affine_grid_grad", reason="MNN.expr has no sampling grids")
