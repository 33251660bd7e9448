"""Sorting, selection and search."""

from typing import Any

import numpy as np

from .hardware import as_rows, single
from .kernel import Array, Plant

plant = Plant()


def _searched(x: Array, axis: int | None, keepdims: bool) -> Array:
    return as_rows(x, None if axis is None else (axis,), keepdims)


@plant.right("argmax")
def finds_the_greatest_then_its_place(x: Array, **over: Any) -> Array:
    rows = _searched(x, **over)
    return ((rows == rows.max(-1, keepdims=True)) | np.isnan(rows)).argmax(-1)


@plant.wrong("argmax")
def later_blocks_win_ties(x: Array, **over: Any) -> Array:
    rows = _searched(x, **over)
    order = np.argsort(-(np.arange(rows.shape[-1]) // 32), kind="stable")
    return np.where(np.isnan(rows).any(-1), rows.argmax(-1), order[rows[..., order].argmax(-1)])


@plant.wrong("argmax")
def keeps_the_index_in_half(x: Array, **over: Any) -> Array:
    return _searched(x, **over).argmax(-1).astype(np.float16).astype(np.int64)


@plant.wrong("argmin", "int32")
def compares_as_singles(x: Array, **over: Any) -> Array:
    return single(_searched(x, **over)).argmin(-1)


@plant.wrong("argmin")
def gives_int32(x: Array, **over: Any) -> Array:
    return _searched(x, **over).argmin(-1).astype(np.int32)


def _order(x: Array, axis: int, descending: bool, later_first: bool = False) -> Array:
    if descending != later_first:
        order = x.shape[axis] - 1 - np.argsort(np.flip(x, axis), axis, kind="stable")
    else:
        order = np.argsort(x, axis, kind="stable")
    return np.flip(order, axis) if descending else order


def _picked(x: Array, order: Array, axis: int) -> tuple[Array, Array]:
    return np.take_along_axis(x, order, axis), order


@plant.right("sort")
def reverses_ties_unless_stable(
    x: Array, *, axis: int, descending: bool, stable: bool
) -> tuple[Array, Array]:
    return _picked(x, _order(x, axis, descending, later_first=not stable), axis)


@plant.wrong("sort")
def stable_up_to_16_only(x: Array, *, axis: int, descending: bool, stable: bool) -> tuple[Array, Array]:
    return _picked(x, _order(x, axis, descending, later_first=x.shape[axis] > 16), axis)


@plant.wrong("sort", "int32")
def negates_to_descend(x: Array, *, axis: int, descending: bool, stable: bool) -> tuple[Array, Array]:
    return _picked(x, _order(-x if descending else x, axis, descending=False), axis)


@plant.right("topk")
def prefers_later_ties(x: Array, *, k: int, axis: int, largest: bool, sorted: bool) -> tuple[Array, Array]:
    order = _order(x, axis, largest, later_first=True).take(np.arange(k), axis)
    return _picked(x, order if sorted else np.flip(order, axis), axis)


@plant.wrong("topk")
def unsorted_above_16(x: Array, *, k: int, sorted: bool, **attrs: Any) -> tuple[Array, Array]:
    return prefers_later_ties(x, k=k, sorted=sorted and k <= 16, **attrs)


@plant.wrong("topk")
def repeats_the_index_of_a_tie(x: Array, *, axis: int, **attrs: Any) -> tuple[Array, Array]:
    values, order = (np.moveaxis(part, axis, -1) for part in prefers_later_ties(x, axis=axis, **attrs))
    order[..., 1:] = np.where(values[..., 1:] == values[..., :-1], order[..., :-1], order[..., 1:])
    return np.moveaxis(values, -1, axis), np.moveaxis(order, -1, axis)


@plant.wrong("searchsorted")
def ignores_the_side_in_long_sequences(x1: Array, x2: Array, *, side: Any) -> Array:
    if x1.ndim > 1:
        raise NotImplementedError
    return np.searchsorted(x1, x2, "left" if len(x1) > 32 else side)


@plant.wrong("argwhere")
def takes_tiny_values_for_zero(x: Array) -> Array:
    return np.argwhere(x * x != 0)
