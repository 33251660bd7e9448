"""MNN's modules, imported on first use.

`MNN.tools` is never imported: that runs `pip install` and contacts a logging service. `_tools` is the
converter's extension module, which does neither.
"""

from typing import Any

from ...harness.lowering import LazyModule

expr: Any = LazyModule("MNN.expr")
nn: Any = LazyModule("MNN.nn")
mnp: Any = LazyModule("MNN.numpy")
_tools: Any = LazyModule("_tools")

__all__ = ["_tools", "expr", "mnp", "nn"]
