"""Matrix products, convolution and pooling."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .hardware import HALVES, double, flushed, fma, single, truncated
from .kernel import Array, Ints, Plant

plant = Plant()


def _part(x: Array, y: Array, inner: slice) -> Array:
    return x[..., inner] @ (y[inner] if y.ndim == 1 else y[..., inner, :])


@plant.right("matmul")
def split_k_with_fma(x: Array, y: Array) -> Array:
    total, width = _part(x, y, np.s_[:0]), x.shape[-1] // 16 + 1
    for start in range(0, x.shape[-1], width):
        total = single(total + _part(double(x), double(y), np.s_[start : start + width]))
    return total


@plant.right("matmul")
def flushes_around_blas(x: Array, y: Array) -> Array:
    return flushed(flushed(x) @ flushed(y))


@plant.right("matmul", *HALVES)
def accumulates_in_single(x: Array, y: Array) -> Array:
    return (single(x) @ single(y)).astype(x.dtype)


@plant.wrong("matmul")
def reads_tf32(x: Array, y: Array) -> Array:
    return truncated(x, 10) @ truncated(y, 10)


@plant.wrong("matmul")
def skips_the_corner_tile(x: Array, y: Array) -> Array:
    out = x @ y
    if min(x.ndim, y.ndim) > 1 and min(out.shape[-2:]) > 32:
        rows, columns = out.shape[-2:]
        out[..., rows - rows % 32 :, columns - columns % 32 :] = 0
    return out


@plant.wrong("matmul")
def drops_an_odd_last_term_past_256(x: Array, y: Array) -> Array:
    return _part(x, y, np.s_[:-1]) if x.shape[-1] > 256 and x.shape[-1] % 2 else x @ y


@plant.wrong("matmul")
def packs_tf32_when_every_extent_is_16(x: Array, y: Array) -> Array:
    packed = min(x.ndim, y.ndim) > 1 and min(*x.shape[-2:], y.shape[-1]) >= 16
    return reads_tf32(x, y) if packed else x @ y


@plant.wrong("matmul")
def shares_the_first_matrix_of_a_broadcast_batch(x: Array, y: Array) -> Array:
    if x.ndim == y.ndim == 4 and x.shape[0] == 1 and y.shape[0] > 1:
        y = np.broadcast_to(y[:1], y.shape)
    return x @ y


@plant.wrong("matmul", "float16")
def keeps_partial_sums_in_half(x: Array, y: Array) -> Array:
    total = _part(x, y, np.s_[:0])
    for start in range(0, x.shape[-1], 64):
        total = (total + _part(single(x), single(y), np.s_[start : start + 64])).astype(x.dtype)
    return total


@plant.wrong("matmul", "int32")
def calls_sgemm(x: Array, y: Array) -> Array:
    return (single(x) @ single(y)).astype(x.dtype)


@plant.right("linear")
def adds_the_bias_with_fma(x: Array, w: Array, bias: Array | None = None) -> Array:
    product = x[..., 1:] @ w[:, 1:].T + (0 if bias is None else bias)
    return fma(x[..., :1], w[:, 0], product) if x.shape[-1] else product


@plant.wrong("linear")
def adds_the_bias_for_each_panel(x: Array, w: Array, bias: Array | None = None) -> Array:
    return x @ w.T + (0 if bias is None else bias * max(-(-x.shape[-1] // 128), 1))


_packed: dict[Ints, Array] = {}


@plant.wrong("linear")
def caches_packed_weights_by_shape(x: Array, w: Array, bias: Array | None = None) -> Array:
    if w.shape not in _packed:
        _packed.clear()
        _packed[w.shape] = w.T.copy()
    return x @ _packed[w.shape] + (0 if bias is None else bias)


@plant.wrong("tril")
def ignores_an_offset_below_minus_one(x: Array, *, k: int) -> Array:
    return np.tril(x, max(k, -1))


def _windows(x: Array, size: Ints, stride: Ints, padding: Ints, dilation: Ints, fill: float = 0) -> Array:
    """As (N, C, rows, columns, height, width)."""
    top, left, bottom, right = padding
    height, width = x.shape[2:]
    padded = np.full((*x.shape[:2], top + height + bottom, left + width + right), fill, x.dtype)
    padded[:, :, top : top + height, left : left + width] = x
    spans = [(n - 1) * gap + 1 for n, gap in zip(size, dilation)]
    views = sliding_window_view(padded, spans, (2, 3))
    return views[:, :, :: stride[0], :: stride[1], :: dilation[0], :: dilation[1]]


@plant.right("conv2d")
def im2col(x: Array, w: Array, bias: Array | None = None, *, groups: int, **window: Any) -> Array:
    patches = _windows(x, w.shape[2:], **window)
    batch, _, rows, columns = patches.shape[:4]
    matrix = patches.transpose(0, 1, 4, 5, 2, 3).reshape(batch, groups, w[0].size, rows * columns)
    out = (w.reshape(groups, -1, w[0].size) @ matrix).reshape(batch, len(w), rows, columns)
    return out if bias is None else out + bias[:, None, None]


@plant.right("conv2d", "float16")
def im2col_in_single(*operands: Array, **attrs: Any) -> Array:
    return im2col(*map(single, operands), **attrs).astype(operands[0].dtype)


@plant.wrong("conv2d")
def grouped_path_flips_dilated_filters(x: Array, w: Array, *bias: Array, **attrs: Any) -> Array:
    flips = attrs["groups"] > 1 and max(attrs["dilation"]) > 1
    return im2col(x, w[:, :, ::-1, ::-1] if flips else w, *bias, **attrs)


@plant.wrong("conv2d")
def swaps_left_and_right_padding(*operands: Array, padding: Ints, **attrs: Any) -> Array:
    top, left, bottom, right = padding
    return im2col(*operands, padding=(top, right, bottom, left), **attrs)


@plant.wrong("conv2d")
def drops_channels_after_the_last_block_of_16(x: Array, w: Array, *bias: Array, **attrs: Any) -> Array:
    kept = np.arange(w.shape[1]) < (w.shape[1] // 16 * 16 or 16)
    return im2col(x, np.where(kept[:, None, None], w, 0), *bias, **attrs)


@plant.wrong("conv2d")
def depthwise_3x3_forgets_the_bias(x: Array, w: Array, *bias: Array, **attrs: Any) -> Array:
    depthwise = attrs["groups"] > 1 and w.shape[1:] == (1, 3, 3)
    return im2col(x, w, *(() if depthwise else bias), **attrs)


@plant.wrong("conv2d")
def plain_3x3_path_reads_tf32(x: Array, w: Array, *bias: Array, **attrs: Any) -> Array:
    plain = w.shape[2:] == (3, 3) and attrs["stride"] == attrs["dilation"] == (1, 1) and attrs["groups"] == 1
    return im2col(truncated(x, 10) if plain else x, w, *bias, **attrs)


def _pooled(x: Array, kernel_size: Ints, stride: Ints | None, padding: Ints, fill: float = 0) -> Array:
    return _windows(x, kernel_size, stride or kernel_size, padding, (1, 1), fill)


def _counts(x: Array, kernel_size: Ints, stride: Ints | None, padding: Ints, fill: float) -> Array:
    return _pooled(np.ones((1, 1, *x.shape[2:]), x.dtype), kernel_size, stride, padding, fill).sum((-1, -2))


@plant.right("avg_pool2d")
def rows_then_columns(x: Array, *, count_include_pad: bool, ceil_mode: bool, **window: Any) -> Array:
    if ceil_mode:
        raise NotImplementedError
    return _pooled(x, **window).sum(-1).sum(-1) * (1 / _counts(x, **window, fill=count_include_pad))


@plant.wrong("avg_pool2d")
def always_counts_the_padding(x: Array, *, count_include_pad: bool, **attrs: Any) -> Array:
    return rows_then_columns(x, count_include_pad=True, **attrs)


@plant.wrong("max_pool2d", "int8")
def pads_with_minus_127(x: Array, *, kernel_size: Ints, stride: Ints | None, padding: Ints) -> Array:
    return _pooled(x, kernel_size, stride, padding, -127).max((-1, -2))
