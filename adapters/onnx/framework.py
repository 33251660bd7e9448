"""The `onnx` package, imported on first use."""

from typing import TYPE_CHECKING

from ...harness.lowering import LazyModule

if TYPE_CHECKING:
    import onnx
else:
    onnx = LazyModule("onnx")

__all__ = ["onnx"]
