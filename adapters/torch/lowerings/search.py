from __future__ import annotations

from ....harness.lowering import Lowerings
from ..framework import torch

Tensors = tuple["torch.Tensor", ...]

table = Lowerings()


@table.lowers("topk")
def topk(x: torch.Tensor, *, k: int, axis: int, largest: bool, sorted: bool) -> Tensors:
    return torch.topk(x, k, dim=axis, largest=largest, sorted=sorted)


@table.lowers("sort")
def sort(x: torch.Tensor, *, axis: int, descending: bool, stable: bool) -> Tensors:
    return torch.sort(x, dim=axis, descending=descending, stable=stable)


@table.lowers("argmax")
def argmax(x: torch.Tensor, *, axis: int | None, keepdims: bool) -> torch.Tensor:
    return torch.argmax(x, dim=axis, keepdim=keepdims)


@table.lowers("argmin")
def argmin(x: torch.Tensor, *, axis: int | None, keepdims: bool) -> torch.Tensor:
    return torch.argmin(x, dim=axis, keepdim=keepdims)


@table.lowers("in_top_k", composed=True)
def in_top_k(predictions: torch.Tensor, targets: torch.Tensor, *, k: int) -> torch.Tensor:
    return (predictions > predictions.gather(1, targets[:, None].long())).sum(1) < k


@table.lowers("searchsorted")
def searchsorted(x1: torch.Tensor, x2: torch.Tensor, *, side: str) -> torch.Tensor:
    return torch.searchsorted(x1, x2, side=side)


table.directly("torch", argwhere="argwhere")


@table.lowers("nonzero_with_value", composed=True)
def nonzero_with_value(x: torch.Tensor) -> Tensors:
    found = torch.nonzero(x, as_tuple=True)
    return x[found], torch.stack(found), torch.count_nonzero(x)


@table.lowers("unique")
def unique(x: torch.Tensor, *, sorted: bool, fill_value: int | None) -> Tensors:
    if not sorted:
        raise NotImplementedError("torch.unique promises no order with sorted=False, and sorts anyway")
    if fill_value is not None:
        raise NotImplementedError("torch.unique does not pad its values")
    return torch.unique(x, return_inverse=True)


@table.lowers("unique_consecutive")
def unique_consecutive(x: torch.Tensor, *, axis: int | None) -> Tensors:
    return torch.unique_consecutive(x, return_inverse=True, return_counts=True, dim=axis)


@table.lowers("sub_and_filter", composed=True)
def sub_and_filter(x: torch.Tensor, *, max_num: int, offset: int) -> Tensors:
    (positions,) = torch.where((x >= offset) & (x < offset + max_num))
    return x[positions] - offset, positions


@table.lowers("compute_accidental_hits", composed=True)
def compute_accidental_hits(true_classes: torch.Tensor, sampled_candidates: torch.Tensor) -> Tensors:
    rows, _, positions = torch.where(true_classes[:, :, None] == sampled_candidates)
    return rows, positions, torch.full_like(rows, torch.finfo(torch.float32).min, dtype=torch.float32)


table.lacks("non_max_suppression", reason="it is in torchvision, not in PyTorch")
table.lacks("get_valid_counts", reason="PyTorch has no op that filters and pads boxes")
table.lacks("no_repeat_ngram", "generate_eod_mask", reason="PyTorch leaves this to language-model libraries")
