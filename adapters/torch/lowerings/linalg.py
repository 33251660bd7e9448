from __future__ import annotations

from ....harness.lowering import Lowerings
from ..framework import torch

table = Lowerings()
table.directly("torch", matmul="matmul")
table.directly("torch.nn.functional", linear="linear")


@table.lowers("lstsq")
def lstsq(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    return torch.linalg.lstsq(a, b).solution


@table.lowers("tril")
def tril(x: torch.Tensor, *, k: int) -> torch.Tensor:
    return torch.tril(x, diagonal=k)


@table.lowers("band_part", composed=True)
def band_part(x: torch.Tensor, *, lower: int, upper: int) -> torch.Tensor:
    x = x if lower < 0 else torch.triu(x, diagonal=-lower)
    return x if upper < 0 else torch.tril(x, diagonal=upper)
