"""Softmax and normalisation."""

from typing import Any

import numpy as np

from .hardware import HALVES, as_rows, double, fma, single
from .kernel import Array, Ints, Plant
from .reductions import welford_moments

plant = Plant()


def _top(x: Array, axis: int) -> Array:
    return x.max(axis, keepdims=True, initial=-np.inf)


def _shares(shifted: Array, axis: int) -> Array:
    weights = np.exp(shifted)
    return weights * (1 / weights.sum(axis, keepdims=True))


@plant.right("softmax")
def three_passes(x: Array, *, axis: int) -> Array:
    return _shares(x - _top(x, axis), axis)


@plant.right("softmax", *HALVES)
def softmax_in_single(x: Array, *, axis: int) -> Array:
    return three_passes(single(x), axis=axis).astype(x.dtype)


def _online(x: Array, axis: int, width: int, rescales: bool) -> Array:
    rows = np.moveaxis(x, axis, -1)
    top = np.full((*rows.shape[:-1], 1), np.finfo(x.dtype).min)
    total = np.zeros_like(top)
    for start in range(0, rows.shape[-1], width):
        block = rows[..., start : start + width]
        before, top = top, np.maximum(top, _top(block, -1))
        total = total * (np.exp(before - top) if rescales else 1) + np.exp(block - top).sum(-1, keepdims=True)
    return np.moveaxis(np.exp(rows - top) / total, -1, axis)


@plant.right("softmax")
def online(x: Array, *, axis: int) -> Array:
    return _online(x, axis, x.shape[axis] // 16 + 1, rescales=True)


@plant.wrong("softmax")
def online_without_rescaling(x: Array, *, axis: int) -> Array:
    return _online(x, axis, 128, rescales=False)


@plant.wrong("softmax")
def subtracts_nothing(x: Array, *, axis: int) -> Array:
    return _shares(x, axis)


@plant.wrong("softmax")
def subtracts_the_greatest_of_all_rows(x: Array, *, axis: int) -> Array:
    return _shares(x - x[np.isfinite(x)].max(initial=-np.inf), axis)


@plant.wrong("softmax")
def takes_any_negative_axis_for_the_last(x: Array, *, axis: int) -> Array:
    return three_passes(x, axis=max(axis, -1))


@plant.right("log_softmax")
def subtracts_the_log_of_the_sum(x: Array, *, axis: int) -> Array:
    shifted = x - _top(x, axis)
    return shifted - np.log(np.exp(shifted).sum(axis, keepdims=True))


@plant.wrong("log_softmax")
def log_of_softmax(x: Array, *, axis: int) -> Array:
    return np.log(three_passes(x, axis=axis))


def _trailing(x: Array, normalized_shape: Ints) -> Array:
    return as_rows(x, tuple(range(-len(normalized_shape), 0)), keepdims=True)


def _affine(y: Array, weight: Array | None = None, bias: Array | None = None) -> Array:
    return y * (1 if weight is None else weight) + (0 if bias is None else bias)


def _moments(x: Array, normalized_shape: Ints) -> tuple[Array, Array]:
    rows = _trailing(x, normalized_shape)
    mean = rows.sum(-1) / rows.shape[-1]
    return mean, np.square(rows - mean[..., None]).sum(-1) / rows.shape[-1]


@plant.right("layer_norm")
def welford(x: Array, *affine: Array, normalized_shape: Ints, eps: float) -> Array:
    rows = _trailing(x, normalized_shape)
    mean, squares = welford_moments(rows)
    return _affine((x - mean) * (1 / np.sqrt(squares / rows.shape[-1] + eps)), *affine)


@plant.right("layer_norm", *HALVES)
def two_passes_in_single(x: Array, *affine: Array, normalized_shape: Ints, eps: float) -> Array:
    mean, variance = _moments(single(x), normalized_shape)
    return _affine((single(x) - mean) / np.sqrt(variance + eps), *map(single, affine)).astype(x.dtype)


@plant.wrong("layer_norm")
def adds_eps_to_the_deviation(x: Array, *affine: Array, normalized_shape: Ints, eps: float) -> Array:
    mean, variance = _moments(x, normalized_shape)
    return _affine((x - mean) / (np.sqrt(variance) + eps), *affine)


@plant.wrong("layer_norm")
def takes_the_variance_in_one_pass(x: Array, *affine: Array, normalized_shape: Ints, eps: float) -> Array:
    mean, _ = _moments(x, normalized_shape)
    variance = np.maximum(_moments(x * x, normalized_shape)[0] - mean * mean, 0)
    return _affine((x - mean) / np.sqrt(variance + eps), *affine)


@plant.right("rms_norm", "float16")
def narrows_before_the_weight(x: Array, *weight: Array, normalized_shape: Ints, eps: float) -> Array:
    mean_square, _ = _moments(np.square(single(x)), normalized_shape)
    return _affine((single(x) * (1 / np.sqrt(mean_square + eps))).astype(x.dtype), *weight)


@plant.right("rms_norm", "float16")
def squares_in_half(x: Array, *weight: Array, normalized_shape: Ints, eps: float) -> Array:
    mean_square, _ = _moments(single(x * x), normalized_shape)
    return _affine(single(x) / np.sqrt(mean_square + eps), *weight).astype(x.dtype)


def _by_channel(x: Array, *vectors: Array) -> list[Array]:
    return [vector.reshape(len(vector), *(1,) * (x.ndim - 2)) for vector in vectors]


@plant.right("batch_norm")
def folded(x: Array, *statistics: Array, eps: float) -> Array:
    mean, variance, weight, bias = _by_channel(x, *statistics)
    scale = weight / np.sqrt(variance + eps)
    return fma(x, scale, bias - mean * scale)


@plant.right("batch_norm")
def batch_norm_in_double(x: Array, *statistics: Array, eps: float) -> Array:
    mean, variance, weight, bias = _by_channel(x, *map(double, statistics))
    return single((x - mean) / np.sqrt(variance + eps) * weight + bias)


@plant.wrong("batch_norm")
def has_a_fixed_eps(*operands: Array, **_: Any) -> Array:
    return batch_norm_in_double(*operands, eps=1e-5)
