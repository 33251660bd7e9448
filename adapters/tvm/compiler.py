"""From a graph to a function that runs. Engines call these, and scripts quote them."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ...harness.dtypes import Array
from .framework import Expr, relax, tvm


def build(graph: Callable[..., list[Expr]], types: Mapping[str, tuple[str, tuple[int, ...]]]) -> Any:
    """A module whose `main` is the graph. Only what is in a dataflow block is fused and folded."""
    builder = relax.BlockBuilder()
    inputs = [relax.Var(name, relax.TensorType(shape, dtype)) for name, (dtype, shape) in types.items()]
    with builder.function("main", inputs):
        with builder.dataflow():
            outputs = builder.emit_output(relax.Tuple(graph(*inputs)))
        builder.emit_func_output(outputs)
    return builder.get()


def unchecked_arguments() -> Any:
    """The wrapper that checks a kernel's arguments is half of what LLVM gets, and a third of the time.

    The virtual machine checks the inputs anyway, and the kernels are the same without it.
    """
    return tvm.transform.PassContext(config={"tirx.disable_assert": True})


def compile_for(module: Any, target: Any) -> Any:
    """The target's own pipeline fuses, and on a GPU it schedules; that of `tvm.compile` does not fuse."""
    with unchecked_arguments():
        return tvm.compile(module, target, relax_pipeline=relax.get_default_pipeline(target))


def to_arrays(results: Any) -> list[Array]:
    """The ONNX importer gives a single output bare, and a shape as host integers."""
    results = results if isinstance(results, tvm.ir.Array) else [results]
    return [x.numpy() if isinstance(x, tvm.runtime.Tensor) else np.array(x, np.int64) for x in results]
