from collections.abc import Callable
from typing import Any

from ....harness.lowering import Lowerings, Site
from ..framework import Ints, Tensor, ms, ops

table = Lowerings()

KINDS = {"sum": "Sum", "mean": "Mean", "prod": "Prod", "max": "Max", "min": "Min"}

_SORTED_FILLS = {"sum": (None, 0), "mean": (None, 0), "prod": (None, 1), "max": (0,), "min": (0,)}
"""The values of `fill_value` that spell what each kernel documents for an empty segment."""
_UNSORTED_FILLS = {"sum": (None, 0), "prod": (None, 1), "max": (None,), "min": (None,)}


def _serves(reduction: str, fills: tuple[int | None, ...], *, needs_order: bool) -> Callable[[Site], bool]:
    def serves(site: Site) -> bool:
        ordered = site.attrs["sorted"] or not needs_order
        return ordered and site.attrs["reduction"] == reduction and site.attrs["fill_value"] in fills

    return serves


def sorted_segments(x: Tensor, ids: Tensor, *, reduction: str, **_: Any) -> Tensor:
    return getattr(ops, "Segment" + KINDS[reduction])()(x, ids)


def unsorted_segments(x: Tensor, ids: Tensor, *, reduction: str, num_segments: int, **_: Any) -> Tensor:
    if num_segments == 0:
        raise NotImplementedError("MindSpore documents that num_segments is positive")
    return getattr(ops, "UnsortedSegment" + KINDS[reduction])()(x, ids, num_segments)


for _reduction, _fills in _UNSORTED_FILLS.items():
    _when = _serves(_reduction, _fills, needs_order=False)
    table.lowers("segment_reduce", f"UnsortedSegment{KINDS[_reduction]}", when=_when)(unsorted_segments)
for _reduction, _fills in _SORTED_FILLS.items():
    _when = _serves(_reduction, _fills, needs_order=True)
    table.lowers("segment_reduce", f"Segment{KINDS[_reduction]}", when=_when)(sorted_segments)

table.lacks(
    "segment_reduce",
    reason="each of MindSpore's segment kernels has a fixed fill value, and none averages unsorted segments",
)


@table.lowers("bincount")
def bincount(x: Tensor, weights: Tensor, *, size: int) -> Tensor:
    return ops.Bincount()(ops.cast(x, ms.int32), ms.Tensor(size, ms.int32), weights)


@table.lowers("coalesce")
def coalesce(indices: Tensor, values: Tensor, *, size: Ints) -> tuple[Tensor, Tensor]:
    indices, values, _ = ops.Coalesce()(indices, values, ms.Tensor(size, ms.int64))
    return indices, values
