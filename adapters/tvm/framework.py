"""TVM's modules, imported on first use."""

from typing import Any, TypeAlias

from ...harness.lowering import LazyModule

# TVM fills its classes and namespaces from C++ as it loads, so a type checker sees too little of them.
tvm: Any = LazyModule("tvm")
relax: Any = LazyModule("tvm.relax", "from tvm import relax")
R: Any = LazyModule("tvm.relax.op", "from tvm.relax import op as R")
te: Any = LazyModule("tvm.te", "from tvm import te")
tirx: Any = LazyModule("tvm.tirx", "from tvm import tirx")
topi: Any = LazyModule("tvm.topi", "from tvm import topi")
frontend: Any = LazyModule("tvm.relax.frontend.onnx")

Expr: TypeAlias = Any
"""A Relax expression."""
Tensor: TypeAlias = Any
"""A tensor expression."""
Ints: TypeAlias = tuple[int, ...]
