from __future__ import annotations

from ....harness.lowering import Lowerings, Site
from ..framework import torch

table = Lowerings()


def _is_branch(site: Site) -> bool:
    condition, x, y = site.operands
    return condition.rank == 0 and x.shape == y.shape


@table.lowers("where", "if", when=_is_branch, note="Eagerly, torch.cond gets its condition as a Python bool.")
def branch(condition: torch.Tensor, x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    # Given a tensor, torch.cond would start Dynamo even in an eager run. A branch may not return its operand.
    predicate = condition if torch.compiler.is_compiling() else bool(condition)
    return torch.cond(predicate, lambda a, b: a.clone(), lambda a, b: b.clone(), (x, y))
