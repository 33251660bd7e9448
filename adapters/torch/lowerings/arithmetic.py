from __future__ import annotations

from ....harness.lowering import Lowerings
from ..framework import torch

table = Lowerings()

table.directly(
    "torch",
    add="add",
    subtract="sub",
    multiply="mul",
    negative="neg",
    abs="abs",
    maximum="maximum",
    minimum="minimum",
    floor_divide="floor_divide",
    fmod="fmod",
    remainder="remainder",
    pow="pow",
)


@table.lowers("divide")
def divide(x: torch.Tensor, y: torch.Tensor, *, rounding: str) -> torch.Tensor:
    return torch.div(x, y, rounding_mode=None if rounding == "none" else rounding)
