from typing import Any

from ....harness.lowering import Lowerings, Site
from ..framework import Tensor, ms, ops
from .dialect import long

table = Lowerings()


@table.lowers("argmax")
def argmax(x: Tensor, *, axis: int | None, keepdims: bool) -> Tensor:
    return with_kept_axes(ops.argmax(x, axis, keepdims), x, axis, keepdims)


@table.lowers("argmin")
def argmin(x: Tensor, *, axis: int | None, keepdims: bool) -> Tensor:
    return with_kept_axes(long(ops.argmin(x, axis, keepdims)), x, axis, keepdims)


def with_kept_axes(index: Tensor, x: Tensor, axis: int | None, keepdims: bool) -> Tensor:
    """MindSpore documents that it ignores `keepdims` without an axis."""
    return index.reshape((1,) * x.ndim) if keepdims and axis is None else index


@table.lowers("argwhere")
def argwhere(x: Tensor) -> Tensor:
    if x.ndim == 0:
        raise NotImplementedError("NonZero documents a rank of at least 1")
    return ops.argwhere(x)


@table.lowers("topk")
def topk(x: Tensor, *, k: int, axis: int, largest: bool, sorted: bool) -> tuple[Tensor, Tensor]:
    if k == 0:
        raise NotImplementedError("TopK says that k must be positive")
    values, indices = ops.topk(x, k, axis, largest, sorted)
    return values, long(indices)


@table.lowers("sort", when=lambda site: not site.attrs["stable"])
def sort(x: Tensor, *, axis: int, descending: bool, **_: Any) -> tuple[Tensor, Tensor]:
    values, indices = ops.sort(x, axis, descending)
    return values, long(indices)


table.lacks("sort", reason="MindSpore's Sort promises no order among ties, so there is no stable sort")


@table.lowers("in_top_k")
def in_top_k(predictions: Tensor, targets: Tensor, *, k: int) -> Tensor:
    return ops.InTopK(k)(predictions, ops.cast(targets, ms.int32))


@table.lowers("searchsorted")
def searchsorted(x1: Tensor, x2: Tensor, *, side: str) -> Tensor:
    if x1.dtype not in (ms.float32, ms.float64, ms.int8, ms.int16, ms.int32, ms.int64):
        # It logs this once per process, and raises `bad_function_call` every time.
        raise NotImplementedError("SearchSorted has no CPU kernel for this dtype")
    return ops.searchsorted(x1, x2, right=side == "right")


def _row_by_row(site: Site, side: str) -> bool:
    return site.attrs["side"] == side and all(operand.rank == 2 for operand in site.operands)


@table.lowers("searchsorted", "LowerBound", when=lambda site: _row_by_row(site, "left"))
def lower_bound(x1: Tensor, x2: Tensor, **_: Any) -> Tensor:
    return ops.LowerBound(ms.int64)(x1, x2)


@table.lowers("searchsorted", "UpperBound", when=lambda site: _row_by_row(site, "right"))
def upper_bound(x1: Tensor, x2: Tensor, **_: Any) -> Tensor:
    return ops.UpperBound(ms.int64)(x1, x2)


def _unique_in(site: Site, *, ascending: bool, padded: bool) -> bool:
    return site.attrs["sorted"] == ascending and (site.attrs["fill_value"] is not None) == padded


@table.lowers("unique", "Unique", when=lambda site: _unique_in(site, ascending=False, padded=False))
def unique(x: Tensor, **_: Any) -> tuple[Tensor, Tensor]:
    values, inverse = ops.unique(x)
    return values, long(inverse)


@table.lowers("unique", "UniqueWithPad", when=lambda site: _unique_in(site, ascending=False, padded=True))
def unique_with_pad(x: Tensor, *, fill_value: int, **_: Any) -> tuple[Tensor, Tensor]:
    values, inverse = ops.UniqueWithPad()(x.reshape((x.size,)), ms.Tensor(fill_value, x.dtype))
    return values, long(inverse).reshape(x.shape)


table.lacks("unique", reason="MindSpore's CPU kernels give distinct values only as they first appear")


@table.lowers("unique_consecutive")
def unique_consecutive(x: Tensor, *, axis: int | None) -> tuple[Tensor, Tensor, Tensor]:
    values, inverse, counts = ops.UniqueConsecutive(True, True, axis)(x)
    return values, long(inverse), long(counts)


@table.lowers("sub_and_filter")
def sub_and_filter(x: Tensor, *, max_num: int, offset: int) -> tuple[Tensor, Tensor]:
    values, positions = ops.SubAndFilter()(x, max_num, offset)
    return values, long(positions)


@table.lowers("no_repeat_ngram")
def no_repeat_ngram(state_seq: Tensor, log_probs: Tensor, *, ngram_size: int) -> Tensor:
    return ops.NoRepeatNGram(ngram_size)(ops.cast(state_seq, ms.int32), log_probs)


table.lacks("compute_accidental_hits", reason="MindSpore registers no CPU kernel for ComputeAccidentalHits")
table.lacks("nonzero_with_value", reason="MindSpore has NonZeroWithValue only on Ascend")
table.lacks("generate_eod_mask", reason="MindSpore registers no CPU kernel for GenerateEodMask")
table.lacks("get_valid_counts", reason="MindSpore has no op that compacts boxes by their scores")
table.lacks(
    "non_max_suppression",
    reason="MindSpore's NMSWithMask takes one image, has no classes or limits, and gives a mask, not rows",
)
