"""Bridges between canonical conventions and MindSpore's that several families need."""

from typing import Any

from ..framework import Ints, Tensor, ms, ops


def from_front(indices: Tensor, extent: int | Ints) -> Tensor:
    """MindSpore's kernels take no index that counts from the end."""
    if indices.size == 0:
        return indices
    return ops.select(indices < 0, indices + ms.Tensor(extent, indices.dtype), indices)


def long(indices: Tensor) -> Tensor:
    return ops.cast(indices, ms.int64)


def axis_list(axis: Ints | None) -> Ints:
    """MindSpore spells every axis as an empty list."""
    return () if axis is None else axis


def dtype_named(name: str) -> Any:
    return getattr(ms, "bool_" if name == "bool" else name)


def bare_if_single(parts: tuple[Tensor, ...]) -> Tensor | tuple[Tensor, ...]:
    """A node with one output gives it bare."""
    return parts[0] if len(parts) == 1 else parts


def permutation(axes: Ints) -> Ints:
    return tuple([axis % len(axes) for axis in axes])
