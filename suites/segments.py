"""Reductions over the elements that share an id or a coordinate."""

import math
from typing import Literal, get_args

import numpy as np
from numpy.random import Generator

from ..harness.allowed import Allowed, summed
from ..harness.domains import Domain, headroom, indices
from ..harness.draw import Draw
from ..harness.dtypes import FLOATS, NUMBERS, Array, float_format, integer_range
from ..harness.errors import require
from ..harness.op import Attr, Call, Op, call
from ..harness.program import DYNAMIC, TensorType
from .addressing import draw_indices, require_indices, require_within
from .combining import (
    folded,
    likely_crowd,
    multipliable,
    replaced,
    row_targets,
    slot_extremes,
    slot_products,
    slot_sums,
)
from .filling import filled, require_held
from .signatures import Ints, Number

SegmentReduction = Literal["sum", "mean", "prod", "max", "min"]


def _empty_value(dtype: str, reduction: str) -> Number:
    largest = float(float_format(dtype).max) if dtype in FLOATS else 0
    lowest, highest = (-largest, largest) if dtype in FLOATS else integer_range(dtype)
    return {"prod": 1, "max": lowest, "min": highest}.get(reduction, 0)


def _draw_slots(d: Draw, terms: int) -> int:
    return d.choice((2, 3, 1, terms // 3 + 1, min(terms, 300) + 2, d.extent()))


def _draw_segment_reduce(d: Draw) -> Call:
    x = d.first(min_rank=1)
    rows = x.shape[0]
    reduction = d.choice([name for name in get_args(SegmentReduction) if name != "mean" or x.dtype in FLOATS])
    ascending = d.chance(0.8 if reduction == "mean" else 0.5)
    segments = 0 if ascending and not rows else min(_draw_slots(d, rows), 2 * rows + 2)
    fill = 0 if ascending and reduction in ("max", "min") else None
    if d.chance(0.125):
        fill = d.choice((None, 0, 7))
    ids = draw_indices(d, rows)
    return call(x, ids, reduction=reduction, num_segments=segments, sorted=ascending, fill_value=fill)


def _infer_segment_reduce(
    x: TensorType,
    ids: TensorType,
    *,
    reduction: str,
    num_segments: int,
    fill_value: Number | None,
    **_: object,
) -> TensorType:
    require_indices(ids, "segment_ids")
    require(x.rank and ids.shape == x.shape[:1], f"needs one id for each row of {x}, but got {ids}")
    require(num_segments >= 0, "num_segments is negative")
    require(x.dtype in FLOATS or reduction != "mean", "the reduction mean needs a float dtype")
    require_held("fill_value", fill_value or 0, x.dtype)
    return x.shaped((num_segments, *x.shape[1:]))


def _segment_reduce(
    x: Allowed, ids: Allowed, *, reduction: str, num_segments: int, sorted: bool, fill_value: Number | None
) -> Allowed:
    require_within(ids.value, 0, num_segments)
    if sorted:
        require(np.all(np.diff(ids.value) >= 0), "segment_ids must be in ascending order")
        require(ids.value.max(initial=-1) == num_segments - 1, "sorted ids must end at num_segments - 1")
    width = math.prod(x.shape[1:])
    terms, targets, slots = x.reshape((-1,)), row_targets(ids.value, width), num_segments * width
    counts = np.bincount(targets, minlength=slots)
    if reduction == "sum":
        result = slot_sums(terms, targets, slots)
    elif reduction == "mean":
        result = _slot_means(terms, targets, np.maximum(counts, 1))
    elif reduction == "prod":
        result = slot_products(
            terms, targets, slots, accumulator="float64" if x.dtype == "float64" else "float32"
        )
    else:
        result = slot_extremes(np.maximum if reduction == "max" else np.minimum, terms, targets, slots)
    fill = filled((), _empty_value(x.dtype, reduction) if fill_value is None else fill_value, x.dtype)
    return replaced(fill, result, counts > 0).reshape((num_segments, *x.shape[1:]))


def _slot_means(terms: Allowed, targets: Array, counts: Array) -> Allowed:
    """As for `mean`, the sum and the count's reciprocal may each be rounded."""

    def mean(a: Array) -> Array:
        return folded(np.add, 0, a, targets, counts.size) / counts

    return summed(mean, terms, terms=counts, roundings=3, divisor=counts)


def _segment_domains(
    x: TensorType, _: TensorType, *, reduction: str, num_segments: int, sorted: bool, **__: object
) -> list[Domain | None]:
    def ascending(stack: Array, rng: Generator) -> Array:
        ids = np.sort(indices(num_segments).fit(stack, rng))
        ids[:, -1:] = num_segments - 1
        return ids

    crowd = likely_crowd(x.shape[0], num_segments)
    values = {"sum": headroom, "mean": headroom, "prod": multipliable}.get(reduction)
    return [values and values(x, crowd), Domain(ascending) if sorted else indices(num_segments)]


segment_reduce = Op(
    name="segment_reduce",
    family="reduction",
    summary="the rows of each id reduced; an empty segment gives fill_value, else the finite identity",
    dtypes=NUMBERS,
    operands="x segment_ids",
    auxiliary=("segment_ids",),
    attrs={
        "reduction": Attr(SegmentReduction, "sum"),
        "num_segments": Attr(int),
        # A promise that the ids ascend and end at num_segments - 1, which sizes a sorted kernel's result.
        "sorted": Attr(bool, False),
        # None: 0 for sum and mean, 1 for prod, the lowest finite value for max and the highest for min.
        "fill_value": Attr(Number | None, None),
    },
    draw=_draw_segment_reduce,
    infer=_infer_segment_reduce,
    reference=_segment_reduce,
    domains=_segment_domains,
    propagates=False,
    aliases=(
        *("UnsortedSegmentSumD", "UnsortedSegmentProd", "UnsortedSegmentMax", "UnsortedSegmentMin"),
        *("SegmentSum", "SegmentMean", "SegmentProd", "SegmentMax", "SegmentMin"),
    ),
)


def _draw_bincount(d: Draw) -> Call:
    weights = d.first(1, 1)
    return call(draw_indices(d, weights.size), weights, size=_draw_slots(d, weights.size))


def _infer_bincount(x: TensorType, weights: TensorType, *, size: int) -> TensorType:
    require_indices(x, "x")
    require(
        x.rank == 1 and x.shape == weights.shape, f"needs two vectors of one length, not {x} and {weights}"
    )
    require(size >= 0, "size is negative")
    return weights.shaped((size,))


def _bincount(x: Allowed, weights: Allowed, *, size: int) -> Allowed:
    require(np.all(x.value >= 0), "x has a negative element")
    kept = x.value < size
    return slot_sums(weights[kept], x.value[kept], size)


bincount = Op(
    name="bincount",
    family="reduction",
    summary="the sum of the weights of each value below size; larger values are dropped",
    dtypes=NUMBERS,
    operands="x weights",
    auxiliary=("x",),
    attrs={"size": Attr(int)},
    draw=_draw_bincount,
    infer=_infer_bincount,
    reference=_bincount,
    domains=lambda x, weights, *, size: [
        indices(size + 2),
        headroom(weights, likely_crowd(x.size, size + 2)),
    ],
    aliases=("Bincount",),
)


def _draw_coalesce(d: Draw) -> Call:
    values = d.first(1, 1)
    shape = tuple(d.extent() for _ in range(d.choice((2, 1, 3))))
    return call(d.tensor(len(shape), values.size, dtype="int64"), values, size=shape)


def _infer_coalesce(coordinates: TensorType, values: TensorType, *, size: Ints) -> list[TensorType]:
    require(size and min(size) > 0 and math.prod(size) < 2**62, "size must be one or more positive extents")
    require(values.rank == 1, f"values must be a vector, but is {values}")
    expected = TensorType("int64", (len(size), values.size))
    require(coordinates == expected, f"indices must be {expected}, but is {coordinates}")
    return [coordinates.shaped((len(size), DYNAMIC)), values.shaped((DYNAMIC,))]


def _coalesce(coordinates: Allowed, values: Allowed, *, size: Ints) -> list[Allowed]:
    require_within(coordinates.value.T, 0, np.array(size))
    flat = np.ravel_multi_index(tuple(coordinates.value), size)
    _, first, targets = np.unique(flat, return_index=True, return_inverse=True)
    return [coordinates[:, first], slot_sums(values, targets, first.size)]


def _coalesce_domains(_: TensorType, values: TensorType, *, size: Ints) -> list[Domain]:
    inside = Domain(lambda stack, rng: rng.integers(0, np.array(size)[:, None], stack.shape))
    return [inside, headroom(values, likely_crowd(values.size, math.prod(size)))]


coalesce = Op(
    name="coalesce",
    family="scatter",
    summary="a sparse tensor's distinct coordinates in row-major order, and the sum of the values at each",
    dtypes=NUMBERS,
    operands="indices values",
    auxiliary=("indices",),
    attrs={"size": Attr(Ints)},
    draw=_draw_coalesce,
    infer=_infer_coalesce,
    reference=_coalesce,
    domains=_coalesce_domains,
    propagates=False,
    aliases=("Coalesce",),
)
