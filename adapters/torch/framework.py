"""PyTorch's modules, imported on first use."""

from typing import TYPE_CHECKING

from ...harness.lowering import LazyModule

if TYPE_CHECKING:
    import torch
    import torch.nn.functional as F
else:
    torch = LazyModule("torch")
    F = LazyModule("torch.nn.functional")

__all__ = ["F", "torch"]
