from typing import Any

from ....harness.lowering import Lowerings, Site
from ..graph import Graph, Ints, Value

table = Lowerings()


def _filter_attrs(w: Value, *, stride: Ints, padding: Ints, dilation: Ints, groups: int) -> dict[str, Any]:
    return {
        "kernel_shape": w.shape[2:],
        "strides": stride,
        "pads": padding,
        "dilations": dilation,
        "group": groups,
    }


@table.lowers("conv2d")
def conv2d(g: Graph, x: Value, w: Value, bias: Value | None = None, **window: Any) -> Value:
    return g.op("Conv", x, w, bias, **_filter_attrs(w, **window))


@table.lowers("conv_transpose2d")
def conv_transpose2d(
    g: Graph, x: Value, w: Value, bias: Value | None = None, *, output_padding: Ints, **window: Any
) -> Value:
    return g.op("ConvTranspose", x, w, bias, output_padding=output_padding, **_filter_attrs(w, **window))


def _pool(
    g: Graph,
    op: str,
    x: Value,
    *,
    kernel_size: Ints,
    stride: Ints | None,
    padding: Ints,
    ceil_mode: bool,
    **attrs: Any,
) -> Value:
    if ceil_mode:
        g.needs(22, "ceil_mode that drops a window which starts in the padding")
    strides = stride or kernel_size
    return g.op(op, x, kernel_shape=kernel_size, strides=strides, pads=padding, ceil_mode=ceil_mode, **attrs)


@table.lowers("max_pool2d")
def max_pool2d(g: Graph, x: Value, *, dilation: Ints, **window: Any) -> Value:
    return _pool(g, "MaxPool", x, dilations=dilation, **window)


@table.lowers("avg_pool2d")
def avg_pool2d(g: Graph, x: Value, **window: Any) -> Value:
    return _pool(g, "AveragePool", x, **window)


def _has_equal_cells(site: Site) -> bool:
    extents = site.operands[0].shape[2:]
    return all(extent % count == 0 for extent, count in zip(extents, site.attrs["output_size"]))


@table.lowers("adaptive_avg_pool2d", when=_has_equal_cells)
def adaptive_avg_pool2d(g: Graph, x: Value, *, output_size: Ints) -> Value:
    if output_size == (1, 1):
        return g.op("GlobalAveragePool", x)
    cell = [extent // count for extent, count in zip(x.shape[2:], output_size)]
    return g.op("AveragePool", x, kernel_shape=cell, strides=cell)


table.lacks("adaptive_avg_pool2d", reason="ONNX pools with windows of one size only")
