"""Ops that keep every element once: new extents for the same order, or the same axes in a new order."""

import math
from dataclasses import replace

import numpy as np

from ..harness.allowed import Allowed
from ..harness.draw import Draw
from ..harness.dtypes import COMPLEX
from ..harness.errors import require
from ..harness.op import Attr, Call, call
from ..harness.program import TensorType
from .movement import movement, moving
from .signatures import Axes, Ints, axes_in, axis_in, same_type


def divisors(number: int) -> list[int]:
    """Those of a positive number, ascending."""
    small = [factor for factor in range(1, math.isqrt(number) + 1) if number % factor == 0]
    return sorted({*small, *(number // factor for factor in small)})


def _draw_reshape(d: Draw) -> Call:
    x = d.first()
    rank = d.integer(0 if x.size == 1 else 1, 5)
    left, extents = x.size or d.choice((2, 6, 1, 12)), []
    for _ in range(rank - 1):
        extents.append(d.choice(divisors(left)))
        left //= extents[-1]
    shape = list(d.permutation([*extents, left if x.size else 0])) if rank else []
    if rank and d.chance(0.4):
        shape[d.integer(0, rank - 1) if x.size else shape.index(0)] = -1
    return call(x, shape=tuple(shape))


def _infer_reshape(x: TensorType, *, shape: Ints) -> TensorType:
    stated = [extent for extent in shape if extent != -1]
    require(min(stated, default=0) >= 0, f"shape {list(shape)} has an extent below -1")
    require(len(shape) - len(stated) < 2, f"shape {list(shape)} has more than one -1")
    known = math.prod(stated)
    require(known or -1 not in shape, f"the -1 in shape {list(shape)} could be anything, beside a 0")
    result = x.shaped([x.size // known if extent == -1 else extent for extent in shape])
    require(result.size == x.size, f"the {x.size} elements of {x} do not fill shape {list(shape)}")
    return result


def _draw_flatten(d: Draw) -> Call:
    x = d.first()
    if x.rank == 0 or d.chance(0.25):
        return call(x)
    if x.rank > 1 and d.chance(0.3):
        return call(x, start_dim=1)
    start = d.integer(0, x.rank - 1)
    return call(x, start_dim=d.spelt(start, x.rank), end_dim=d.spelt(d.integer(start, x.rank - 1), x.rank))


def _infer_flatten(x: TensorType, *, start_dim: int, end_dim: int) -> TensorType:
    shape = x.shape or (1,)
    start, end = axis_in(start_dim, len(shape)), axis_in(end_dim, len(shape))
    require(start <= end, f"start_dim {start_dim} comes after end_dim {end_dim}")
    return x.shaped((*shape[:start], math.prod(shape[start : end + 1]), *shape[end + 1 :]))


def _flattened(x: Allowed, **attrs: int) -> Allowed:
    return x.reshape(_infer_flatten(TensorType(x.dtype, x.shape), **attrs).shape)


def _draw_squeeze(d: Draw) -> Call:
    x = d.first()
    if d.existing is None:
        shape = list(x.shape)
        for _ in range(min(d.choice((1, 2, 1, 0)), 5 - x.rank)):
            shape.insert(d.integer(0, len(shape)), 1)
        x = x.shaped(shape)
    units = d.permutation([axis for axis, extent in enumerate(x.shape) if extent == 1])
    if not units or d.chance(0.25):
        return call(x, axis=None)
    return call(x, axis=tuple(d.spelt(axis, x.rank) for axis in units[: d.integer(1, len(units))]))


def _infer_squeeze(x: TensorType, *, axis: Axes) -> TensorType:
    require(axis != (), "axis is an empty list; leave it out to remove every axis of one element")
    axes = axes_in(axis, x.rank)
    for place in () if axis is None else axes:
        require(x.shape[place] == 1, f"axis {place} of {x} does not have exactly one element")
    return x.shaped([extent for place, extent in enumerate(x.shape) if extent != 1 or place not in axes])


def _draw_expand_dims(d: Draw) -> Call:
    x = d.first(max_rank=4)
    return call(x, axis=d.spelt(d.integer(0, x.rank), x.rank + 1))


def infer_new_axis(x: TensorType, axis: int, extent: int) -> TensorType:
    place = axis_in(axis, x.rank + 1)
    return x.shaped((*x.shape[:place], extent, *x.shape[place:]))


def _draw_permutation(d: Draw) -> Call:
    x = d.first()
    axes = d.permutation(range(x.rank)[::-1])
    if x.rank > 1 and d.chance():
        # Kernels have paths of their own for swapping the last axes, and for moving channels last or back.
        *front, before, last = range(x.rank)
        moves = ((0, *range(2, x.rank), 1), (0, last, *range(1, last)))
        axes = d.choice(moves) if x.rank > 3 else (*front, last, before)
    return call(x, axes=tuple(d.spelt(axis, x.rank) for axis in axes) if d.chance(0.4) else axes)


def _infer_permutation(x: TensorType, *, axes: Ints) -> TensorType:
    require(len(axes) == x.rank, f"axes {list(axes)} must name each axis of {x}")
    return x.shaped([x.shape[axis] for axis in axes_in(axes, x.rank)])


def _conjugate_transposed(x: Allowed, *, axes: Ints) -> Allowed:
    return replace(x, value=np.conj(x.value)).moved(lambda part: np.transpose(part, axes))


identity = movement(
    "identity",
    "the operand, unchanged",
    lambda d: call(d.first()),
    same_type,
    lambda x: x,
    aliases=("IdentityN", "FakeQuantParam", "pass"),
    role="layout",
)
reshape = movement(
    "reshape",
    "the same elements in row-major order; in `shape`, 0 is an extent and one -1 is inferred",
    _draw_reshape,
    _infer_reshape,
    lambda x, *, shape: x.reshape(shape),
    attrs={"shape": Attr(Ints)},
    aliases=("ReshapeExt",),
    role="layout",
)
flatten = movement(
    "flatten",
    "the axes from `start_dim` to `end_dim`, both included, merged into one; a scalar becomes a vector",
    _draw_flatten,
    _infer_flatten,
    _flattened,
    attrs={"start_dim": Attr(int, 0), "end_dim": Attr(int, -1)},
    aliases=("nn.batch_flatten",),
    role="layout",
)
squeeze = movement(
    "squeeze",
    "without the given axes of one element, or without all such axes",
    _draw_squeeze,
    _infer_squeeze,
    moving(np.squeeze),
    attrs={"axis": Attr(Axes, None)},
    aliases=("Squeeze", "SqueezeV3"),
    role="layout",
)
expand_dims = movement(
    "expand_dims",
    "with a new axis of one element, which is `axis` of the result",
    _draw_expand_dims,
    lambda x, *, axis: infer_new_axis(x, axis, 1),
    moving(np.expand_dims),
    attrs={"axis": Attr(int, 0)},
    aliases=("Unsqueeze",),
    role="layout",
)
permute_dims = movement(
    "permute_dims",
    "axis i of the result is axis `axes[i]` of the operand",
    _draw_permutation,
    _infer_permutation,
    moving(np.transpose),
    attrs={"axes": Attr(Ints)},
    aliases=("transpose", "TransposeD"),
    role="layout",
)
conjugate_transpose = movement(
    "conjugate_transpose",
    "the complex conjugate of permute_dims",
    _draw_permutation,
    _infer_permutation,
    _conjugate_transposed,
    dtypes=(*COMPLEX, "float32", "int32"),
    attrs={"axes": Attr(Ints)},
    aliases=("ConjugateTranspose",),
)
