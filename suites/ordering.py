"""Ops that rank the elements along an axis. NaN is the greatest, and the two zeros are equal."""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np

from ..harness.allowed import Allowed
from ..harness.domains import Domain, indices
from ..harness.draw import Draw
from ..harness.dtypes import FLOATS, NUMBERS, Array, float_format
from ..harness.errors import require
from ..harness.op import Attr, Call, Op, call
from ..harness.program import TensorType
from .addressing import draw_indices, require_indices, require_within
from .signatures import axis_in


def same(a: Array, b: Array) -> Array:
    """Equal, or both NaN."""
    return (a == b) | ((a != a) & (b != b))


def lanes(x: Array, axis: int) -> Array:
    """With the axis last, and wide: NumPy misplaces NaN in bfloat16, and on some CPUs -inf in float16."""
    wide = x if x.dtype.kind in "iu" or x.dtype.itemsize > 2 else x.astype(np.float64)
    return np.moveaxis(wide, axis, -1)


def stable_order(x: Array, descending: bool) -> Array:
    """The positions that sort the last axis, with equal elements in their first order."""
    if not descending:
        return np.argsort(x, kind="stable")
    return x.shape[-1] - 1 - np.argsort(x[..., ::-1], kind="stable")[..., ::-1]


def repeated(x: Array) -> Array:
    """A mask of the elements that occur more than once along the last axis."""
    order = np.argsort(x)
    found = np.zeros(x.shape, bool)
    np.put_along_axis(found, order, tied(np.take_along_axis(x, order, -1)), -1)
    return found


def tied(ranked: Array) -> Array:
    """A mask of the elements that equal a neighbour along the last axis."""
    pairs = same(ranked[..., 1:], ranked[..., :-1])
    found = np.zeros(ranked.shape, bool)
    found[..., 1:] |= pairs
    found[..., :-1] |= pairs
    return found


def _leading(x: Allowed, k: int, axis: int, descending: bool, *, stable: bool) -> list[Allowed]:
    """The first `k` values in sorted order, and their positions."""
    rows = lanes(x.value, axis)
    order = stable_order(rows, descending)
    ranked = np.take_along_axis(rows, order, -1)
    ties = tied(ranked)
    values, positions = Allowed(x.dtype, ranked), Allowed.exact(order, "int64")
    if x.dtype in FLOATS and np.any(zeros := ties & (ranked == 0)):
        # A kernel that compares subnormals as zero may still copy them as they are, in any order.
        form = float_format(x.dtype)
        values = values.widened(np.where(zeros, form.tiny - form.subnormal, 0))
    if not stable:
        positions = positions.unchecked(ties)
    return [part.moved(lambda a: np.moveaxis(a[..., :k], -1, axis)) for part in (values, positions)]


def check_topk(
    outputs: list[Array], x: Array, *, k: int, axis: int, largest: bool, sorted: bool
) -> list[Array]:
    """The positions are distinct and hold the best `k` values, and each value is the one at its position."""
    values, positions, rows = (lanes(part, axis) for part in (*outputs, x))
    best = np.sort(rows)[..., ::-1][..., :k] if largest else np.sort(rows)[..., :k]
    inside = np.clip(positions, 0, rows.shape[-1] - 1)
    picked = np.take_along_axis(rows, inside, -1)
    right = same(picked, best) if sorted else same(np.sort(picked), np.sort(best)).all(-1, keepdims=True)
    right = right & (positions == inside) & ~repeated(positions)
    return [np.moveaxis(mask, -1, axis) for mask in (same(values, picked), right)]


def check_sort(outputs: list[Array], x: Array, *, axis: int, descending: bool, stable: bool) -> list[Array]:
    return check_topk(outputs, x, k=x.shape[axis], axis=axis, largest=descending, sorted=True)


def _draw_topk(d: Draw) -> Call:
    x = d.first(min_rank=1)
    axis = d.axis(x) if d.chance(0.6) else -1
    extent = x.shape[axis]
    k = d.choice((1, 2, 3, extent, d.integer(0, extent), d.integer(0, extent), max(extent - 1, 1), 5))
    return call(x, k=min(k, extent), axis=axis, largest=not d.chance(0.3), sorted=not d.chance(0.25))


def _infer_topk(x: TensorType, *, k: int, axis: int, **_: object) -> list[TensorType]:
    axis = axis_in(axis, x.rank)
    require(0 <= k <= x.shape[axis], f"k is {k}, but the axis has {x.shape[axis]} elements")
    values = x.shaped((*x.shape[:axis], k, *x.shape[axis + 1 :]))
    return [values, values.typed("int64")]


def _topk(x: Allowed, *, k: int, axis: int, largest: bool, sorted: bool) -> list[Allowed]:
    outputs = _leading(x, k, axis, largest, stable=False)
    return outputs if sorted or k < 2 else [output.unchecked() for output in outputs]


topk = Op(
    name="topk",
    family="search",
    summary="the k largest or smallest values along an axis, and their indices; ties in any order",
    dtypes=NUMBERS,
    operands="x",
    attrs={"k": Attr(int), "axis": Attr(int, -1), "largest": Attr(bool, True), "sorted": Attr(bool, True)},
    draw=_draw_topk,
    infer=_infer_topk,
    reference=_topk,
    propagates=False,
    check=check_topk,
    aliases=("TopK",),
)


def _draw_sort(d: Draw) -> Call:
    x = d.first(min_rank=1)
    return call(x, axis=d.axis(x), descending=d.chance(), stable=d.chance(0.4))


def _infer_sort(x: TensorType, *, axis: int, **_: object) -> list[TensorType]:
    axis_in(axis, x.rank)
    return [x, x.typed("int64")]


sort = Op(
    name="sort",
    family="search",
    summary="the values in order along an axis, and their indices; ties in any order unless stable",
    dtypes=NUMBERS,
    operands="x",
    attrs={"axis": Attr(int, -1), "descending": Attr(bool, False), "stable": Attr(bool, True)},
    draw=_draw_sort,
    infer=_infer_sort,
    reference=lambda x, *, axis, descending, stable: _leading(
        x, x.shape[axis], axis, descending, stable=stable
    ),
    propagates=False,
    check=check_sort,
    aliases=("Sort",),
)


def _draw_arg_extreme(d: Draw) -> Call:
    x = d.first()
    if x.size:
        return call(x, axis=d.axis(x) if x.rank and d.chance(0.85) else None, keepdims=d.chance(0.4))
    x = x if any(x.shape) else d.shaped(*x.shape, 2)
    axis = d.choice([axis for axis, extent in enumerate(x.shape) if extent])
    return call(x, axis=d.spelt(axis, x.rank), keepdims=d.chance(0.4))


def _infer_arg_extreme(x: TensorType, *, axis: int | None, keepdims: bool) -> TensorType:
    axes = range(x.rank) if axis is None else [axis_in(axis, x.rank)]
    require(all(x.shape[a] for a in axes), "has no value over an empty axis")
    kept = [1 if a in axes else extent for a, extent in enumerate(x.shape) if keepdims or a not in axes]
    return TensorType("int64", tuple(kept))


def _arg_extreme(name: str, word: str, function: Callable[..., Any], *aliases: str) -> Op:
    return Op(
        name=name,
        family="search",
        summary=f"the index of the first {word} element, or of the first NaN",
        dtypes=NUMBERS,
        operands="x",
        attrs={"axis": Attr(int | None, None), "keepdims": Attr(bool, False)},
        draw=_draw_arg_extreme,
        infer=_infer_arg_extreme,
        reference=lambda x, **attrs: Allowed.exact(function(x.value, **attrs), "int64"),
        propagates=False,
        aliases=aliases,
    )


argmax = _arg_extreme("argmax", "greatest", np.argmax, "Argmax")
argmin = _arg_extreme("argmin", "least", np.argmin, "ArgMin", "ArgminV2")


def _draw_in_top_k(d: Draw) -> Call:
    scores = d.first(2, 2, empty=False)
    rows, classes = scores.shape
    return call(scores, draw_indices(d, rows), k=d.choice((1, classes // 2 + 1, d.integer(1, classes + 1))))


def _infer_in_top_k(predictions: TensorType, targets: TensorType, *, k: int) -> TensorType:
    require(predictions.rank == 2, f"predictions must be a matrix, but is {predictions}")
    require_indices(targets, "targets")
    require(targets.shape == predictions.shape[:1], "needs one target for each row of predictions")
    require(k >= 1, f"k must be positive, but is {k}")
    return targets.typed("bool")


def _in_top_k(predictions: Allowed, targets: Allowed, *, k: int) -> Allowed:
    scores = predictions.value
    require_within(targets.value, 0, scores.shape[1])
    ahead = np.sum(scores > np.take_along_axis(scores, targets.value[:, None], 1), axis=1)
    # No standard has this op, and NaN may count as ahead, as behind, or as a miss for the whole row.
    return Allowed.exact(ahead < k).unchecked(np.isnan(scores).any(axis=1))


in_top_k = Op(
    name="in_top_k",
    family="search",
    summary="whether fewer than k scores of a row exceed its target's",
    dtypes=FLOATS,
    operands="predictions targets",
    auxiliary=("targets",),
    attrs={"k": Attr(int)},
    draw=_draw_in_top_k,
    infer=_infer_in_top_k,
    reference=_in_top_k,
    domains=lambda predictions, targets, **_: [None, indices(predictions.shape[1])],
    propagates=False,
    aliases=("InTopK", "InTopKD"),
)


def _draw_searchsorted(d: Draw) -> Call:
    sequence = d.first(1, d.choice((2, 2, 1, 5)) if d.existing is None else 5)
    batch = sequence.shape[:-1]
    shape = (*batch, d.extent(17, empty=True)) if batch else d.shape(0, 3, most=600)
    return call(sequence, d.tensor(*shape), side=d.choice(("left", "right")))


def _infer_searchsorted(x1: TensorType, x2: TensorType, **_: object) -> TensorType:
    require(x1.rank >= 1, "the sorted sequence needs an axis")
    require(x1.rank == 1 or x1.shape[:-1] == x2.shape[:-1], f"{x1} and {x2} differ before their last axes")
    return x2.typed("int64")


def _searchsorted(x1: Allowed, x2: Allowed, *, side: Any) -> Allowed:
    sequence, sought = x1.value, x2.value
    require(same(np.sort(sequence), sequence).all(), "x1 must be in ascending order, with any NaN last")
    if x1.ndim == 1:
        return Allowed.exact(np.searchsorted(sequence, sought, side), "int64")
    # In a stable sort of both, count the sequence's elements that come before each value.
    parts = (sought, sequence) if side == "left" else (sequence, sought)
    split = parts[0].shape[-1]
    order = np.argsort(np.concatenate(parts, -1), kind="stable")
    before = np.empty_like(order)
    np.put_along_axis(before, order, np.cumsum(order >= split if side == "left" else order < split, -1), -1)
    return Allowed.exact(before[..., :split] if side == "left" else before[..., split:], "int64")


searchsorted = Op(
    name="searchsorted",
    family="search",
    summary="where each value would go in a sorted sequence, or row by row in several",
    dtypes=NUMBERS,
    operands="x1 x2",
    attrs={"side": Attr(Literal["left", "right"], "left")},
    draw=_draw_searchsorted,
    infer=_infer_searchsorted,
    reference=_searchsorted,
    domains=lambda *_, **__: [Domain(lambda stack, rng: np.sort(lanes(stack, -1)))],
    propagates=False,
    aliases=("LowerBound", "UpperBound"),
)
