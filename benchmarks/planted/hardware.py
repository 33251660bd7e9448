"""What processors do to numbers, and how kernels lay their work out for them."""

import math

import numpy as np

from .kernel import Array, Ints

HALVES = ("float16", "bfloat16")


def single(x: Array) -> Array:
    return x.astype(np.float32)


def double(x: Array) -> Array:
    return x.astype(np.float64)


def flushed(x: Array) -> Array:
    return np.where(np.abs(x) < np.finfo(x.dtype).tiny, np.copysign(0, x), x).astype(x.dtype)


def fma(a: Array, b: Array, c: Array) -> Array:
    """In float32. The product is exact in float64."""
    return single(double(a) * double(b) + double(c))


def truncated(x: Array, bits: int) -> Array:
    """A float32 with only the leading `bits` of its fraction: 10 in TF32, 7 in bfloat16."""
    kept = np.array(x).view(np.int32) & np.int32(-1 << (23 - bits))
    return np.where(np.isnan(x), x, np.asarray(kept).view(np.float32))


def as_rows(x: Array, axis: Ints | None, keepdims: bool) -> Array:
    """The reduced axes merged into a last one, behind the shape of the result."""
    axes = range(x.ndim) if axis is None else sorted(a % x.ndim for a in axis)
    shape = [1 if a in axes else n for a, n in enumerate(x.shape) if keepdims or a not in axes]
    return np.moveaxis(x, axes, range(-len(axes), 0)).reshape(*shape, math.prod(x.shape[a] for a in axes))


def in_blocks(rows: Array, width: int) -> Array:
    """The last axis padded with zeros and cut into (blocks, width)."""
    blocks = -(-rows.shape[-1] // width)
    padded = np.zeros((*rows.shape[:-1], blocks * width), rows.dtype)
    padded[..., : rows.shape[-1]] = rows
    return padded.reshape(*rows.shape[:-1], blocks, width)


def running_total(rows: Array) -> Array:
    """The sum of the last axis, from left to right in its own dtype."""
    if not rows.shape[-1]:
        return np.zeros(rows.shape[:-1], rows.dtype)
    return np.add.accumulate(rows, -1, rows.dtype)[..., -1]
