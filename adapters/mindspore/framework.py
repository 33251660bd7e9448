"""MindSpore's modules, imported on first use."""

from typing import Any, TypeAlias

from ...harness.lowering import LazyModule

Tensor: TypeAlias = Any
"""MindSpore's annotations do not describe its primitives, whose calls are generated at import."""
Ints: TypeAlias = tuple[int, ...]

ms: Any = LazyModule("mindspore")
ops: Any = LazyModule("mindspore.ops", "from mindspore import ops")

# Primitives that `mindspore.ops` does not export.
array_ops: Any = LazyModule("mindspore.ops.operations.array_ops")
grad_ops: Any = LazyModule("mindspore.ops.operations._grad_ops")
inner_ops: Any = LazyModule("mindspore.ops.operations._inner_ops")
cache_ops: Any = LazyModule("mindspore.ops.operations._embedding_cache_ops")
rnn_ops: Any = LazyModule("mindspore.ops.operations._rl_inner_ops")
rnn_layers: Any = LazyModule("mindspore.nn.layer.rnns")
