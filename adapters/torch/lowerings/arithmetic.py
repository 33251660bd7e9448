from __future__ import annotations

from ....harness.lowering import Lowerings, Site
from ..framework import torch
from ..model import SCALAR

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


def _has_number(site: Site) -> bool:
    return any(constant and not operand.rank for operand, constant in zip(site.operands, site.constant))


@table.lowers("add", SCALAR, when=_has_number)
def add_number(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    return x + y


@table.lowers("subtract", SCALAR, when=_has_number)
def subtract_number(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    return x - y


@table.lowers("multiply", SCALAR, when=_has_number)
def multiply_number(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    return x * y


@table.lowers("divide", SCALAR, when=_has_number)
def divide_number(x: torch.Tensor, y: torch.Tensor, *, rounding: str) -> torch.Tensor:
    return x / y if rounding == "none" else torch.div(x, y, rounding_mode=rounding)
