"""The nn, linalg and resampling ops written from their definitions, over arrays of mpmath numbers."""

import itertools
import math
from fractions import Fraction

import mpmath as mp
import numpy as np

exp, log, sqrt, tanh = (np.frompyfunc(function, 1, 1) for function in (mp.exp, mp.log, mp.sqrt, mp.tanh))


def tabulated(shape, element):
    return np.array([element(*index) for index in np.ndindex(*shape)], object).reshape(shape)


def softmax(x, *, axis):
    terms = exp(x - x.max(axis, keepdims=True))
    return terms / terms.sum(axis, keepdims=True)


def log_softmax(x, *, axis):
    shifted = x - x.max(axis, keepdims=True)
    return shifted - log(exp(shifted).sum(axis, keepdims=True))


def matmul(x, y):
    return x @ y


def linear(x, w, bias=0):
    return x @ w.T + bias


def lstsq(a, b):
    a, b = mp.matrix(a.tolist()), mp.matrix(b.tolist())
    return np.array(((a.T * a) ** -1 * a.T * b).tolist(), object)


def _taps(place, kernel, stride, padding, dilation=(1, 1)):
    """Each kernel position, with the pixel that it reads for the output at `place`."""
    for tap in np.ndindex(*kernel):
        yield (
            tap,
            tuple(p * s - pad + t * d for p, s, pad, t, d in zip(place, stride, padding, tap, dilation)),
        )


def _inside(pixel, extents):
    return all(0 <= p < extent for p, extent in zip(pixel, extents))


def conv2d(x, w, bias=None, *, shape, stride, padding, dilation, groups):
    depth = w.shape[1]

    def element(n, o, *place):
        first = o // (len(w) // groups) * depth
        taps = [t for t in _taps(place, w.shape[2:], stride, padding, dilation) if _inside(t[1], x.shape[2:])]
        total = sum(x[n, first + c, *pixel] * w[o, c, *tap] for c in range(depth) for tap, pixel in taps)
        return total + (0 if bias is None else bias[o])

    return tabulated(shape, element)


def conv_transpose2d(x, w, bias=None, *, shape, stride, padding, dilation, groups, output_padding):
    out = tabulated(shape, lambda n, o, *_: 0 if bias is None else bias[o])
    for n, c, *place in np.ndindex(x.shape):
        first = c // (len(w) // groups) * w.shape[1]
        for tap, pixel in _taps(place, w.shape[2:], stride, padding, dilation):
            if _inside(pixel, shape[2:]):
                out[n, first : first + w.shape[1], *pixel] += w[c, :, *tap] * x[n, c, *place]
    return out


def max_pool2d(x, *, shape, kernel_size, stride, padding, dilation, ceil_mode):
    def element(n, c, *place):
        taps = _taps(place, kernel_size, stride or kernel_size, padding, dilation)
        return max(x[n, c, *pixel] for _, pixel in taps if _inside(pixel, x.shape[2:]))

    return tabulated(shape, element)


def avg_pool2d(x, *, shape, kernel_size, stride, padding, ceil_mode, count_include_pad):
    def element(n, c, *place):
        pixels = [pixel for _, pixel in _taps(place, kernel_size, stride or kernel_size, padding)]
        values = [x[n, c, *pixel] for pixel in pixels if _inside(pixel, x.shape[2:])]
        padded = [(i, j) for i, j in pixels if i < x.shape[2] + padding[2] and j < x.shape[3] + padding[3]]
        return sum(values) / len(padded if count_include_pad else values)

    return tabulated(shape, element)


def adaptive_avg_pool2d(x, *, shape, output_size):
    def element(n, c, *place):
        spans = zip(place, x.shape[2:], output_size)
        cell = x[
            n, c, *(slice(i * old // new, math.ceil(Fraction((i + 1) * old, new))) for i, old, new in spans)
        ]
        return cell.sum() / cell.size

    return tabulated(shape, element)


def _by_channel(parameter, x):
    return np.reshape(parameter, (-1, *[1] * (x.ndim - 2)))


def batch_norm(x, *parameters, eps):
    mean, var, weight, bias = (_by_channel(parameter, x) for parameter in parameters)
    return (x - mean) / sqrt(var + eps) * weight + bias


def rms_norm(x, weight=1, *, normalized_shape, eps):
    rows = x.reshape(-1, math.prod(normalized_shape))
    return (rows / sqrt((rows * rows).sum(1, keepdims=True) / rows.shape[1] + eps)).reshape(x.shape) * weight


def layer_norm(x, weight=1, bias=0, *, normalized_shape, eps):
    rows = x.reshape(-1, math.prod(normalized_shape))
    centred = (rows - rows.sum(1, keepdims=True) / rows.shape[1]).reshape(x.shape)
    return rms_norm(centred, weight, normalized_shape=normalized_shape, eps=eps) + bias


def group_norm(x, weight=1, bias=0, *, num_groups, eps):
    rows = x.reshape(len(x) * num_groups, -1)
    standardised = layer_norm(rows, normalized_shape=rows.shape[1:], eps=eps).reshape(x.shape)
    return standardised * _by_channel(weight, x) + _by_channel(bias, x)


def scaled_dot_product_attention(query, key, value, attn_mask=0, *, is_causal, scale):
    scores = query @ key.swapaxes(-1, -2) * (scale or 1 / mp.sqrt(query.shape[-1]))
    mask = np.tri(*scores.shape[-2:], dtype=bool) if is_causal else np.asarray(attn_mask)
    return softmax(np.where(mask, scores, -mp.inf) if mask.dtype == bool else scores + mask, axis=-1) @ value


def _sigmoid(x):
    return 1 / (1 + exp(-x))


def gru(x, h, w_ih, w_hh, b_ih, b_hh):
    ys = []
    for step in x:
        x_r, x_z, x_n = np.split(linear(step, w_ih, b_ih), 3, axis=1)
        h_r, h_z, h_n = np.split(linear(h, w_hh, b_hh), 3, axis=1)
        z = _sigmoid(x_z + h_z)
        h = (1 - z) * tanh(x_n + _sigmoid(x_r + h_r) * h_n) + z * h
        ys.append(h)
    return [np.stack(ys), h]


def lstm(x, h, c, w_ih, w_hh, b_ih, b_hh):
    ys = []
    for step in x:
        i, f, g, o = np.split(linear(step, w_ih, b_ih) + linear(h, w_hh, b_hh), 4, axis=1)
        c = _sigmoid(f) * c + _sigmoid(i) * tanh(g)
        h = _sigmoid(o) * tanh(c)
        ys.append(h)
    return [np.stack(ys), h, c]


def resize(x, *, shape, size, mode, align_corners):
    def weights(i, old, new):
        centre = Fraction(2 * i + 1, 2) * old / new
        if mode != "bilinear":
            return [(i * old // new if mode == "nearest" else math.floor(centre), 1)]
        source = (
            Fraction(i * (old - 1), max(new - 1, 1)) if align_corners else max(centre - Fraction(1, 2), 0)
        )
        low, share = divmod(Fraction(source), 1)
        share = mp.mpf(share.numerator) / share.denominator
        return [(low, 1 - share), (min(low + 1, old - 1), share)]

    def element(n, c, *place):
        corners = itertools.product(*map(weights, place, x.shape[2:], size))
        return sum(x[n, c, i, j] * down * across for (i, down), (j, across) in corners)

    return tabulated(shape, element)


def affine_grid(theta, *, size, align_corners):
    def coordinate(i, extent):
        return mp.mpf(2 * i) / (extent - 1) - 1 if align_corners else mp.mpf(2 * i + 1) / extent - 1

    def element(n, *place):
        point = list(map(coordinate, place[:-1], size[2:]))
        return theta[n, place[-1]] @ np.array([*reversed(point), 1], object)

    return tabulated((size[0], *size[2:], len(size) - 2), element)
