"""Searches whose results have as many elements as the data dictates."""

from typing import Any

import numpy as np
from numpy.random import Generator

from ..harness.allowed import Allowed, joined
from ..harness.domains import Domain, indices
from ..harness.draw import Draw
from ..harness.dtypes import NUMBERS, REALS, UNSIGNED, Array, integer_range
from ..harness.errors import require
from ..harness.op import Attr, Call, Op, call
from ..harness.program import DYNAMIC, TensorType
from .addressing import INDEX_DTYPES, dealt
from .filling import filled, require_held
from .ordering import repeated, same
from .signatures import axis_in

_FOUND = TensorType("int64", (DYNAMIC,))


def _with_zeros(stack: Array, rng: Generator) -> Array:
    shares = rng.choice([0, 0.1, 0.5, 0.5, 0.5, 0.9, 1], (len(stack), *(1,) * (stack.ndim - 1)))
    return np.where(rng.random(stack.shape) < shares, np.zeros_like(stack), stack)


argwhere = Op(
    name="argwhere",
    family="search",
    summary="the coordinates of the non-zero elements, one row each, in row-major order",
    dtypes=REALS,
    operands="x",
    draw=lambda d: call(d.first()),
    infer=lambda x: TensorType("int64", (DYNAMIC, x.rank)),
    reference=lambda x: Allowed.exact(np.argwhere(x.value), "int64"),
    domains=lambda x: [Domain(_with_zeros)],
    propagates=False,
)


def _infer_nonzero_with_value(x: TensorType) -> list[TensorType]:
    require(x.rank >= 1, "x needs an axis")
    return [x.shaped((DYNAMIC,)), TensorType("int64", (x.rank, DYNAMIC)), TensorType("int64", ())]


def _nonzero_with_value(x: Allowed) -> list[Allowed]:
    found = np.nonzero(x.value)
    return [x[found], Allowed.exact(np.stack(found), "int64"), Allowed.exact(found[0].size, "int64")]


nonzero_with_value = Op(
    name="nonzero_with_value",
    family="search",
    summary="the non-zero values in row-major order, their coordinates (a row per axis) and their count",
    dtypes=NUMBERS,
    operands="x",
    draw=lambda d: call(d.first(min_rank=1)),
    infer=_infer_nonzero_with_value,
    reference=_nonzero_with_value,
    domains=lambda x: [Domain(_with_zeros)],
    propagates=False,
    aliases=("NonZeroWithValue", "NonZeroWithValueShape"),
)


def _with_runs(axis: int | None) -> Domain:
    """Half of the slices along the axis, or of all elements, repeat the one before."""

    def fit(stack: Array, rng: Generator) -> Array:
        rows = stack.reshape(len(stack), stack[0].size) if axis is None else np.moveaxis(stack, axis + 1, 1)
        fresh = rng.random(rows.shape[:2]) < 0.5
        sources = np.maximum.accumulate(np.arange(rows.shape[1]) * fresh, axis=1)
        rows = rows[np.arange(len(rows))[:, None], sources]
        return rows.reshape(stack.shape) if axis is None else np.moveaxis(rows, 1, axis + 1)

    return Domain(fit)


def _with_repeats(stack: Array, rng: Generator) -> Array:
    flat = _with_runs(None).fit(stack, rng).reshape(len(stack), stack[0].size)
    return flat[:, rng.permutation(flat.shape[1])].reshape(stack.shape)


def _draw_unique(d: Draw) -> Call:
    x = d.first() if d.existing or d.chance(0.4) else d.first(1, 1)
    fill = d.choice((0, 9 if x.dtype in UNSIGNED else -1)) if d.chance(0.2) else None
    return call(x, sorted=d.chance(0.6 if fill is None else 0.25), fill_value=fill)


def _infer_unique(x: TensorType, *, fill_value: int | None, **_: object) -> list[TensorType]:
    require_held("fill_value", fill_value or 0, x.dtype)
    return [x.shaped((DYNAMIC if fill_value is None else x.size,)), x.typed("int64")]


def _unique(x: Allowed, *, sorted: bool, fill_value: int | None) -> list[Allowed]:
    flat = x.value.ravel()
    values, first, inverse = np.unique(flat, return_index=True, return_inverse=True, equal_nan=False)
    if not sorted:
        order = np.argsort(first)
        values, inverse = values[order], np.argsort(order)[inverse]
    distinct = Allowed(x.dtype, values)
    if fill_value is not None:
        distinct = joined(np.concatenate, [distinct, filled((flat.size - values.size,), fill_value, x.dtype)])
    nan = np.isnan(flat)
    positions = Allowed.exact(inverse, "int64").unchecked(nan & (sorted and nan.sum() > 1))
    return [distinct, positions.reshape(x.shape)]


def check_unique(outputs: list[Array], x: Array, **attrs: Any) -> list[Array]:
    """NaNs are distinct and sort in any order, so each may point to any NaN that no other points to."""
    values, inverse = outputs[0], outputs[1].ravel()
    inside = np.clip(inverse, 0, values.size - 1)
    right = (inverse == inside) & same(values[inside], x.ravel()) & ~repeated(inverse)
    return [np.ones(values.shape, bool), right.reshape(x.shape)]


unique = Op(
    name="unique",
    family="search",
    summary="the distinct values, ascending or as they first appear, and each element's index among them",
    dtypes=NUMBERS,
    operands="x",
    # With a fill_value, the values are padded to as many as x has elements.
    attrs={"sorted": Attr(bool, True), "fill_value": Attr(int | None, None)},
    draw=_draw_unique,
    infer=_infer_unique,
    reference=_unique,
    domains=lambda x, **_: [Domain(_with_repeats)],
    propagates=False,
    check=check_unique,
    aliases=("Unique", "UniqueWithPad"),
)


def _draw_unique_consecutive(d: Draw) -> Call:
    x = d.first(min_rank=1)
    return call(x, axis=d.axis(x) if x.size and d.chance() else None)


def _infer_unique_consecutive(x: TensorType, *, axis: int | None) -> list[TensorType]:
    if axis is None:
        return [x.shaped((DYNAMIC,)), x.typed("int64"), _FOUND]
    axis = axis_in(axis, x.rank)
    require(x.size, "cannot compare the slices of an empty tensor")
    values = x.shaped((*x.shape[:axis], DYNAMIC, *x.shape[axis + 1 :]))
    return [values, TensorType("int64", (x.shape[axis],)), _FOUND]


def _unique_consecutive(x: Allowed, *, axis: int | None) -> list[Allowed]:
    rows = x.value.ravel() if axis is None else np.moveaxis(x.value, axis, 0)
    starts = np.ones(len(rows), bool)
    starts[1:] = np.any(rows[1:] != rows[:-1], axis=tuple(range(1, rows.ndim)))
    runs = np.cumsum(starts) - 1
    return [
        Allowed(x.dtype, np.moveaxis(rows[starts], 0, axis or 0)),
        Allowed.exact(runs.reshape(x.shape) if axis is None else runs, "int64"),
        Allowed.exact(np.bincount(runs), "int64"),
    ]


unique_consecutive = Op(
    name="unique_consecutive",
    family="search",
    summary="one element or slice for each run of equal ones, the run of each, and the runs' lengths",
    dtypes=NUMBERS,
    operands="x",
    attrs={"axis": Attr(int | None, None)},
    draw=_draw_unique_consecutive,
    infer=_infer_unique_consecutive,
    reference=_unique_consecutive,
    domains=lambda x, *, axis: [_with_runs(None if axis is None else axis % x.rank)],
    propagates=False,
    aliases=("UniqueConsecutive",),
)


def _infer_sub_and_filter(x: TensorType, *, max_num: int, offset: int) -> list[TensorType]:
    low, high = integer_range(x.dtype)
    require(x.rank == 1, f"x must be a vector, but is {x}")
    require(0 <= max_num <= high, f"max_num must be from 0 to {high}")
    require(low <= offset <= high - max_num, f"{x.dtype} cannot hold the range that starts at offset")
    return [x.shaped((DYNAMIC,)), _FOUND]


def _sub_and_filter(x: Allowed, *, max_num: int, offset: int) -> list[Allowed]:
    positions = np.flatnonzero((x.value >= offset) & (x.value < offset + max_num))
    return [Allowed(x.dtype, x.value[positions] - offset), Allowed.exact(positions, "int64")]


sub_and_filter = Op(
    name="sub_and_filter",
    family="search",
    summary="the values of x - offset that lie in [0, max_num), and their positions",
    dtypes=INDEX_DTYPES,
    operands="x",
    attrs={"max_num": Attr(int), "offset": Attr(int, 0)},
    draw=lambda d: call(d.first(1, 1), max_num=d.choice((4, 1, 10, 1000, 2**30)), offset=d.integer(-5, 5)),
    infer=_infer_sub_and_filter,
    reference=_sub_and_filter,
    propagates=False,
    aliases=("SubAndFilter",),
)


def _infer_accidental_hits(true_classes: TensorType, candidates: TensorType) -> list[TensorType]:
    require(true_classes.rank == 2 and candidates.rank == 1, "needs a matrix of classes and a vector of them")
    return [_FOUND, _FOUND, _FOUND.typed("float32")]


def _accidental_hits(true_classes: Allowed, candidates: Allowed) -> list[Allowed]:
    require(not repeated(candidates.value).any(), "a candidate is sampled twice")
    rows, _, positions = np.nonzero(true_classes.value[:, :, None] == candidates.value)
    weights = np.full(rows.size, np.finfo(np.float32).min)
    return [Allowed.exact(rows, "int64"), Allowed.exact(positions, "int64"), Allowed.exact(weights)]


def _accidental_hits_domains(_: TensorType, candidates: TensorType) -> list[Domain]:
    classes = 2 * candidates.size
    return [indices(classes), Domain(lambda stack, rng: dealt(rng, stack.shape, classes))]


compute_accidental_hits = Op(
    name="compute_accidental_hits",
    family="search",
    summary="for each true class that was sampled: its row, the candidate's position, and the lowest float32",
    dtypes=INDEX_DTYPES,
    operands="true_classes sampled_candidates",
    draw=lambda d: call(d.first(2, 2, most=1100), d.tensor(d.extent())),
    infer=_infer_accidental_hits,
    reference=_accidental_hits,
    domains=_accidental_hits_domains,
    propagates=False,
    aliases=("ComputeAccidentalHits",),
)
