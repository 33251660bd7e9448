from __future__ import annotations

from collections.abc import Sequence

from ....harness.lowering import Lowerings
from ..framework import torch

table = Lowerings()

table.directly("torch", full_like="full_like")


@table.lowers("full")
def full(*, shape: tuple[int, ...], fill_value: float, dtype: str) -> torch.Tensor:
    return torch.full(shape, fill_value, dtype=getattr(torch, dtype))


@table.lowers("arange")
def arange(*, start: float, stop: float, step: float, dtype: str) -> torch.Tensor:
    if stop < start if step > 0 else stop > start:
        raise NotImplementedError("PyTorch refuses a step that leads away from stop")
    return torch.arange(start, stop, step, dtype=getattr(torch, dtype))


@table.lowers("logspace")
def logspace(*, start: float, stop: float, num: int, base: float, dtype: str) -> torch.Tensor:
    return torch.logspace(start, stop, num, base, dtype=getattr(torch, dtype))


@table.lowers("meshgrid")
def meshgrid(*vectors: torch.Tensor, indexing: str) -> torch.Tensor | Sequence[torch.Tensor]:
    return torch.meshgrid(*vectors, indexing=indexing)


@table.lowers("sequence_mask", composed=True)
def sequence_mask(lengths: torch.Tensor, *, maxlen: int) -> torch.Tensor:
    return torch.arange(maxlen, dtype=lengths.dtype) < lengths.unsqueeze(-1)


@table.lowers("diag", when=lambda site: site.operands[0].rank == 1)
def diag(x: torch.Tensor) -> torch.Tensor:
    return torch.diag(x)


@table.lowers("diag", "diagflat", composed=True, when=lambda site: site.operands[0].rank > 1)
def diagflat(x: torch.Tensor) -> torch.Tensor:
    return torch.diagflat(x).reshape(*x.shape, *x.shape)


@table.lowers("diag_embed")
def diag_embed(
    x: torch.Tensor,
    *,
    offset: int | tuple[int, int],
    align: str,
    padding_value: float,
    num_rows: int | None,
    num_cols: int | None,
) -> torch.Tensor:
    if not isinstance(offset, int) or padding_value != 0:
        raise NotImplementedError("PyTorch embeds one diagonal, among zeros")
    if num_rows is not None and not num_rows == num_cols == x.shape[-1] + abs(offset):
        raise NotImplementedError("PyTorch embeds a diagonal only in the square matrix that it fills")
    return torch.diag_embed(x, offset)
