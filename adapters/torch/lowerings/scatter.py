from __future__ import annotations

from ....harness.lowering import Lowerings, Site
from ..framework import torch

Tensors = tuple["torch.Tensor", ...]

REDUCE = {"add": "sum", "mul": "prod", "max": "amax", "min": "amin"}

table = Lowerings()


def from_the_front(indices: torch.Tensor, extent: int) -> torch.Tensor:
    """Only indexing takes negative positions; the scatter and index ops do not."""
    return torch.where(indices < 0, indices + extent, indices)


def _writes_or_adds(site: Site) -> bool:
    return site.attrs["reduction"] in ("none", "add", "sub")


@table.lowers("scatter_nd", when=_writes_or_adds)
def index_put(
    x: torch.Tensor, indices: torch.Tensor, updates: torch.Tensor, *, reduction: str
) -> torch.Tensor:
    signed = -updates if reduction == "sub" else updates
    return torch.index_put(x, indices.unbind(-1), signed, accumulate=reduction != "none")


@table.lowers(
    "scatter_nd", "index_add", when=lambda site: _writes_or_adds(site) and site.operands[1].shape[1:] == (1,)
)
def index_add(
    x: torch.Tensor, indices: torch.Tensor, updates: torch.Tensor, *, reduction: str
) -> torch.Tensor:
    rows = from_the_front(indices[:, 0], len(x))
    if reduction == "none":
        return torch.index_copy(x, 0, rows.long(), updates)
    return torch.index_add(x, 0, rows, updates, alpha=-1 if reduction == "sub" else 1)


@table.lowers("scatter_nd", "index_reduce", when=lambda site: not _writes_or_adds(site))
def index_reduce(
    x: torch.Tensor, indices: torch.Tensor, updates: torch.Tensor, *, reduction: str
) -> torch.Tensor:
    if reduction == "div":
        raise NotImplementedError("no scatter of PyTorch divides")
    if indices.shape[-1] > 1:
        raise NotImplementedError("index_reduce addresses one axis")
    rows = from_the_front(indices.flatten(), len(x))
    return torch.index_reduce(x, 0, rows, updates.reshape(len(rows), *x.shape[1:]), REDUCE[reduction])


@table.lowers("put_along_axis")
def scatter(
    x: torch.Tensor, indices: torch.Tensor, values: torch.Tensor, *, axis: int, reduction: str
) -> torch.Tensor:
    positions = from_the_front(indices, x.shape[axis]).long()
    if reduction == "none":
        return torch.scatter(x, axis, positions, values)
    if reduction == "add":
        return torch.scatter_add(x, axis, positions, values)
    return torch.scatter_reduce(x, axis, positions, values, REDUCE[reduction])


@table.lowers("update_cache", composed=True)
def update_cache(
    x: torch.Tensor, indices: torch.Tensor, updates: torch.Tensor, *, max_num: int
) -> torch.Tensor:
    kept = (indices >= 0) & (indices < max_num)
    return torch.index_put(x, (indices[kept],), updates[kept])


table.lacks("cache_swap_table", reason="PyTorch has no op that swaps rows of an embedding cache")


@table.lowers("masked_scatter")
def masked_scatter(x: torch.Tensor, mask: torch.Tensor, source: torch.Tensor) -> torch.Tensor:
    return torch.masked_scatter(x, mask, source)


@table.lowers("masked_select_grad")
def masked_select_grad(x: torch.Tensor, mask: torch.Tensor, dy: torch.Tensor) -> torch.Tensor:
    """Autograd sums the result back to the shape of `x` in the same way."""
    if not x.is_floating_point():
        raise NotImplementedError("autograd has no gradients of integers")
    return torch.ops.aten.masked_select_backward(dy, x, mask).sum_to_size(x.shape)


@table.lowers("coalesce")
def coalesce(indices: torch.Tensor, values: torch.Tensor, *, size: tuple[int, ...]) -> Tensors:
    merged = torch.sparse_coo_tensor(indices, values, size).coalesce()
    return merged.indices(), merged.values()


@table.lowers("bincount")
def bincount(x: torch.Tensor, weights: torch.Tensor, *, size: int) -> torch.Tensor:
    if weights.dtype not in (torch.float32, torch.float64):
        raise NotImplementedError("torch.bincount sums weights of any other dtype as float64")
    return torch.bincount(x, weights, minlength=size)[:size]


def empty_value(x: torch.Tensor, reduction: str, fill_value: float | None) -> float:
    if fill_value is not None:
        return fill_value
    limits = torch.finfo(x.dtype) if x.is_floating_point() else torch.iinfo(x.dtype)
    return {"prod": 1, "max": limits.min, "min": limits.max}.get(reduction, 0)


@table.lowers("segment_reduce")
def scatter_reduce(
    x: torch.Tensor,
    segment_ids: torch.Tensor,
    *,
    reduction: str,
    num_segments: int,
    sorted: bool,
    fill_value: float | None,
) -> torch.Tensor:
    empty = x.new_full((num_segments, *x.shape[1:]), empty_value(x, reduction, fill_value))
    ids = segment_ids.long().reshape(len(x), *[1] * (x.ndim - 1)).expand_as(x)
    return torch.scatter_reduce(empty, 0, ids, x, REDUCE.get(reduction, reduction), include_self=False)


def _fills_with_the_identity(site: Site) -> bool:
    attrs = site.attrs
    return attrs["sorted"] and attrs["reduction"] in ("sum", "prod") and attrs["fill_value"] is None


@table.lowers("segment_reduce", "segment_reduce", when=_fills_with_the_identity)
def segment_reduce(
    x: torch.Tensor, segment_ids: torch.Tensor, *, reduction: str, num_segments: int, **_: object
) -> torch.Tensor:
    lengths = torch.bincount(segment_ids, minlength=num_segments)
    return torch.segment_reduce(x, reduction, lengths=lengths)
