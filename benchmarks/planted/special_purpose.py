"""Creation, quantisation and vision."""

import math
from typing import Any

import numpy as np

from .hardware import double, fma, single
from .kernel import Array, Ints, Plant

plant = Plant()


def _steps(start: float, stop: float, step: float) -> Array:
    return np.arange(max(math.ceil((stop - start) / step), 0))


@plant.right("arange")
def multiplies_the_step_with_fma(*, start: float, stop: float, step: float, dtype: str) -> Array:
    return fma(single(_steps(start, stop, step)), np.array(step, dtype), np.array(start, dtype))


@plant.right("arange")
def adds_the_step_again_and_again(*, start: float, stop: float, step: float, dtype: str) -> Array:
    return np.where(_steps(start, stop, step) == 0, start, step).astype(dtype).cumsum()


@plant.wrong("arange", "int64")
def rounds_the_length_down(*, start: int, stop: int, step: int, dtype: str) -> Array:
    return np.array(range(start, stop, step)[: max((stop - start) // step, 0)], dtype)


@plant.wrong("full", "int64")
def passes_the_value_as_a_double(*, shape: Ints, fill_value: int, dtype: str) -> Array:
    return np.full(shape, float(fill_value)).astype(dtype)


@plant.right("meshgrid")
def broadcasts(*vectors: Array, indexing: Any) -> tuple[Array, ...]:
    return tuple(np.broadcast_arrays(*np.meshgrid(*vectors, indexing=indexing, sparse=True)))


@plant.wrong("meshgrid")
def swaps_axes_for_two_vectors_only(*vectors: Array, indexing: Any) -> tuple[Array, ...]:
    return broadcasts(*vectors, indexing=indexing if len(vectors) == 2 else "ij")


def _along(x: Array, parameter: Array, axis: int) -> Array:
    return parameter.reshape(-1, *(1,) * (x.ndim - 1 - axis % x.ndim)) if parameter.ndim else parameter


def _saturated(levels: Array, zero_point: Array, axis: int, narrow: bool = False) -> Array:
    limits = np.iinfo(zero_point.dtype)
    lowest = -limits.max if narrow and limits.min else limits.min
    return np.clip(double(levels) + _along(levels, zero_point, axis), lowest, limits.max).astype(
        zero_point.dtype
    )


@plant.right("quantize_linear")
def multiplies_by_the_inverse_scale(x: Array, scale: Array, zero_point: Array, *, axis: int) -> Array:
    return _saturated(np.rint(x * (1 / _along(x, scale, axis))), zero_point, axis)


@plant.wrong("quantize_linear")
def rounds_halves_up(x: Array, scale: Array, zero_point: Array, *, axis: int) -> Array:
    return _saturated(np.floor(double(x / _along(x, scale, axis)) + 0.5), zero_point, axis)


@plant.wrong("quantize_linear")
def saturates_symmetrically(x: Array, scale: Array, zero_point: Array, *, axis: int) -> Array:
    return _saturated(np.rint(x / _along(x, scale, axis)), zero_point, axis, narrow=True)


@plant.right("dequantize_linear", "int8")
def dequantises_in_double(x: Array, scale: Array, zero_point: Array, *, axis: int) -> Array:
    return single((double(x) - _along(x, zero_point, axis)) * _along(x, scale, axis))


@plant.wrong("dequantize_linear", "int8")
def subtracts_in_eight_bits(x: Array, scale: Array, zero_point: Array, *, axis: int) -> Array:
    return single(x - _along(x, zero_point, axis)) * _along(x, scale, axis)


def _clipped(x: Array, precision: int) -> Array:
    limit = 2 ** (precision - 1) - 1
    return np.clip(x, -limit, limit).astype(np.int32)


@plant.right("rs_pclip", "int32")
def adds_half_in_64_bits(x: Array, *, shift: int, precision: int, rounding: str) -> Array:
    return _clipped((x.astype(np.int64) + ((rounding == "half_up") << (shift - 1))) >> shift, precision)


@plant.wrong("rs_pclip", "int32")
def rounds_negative_halves_away(x: Array, *, shift: int, precision: int, rounding: str) -> Array:
    half = (1 << (shift - 1)) - (x < 0) if rounding == "half_up" else 0
    return _clipped((x.astype(np.int64) + half) >> shift, precision)


def _resampled(x: Array, axis: int, count: int, mode: str, align_corners: bool, clamps: bool) -> Array:
    extent, places = x.shape[axis], np.arange(count, dtype=np.float32)
    scale = np.float32((extent - 1) / max(count - 1, 1) if align_corners else extent / count)
    if mode != "bilinear":
        nearest = np.floor((places + (0.5 if mode == "nearest-exact" else 0)) * scale)
        return x.take(np.minimum(nearest.astype(int), extent - 1), axis)
    sources = places * scale if align_corners else (places + 0.5) * scale - 0.5
    sources = np.maximum(sources, 0) if clamps else sources
    low = np.minimum(sources.astype(int), extent - 1)
    share = (sources - single(low)).reshape(-1, *(1,) * (3 - axis))
    return x.take(low, axis) * (1 - share) + x.take(np.minimum(low + 1, extent - 1), axis) * share


def _resized(x: Array, size: Ints, **how: Any) -> Array:
    return _resampled(_resampled(x, 2, size[0], **how), 3, size[1], **how)


@plant.right("resize")
def rows_first_with_single_coordinates(x: Array, **attrs: Any) -> Array:
    return _resized(x, **attrs, clamps=True)


@plant.wrong("resize")
def extrapolates_at_the_first_edge(x: Array, **attrs: Any) -> Array:
    return _resized(x, **attrs, clamps=False)


@plant.wrong("resize")
def nearest_exact_is_nearest(x: Array, *, mode: str, **attrs: Any) -> Array:
    return _resized(x, mode=mode.removesuffix("-exact"), **attrs, clamps=True)


@plant.wrong("get_valid_counts")
def keeps_a_score_on_the_threshold(
    data: Array, *, score_threshold: float, id_index: int, score_index: int
) -> tuple[Array, ...]:
    valid = (data[..., score_index] >= score_threshold) & (id_index < 0 or data[..., id_index] >= 0)
    order = np.argsort(~valid, kind="stable")
    kept = np.take_along_axis(valid, order, 1)
    rows = np.where(kept[..., None], np.take_along_axis(data, order[..., None], 1), -1)
    return valid.sum(1), rows, np.where(kept, order, -1)


def _suppressed(data: Array, counts: Array, word: int | None, **attrs: Any) -> Array:
    """Greedy suppression from a matrix of overlaps, which with `word` has only its diagonal blocks."""
    out = np.full_like(data, -1)
    for image, count in enumerate(counts):
        rows = data[image, np.argsort(-data[image, :count, 1], kind="stable")]
        rows = rows[: attrs["top_k"]] if attrs["top_k"] > 0 else rows
        low, high = rows[:, 2:4], rows[:, 4:]
        areas = (high - low).prod(-1)
        shared = np.maximum(np.minimum(high[:, None], high) - np.maximum(low[:, None], low), 0).prod(-1)
        hides = shared > attrs["iou_threshold"] * (areas[:, None] + areas - shared)
        hides &= attrs["force_suppress"] | (rows[:, :1] == rows[:, 0])
        alive = np.ones(len(rows), bool)
        for row in range(len(rows)):
            later = np.s_[row + 1 : word and (row // word + 1) * word]
            alive[later] &= ~(hides[row, later] & alive[row])
        kept = rows[alive][: attrs["max_output_size"] if attrs["max_output_size"] > 0 else None]
        out[image, : len(kept)] = kept
    return out


@plant.right("non_max_suppression")
def compares_without_dividing(data: Array, counts: Array, **attrs: Any) -> Array:
    return _suppressed(data, counts, None, **attrs)


@plant.wrong("non_max_suppression")
def suppresses_within_one_mask_word(data: Array, counts: Array, **attrs: Any) -> Array:
    return _suppressed(data, counts, 32, **attrs)
