"""Sums, extremes, moments and scans."""

from typing import Any

import numpy as np

from .hardware import HALVES, as_rows, double, flushed, in_blocks, running_total, single
from .kernel import Array, Ints, Plant

plant = Plant()


@plant.right("sum")
def sequential(x: Array, **over: Any) -> Array:
    return running_total(as_rows(x, **over))


@plant.right("sum")
def reversed_and_flushed(x: Array, **over: Any) -> Array:
    return flushed(running_total(flushed(as_rows(x, **over))[..., ::-1]))


@plant.right("sum")
def pairwise(x: Array, **over: Any) -> Array:
    rows = as_rows(x, **over)
    while rows.shape[-1] > 1:
        rows = in_blocks(rows, 2).sum(-1)
    return rows.sum(-1)


@plant.right("sum")
def kahan(x: Array, **over: Any) -> Array:
    blocks = in_blocks(as_rows(x, **over), 32)
    total = lost = np.zeros((*blocks.shape[:-2], 32), x.dtype)
    for block in np.moveaxis(blocks, -2, 0):
        term = block - lost
        grown = total + term
        total, lost = grown, np.where(np.isfinite(grown), (grown - total) - term, 0)
    return total.sum(-1)


@plant.right("sum", *HALVES)
def eight_lanes_of_singles(x: Array, **over: Any) -> Array:
    return in_blocks(single(as_rows(x, **over)), 8).sum(-2).sum(-1).astype(x.dtype)


@plant.wrong("sum")
def drops_the_tail_of_long_rows(x: Array, **over: Any) -> Array:
    rows = as_rows(x, **over)
    length = rows.shape[-1]
    return rows[..., : length - length % 8 if length > 1024 else length].sum(-1)


@plant.wrong("sum")
def drops_a_vector_at_48(x: Array, **over: Any) -> Array:
    rows = as_rows(x, **over)
    return (rows[..., :32] if rows.shape[-1] == 48 else rows).sum(-1)


@plant.wrong("sum")
def merges_axes_that_are_apart(x: Array, *, axis: Ints | None, keepdims: bool) -> Array:
    rows = as_rows(x, axis, keepdims)
    places = sorted(a % x.ndim for a in axis or ())
    apart = any(np.diff(places) > 1) and places[-1] == x.ndim - 1
    return (x.reshape(rows.shape) if apart else rows).sum(-1)


@plant.wrong("sum", "float16")
def accumulates_in_half(x: Array, **over: Any) -> Array:
    return running_total(as_rows(x, **over))


@plant.wrong("sum", "float64")
def keeps_block_sums_as_singles(x: Array, **over: Any) -> Array:
    rows = as_rows(x, **over)
    return double(single(in_blocks(rows, 256).sum(-1))).sum(-1) if rows.shape[-1] > 256 else rows.sum(-1)


@plant.wrong("sum", "int64")
def accumulates_in_double(x: Array, **over: Any) -> Array:
    return double(as_rows(x, **over)).sum(-1).astype(x.dtype)


_accumulators: dict[Ints, Array] = {}


@plant.wrong("sum")
def keeps_its_accumulator(x: Array, **over: Any) -> Array:
    total = as_rows(x, **over).sum(-1)
    left = _accumulators.get(x.shape)
    _accumulators.clear()
    _accumulators[x.shape] = total
    return total + left if left is not None and left.shape == total.shape else total


@plant.right("mean")
def times_the_reciprocal(x: Array, **over: Any) -> Array:
    rows = as_rows(x, **over)
    return rows.sum(-1) * (1 / np.float32(rows.shape[-1]))


@plant.wrong("mean")
def counts_the_padding_of_long_rows(x: Array, **over: Any) -> Array:
    rows = as_rows(x, **over)
    length = rows.shape[-1]
    return rows.sum(-1) / np.float32(length + -length % 4 if length > 512 else length)


@plant.right("mean", "float16")
def narrows_the_sum_before_dividing(x: Array, **over: Any) -> Array:
    rows = single(as_rows(x, **over))
    return (single(rows.sum(-1).astype(x.dtype)) / np.float32(rows.shape[-1])).astype(x.dtype)


@plant.wrong("max")
def starts_from_zero_in_its_vector_loop(x: Array, **over: Any) -> Array:
    rows = as_rows(x, **over)
    return rows.max(-1, initial=0 if rows.shape[-1] >= 64 else -np.inf)


@plant.wrong("max")
def starts_from_the_lowest_finite(x: Array, **over: Any) -> Array:
    return as_rows(x, **over).max(-1, initial=np.finfo(x.dtype).min)


@plant.wrong("max")
def skips_the_last_of_a_long_row(x: Array, **over: Any) -> Array:
    rows = as_rows(x, **over)
    return (rows[..., :-1] if rows.shape[-1] > 256 and rows.shape[-1] % 2 else rows).max(-1)


@plant.wrong("max")
def drops_nan_in_the_tail(x: Array, **over: Any) -> Array:
    rows = as_rows(x, **over)
    body = rows.shape[-1] // 16 * 16 or rows.shape[-1]
    tail = np.fmax.reduce(rows[..., body:], -1, initial=-np.inf)
    return np.maximum(rows[..., :body].max(-1), tail)


@plant.wrong("any", "bool")
def counts_in_a_byte(x: Array, **over: Any) -> Array:
    return as_rows(x, **over).sum(-1, dtype=np.uint8) != 0


@plant.wrong("all", "bool")
def reads_whole_words_only(x: Array, **over: Any) -> Array:
    rows = as_rows(x, **over)
    return np.asarray(rows[..., : rows.shape[-1] // 64 * 64 or None].all(-1))


@plant.right("prod")
def from_the_right(x: Array, **over: Any) -> Array:
    return as_rows(x, **over)[..., ::-1].prod(-1)


@plant.wrong("prod")
def empty_product_is_zero(x: Array, **over: Any) -> Array:
    rows = as_rows(x, **over)
    return rows.prod(-1) if rows.shape[-1] else rows.sum(-1)


def welford_moments(rows: Array) -> tuple[Array, Array]:
    """The mean and the sum of squared deviations, updated with one element or chunk at a time."""
    mean = squares = np.zeros(rows.shape[:-1], rows.dtype)
    seen, width = 0, rows.shape[-1] // 16 + 1
    for start in range(0, rows.shape[-1], width):
        chunk = rows[..., start : start + width]
        centre, count = chunk.mean(-1), chunk.shape[-1]
        step, share = centre - mean, count / (seen + count)
        squares = squares + np.square(chunk - centre[..., None]).sum(-1) + step * (step * (seen * share))
        mean, seen = mean + step * share, seen + count
    return mean, squares


@plant.right("var")
def welford(x: Array, *, correction: float, **over: Any) -> Array:
    rows = as_rows(x, **over)
    return welford_moments(rows)[1] / np.float32(max(rows.shape[-1] - correction, 0))


@plant.wrong("var")
def subtracts_the_squared_mean(x: Array, *, correction: float, **over: Any) -> Array:
    rows = as_rows(x, **over)
    squares = np.square(rows).sum(-1) - rows.sum(-1) * times_the_reciprocal(x, **over)
    two_pass = welford(x, correction=correction, **over)
    one_pass = squares / np.float32(max(rows.shape[-1] - correction, 0))
    return np.where(np.isfinite(one_pass), one_pass, two_pass)


@plant.right("logsumexp")
def shifts_by_the_greatest(x: Array, **over: Any) -> Array:
    rows = as_rows(x, **over)
    top = np.nan_to_num(rows.max(-1, initial=-np.inf), posinf=0, neginf=0)
    return top + np.log(np.exp(rows - top[..., None]).sum(-1))


@plant.wrong("logsumexp")
def shifts_down_only(x: Array, **over: Any) -> Array:
    rows = as_rows(x, **over)
    top = np.nan_to_num(rows.max(-1, initial=0), posinf=0)
    return top + np.log(np.exp(rows - top[..., None]).sum(-1))


def _scan(x: Array, axis: int | None, include_initial: bool, carried_blocks: int | None) -> Array:
    """Scans blocks of 64, then adds to each the totals of those before it."""
    rows = np.moveaxis(x, axis or 0, -1)
    blocks = in_blocks(rows, 64).cumsum(-1, x.dtype)
    totals = blocks[..., :-1, -1:].copy()
    blocks[..., 1:, :] += totals if carried_blocks == 1 else totals.cumsum(-2, x.dtype)
    sums = blocks.reshape(*rows.shape[:-1], blocks.shape[-2] * 64)[..., : rows.shape[-1]]
    initial = np.zeros((*rows.shape[:-1], int(include_initial)), x.dtype)
    return np.moveaxis(np.concatenate([initial, sums], -1), -1, axis or 0)


@plant.right("cumulative_sum")
def scans_in_blocks(x: Array, *, axis: int | None, include_initial: bool) -> Array:
    return _scan(x, axis, include_initial, None)


@plant.wrong("cumulative_sum")
def carries_one_block_only(x: Array, *, axis: int | None, include_initial: bool) -> Array:
    return _scan(x, axis, include_initial, 1)
