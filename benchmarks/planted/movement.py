"""Shapes, indexing and scatter."""

from typing import Any

import numpy as np

from .hardware import double, flushed, single
from .kernel import Array, Ints, Plant

plant = Plant()


@plant.right("permute_dims")
def gathers_by_strides(x: Array, *, axes: Ints) -> Array:
    return x.ravel()[np.arange(x.size).reshape(x.shape).transpose(axes)]


@plant.wrong("permute_dims")
def inverts_the_permutation_at_rank_5(x: Array, *, axes: Ints) -> Array:
    out = x.transpose(axes)
    return x.transpose(np.argsort(np.mod(axes, 5))).reshape(out.shape) if x.ndim == 5 else out


@plant.wrong("permute_dims")
def leaves_the_corner_tile_out(x: Array, *, axes: Ints) -> Array:
    out = x.transpose(axes).copy()
    if x.ndim > 1 and axes[-1] % x.ndim != x.ndim - 1 and min(out.shape[-2:]) > 32:
        out[..., 32:, 32:] = 0
    return out


@plant.right("concat")
def copies_through_flushing_registers(*parts: Array, axis: int) -> Array:
    return flushed(np.concatenate(parts, axis))


@plant.wrong("concat")
def stops_at_an_empty_operand(*parts: Array, axis: int) -> Array:
    seen = np.logical_and.accumulate([part.size > 0 for part in parts])
    return np.concatenate([part if ok else np.zeros_like(part) for part, ok in zip(parts, seen)], axis)


@plant.wrong("concat")
def holds_four_pointers(*parts: Array, axis: int) -> Array:
    return np.concatenate([*parts[:4], *map(np.zeros_like, parts[4:])], axis)


@plant.wrong("stack")
def wraps_the_axis_by_the_operands_rank(*parts: Array, axis: int) -> Array:
    return np.stack(parts, max(axis + parts[0].ndim, 0) if axis < 0 else axis)


@plant.wrong("squeeze")
def squeezes_every_unit_axis(x: Array, *, axis: Ints | None) -> Array:
    return x.squeeze()


@plant.wrong("reshape", "int64")
def copies_through_doubles(x: Array, *, shape: Ints) -> Array:
    return double(x).reshape(shape).astype(x.dtype)


@plant.wrong("tile")
def repeats_the_elements_of_a_vector(x: Array, *, repetitions: Ints) -> Array:
    return np.repeat(x, repetitions[0]) if x.ndim == len(repetitions) == 1 else np.tile(x, repetitions)


@plant.right("pad")
def crops_then_pads(x: Array, *, pad_width: tuple[Ints, ...], mode: Any, constant_values: float) -> Array:
    kept = tuple(slice(max(-before, 0), n - max(-after, 0)) for n, (before, after) in zip(x.shape, pad_width))
    fill: dict[str, Any] = {"constant_values": constant_values} if mode == "constant" else {}
    return np.pad(x[kept], np.maximum(pad_width, 0), mode, **fill)


@plant.wrong("pad")
def wide_reflections_repeat_the_edge(x: Array, *, mode: str, **attrs: Any) -> Array:
    wide = mode == "reflect" and np.max(attrs["pad_width"]) > 2
    return crops_then_pads(x, mode="symmetric" if wide else mode, **attrs)


def _sliced(x: Array, start: Ints, stop: Ints, step: Ints, axes: Ints) -> Array:
    for axis, *limits in zip(axes, start, stop, step):
        x = x.take(np.arange(x.shape[axis])[slice(*limits)], axis)
    return x


@plant.right("strided_slice")
def one_axis_at_a_time(x: Array, **attrs: Any) -> Array:
    return _sliced(x, **attrs)


@plant.wrong("strided_slice")
def never_reaches_the_front_going_back(x: Array, *, stop: Ints, axes: Ints, **attrs: Any) -> Array:
    clamped = tuple(end if end is None else max(end, -x.shape[axis]) for end, axis in zip(stop, axes))
    return _sliced(x, stop=clamped, axes=axes, **attrs)


@plant.wrong("take")
def clamps_negative_indices(x: Array, indices: Array, *, axis: int | None) -> Array:
    return x.take(np.maximum(indices, 0), axis)


@plant.wrong("take")
def holds_indices_in_a_byte(x: Array, indices: Array, *, axis: int | None) -> Array:
    return x.take(np.fmod(indices, 256), axis)


@plant.wrong("take_along_axis")
def selects_by_a_one_hot_product(x: Array, indices: Array, *, axis: int) -> Array:
    picked = np.take_along_axis(x, indices, axis)
    return picked + (x * 0).sum(axis, keepdims=True)


@plant.wrong("where")
def blends(condition: Array, x: Array, y: Array) -> Array:
    return single(condition) * x + single(~condition) * y


_COMBINE = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "max": np.maximum,
    "min": np.minimum,
}


def _rows(x: Array, indices: Array, updates: Array) -> tuple[Array, Array]:
    """One row of coordinates, and one slice, for each update."""
    places = indices.reshape(-1, indices.shape[-1])
    return places, updates.reshape(len(places), *x.shape[indices.shape[-1] :])


def _scattered(x: Array, places: Array, slices: Array, reduction: str) -> Array:
    if reduction == "none":
        x[tuple(places.T)] = slices
    else:
        _COMBINE[reduction].at(x, tuple(places.T), slices)
    return x


@plant.right("scatter_nd")
def last_duplicate_wins(x: Array, indices: Array, updates: Array, *, reduction: str) -> Array:
    return _scattered(x.copy(), *_rows(x, indices, updates), reduction)


@plant.right("scatter_nd")
def first_duplicate_wins(x: Array, indices: Array, updates: Array, *, reduction: str) -> Array:
    places, slices = _rows(x, indices, updates)
    return _scattered(x.copy(), places[::-1], slices[::-1], reduction)


@plant.wrong("scatter_nd")
def adds_without_atomics(x: Array, indices: Array, updates: Array, *, reduction: str) -> Array:
    places, slices = _rows(x, indices, updates)
    if reduction == "add":
        return _scattered(x.copy(), places, x[tuple(places.T)] + slices, "none")
    return _scattered(x.copy(), places, slices, reduction)


@plant.wrong("scatter_nd")
def scatters_in_place(x: Array, indices: Array, updates: Array, *, reduction: str) -> Array:
    return _scattered(x, *_rows(x, indices, updates), reduction)


@plant.wrong("scatter_nd")
def launches_one_block_of_64(x: Array, indices: Array, updates: Array, *, reduction: str) -> Array:
    places, slices = _rows(x, indices, updates)
    return _scattered(x.copy(), places[:64], slices[:64], reduction)


def _coordinates(indices: Array, axis: int) -> Array:
    grid = np.indices(indices.shape)
    grid[axis] = indices
    return grid.reshape(indices.ndim, indices.size).T


@plant.right("put_along_axis")
def in_shuffled_order(x: Array, indices: Array, values: Array, *, axis: int, reduction: str) -> Array:
    order = np.random.default_rng(0).permutation(indices.size)
    return _scattered(x.copy(), _coordinates(indices, axis)[order], values.ravel()[order], reduction)


@plant.wrong("put_along_axis")
def max_leaves_out_the_old_value(
    x: Array, indices: Array, values: Array, *, axis: int, reduction: str
) -> Array:
    places, out = _coordinates(indices, axis), x.copy()
    if reduction == "max":
        out[tuple(places.T)] = -np.inf
    return _scattered(out, places, values.ravel(), reduction)
