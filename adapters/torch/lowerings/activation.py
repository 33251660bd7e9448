from __future__ import annotations

from ....harness.lowering import Lowerings
from ..framework import F, torch

table = Lowerings()

table.directly(
    "torch.nn.functional",
    relu="relu",
    leaky_relu="leaky_relu",
    elu="elu",
    silu="silu",
    gelu="gelu",
    mish="mish",
    hardswish="hardswish",
    log_sigmoid="logsigmoid",
)


@table.lowers("softplus")
def softplus(x: torch.Tensor) -> torch.Tensor:
    """Above the threshold the result is x, and the default of 20 suits nothing wider than float32."""
    return F.softplus(x, threshold=40 if x.dtype == torch.float64 else 20)
