"""Runs programs on MindSpore as compiled graphs."""

import importlib.util
import itertools
import math
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from ...harness.dtypes import numpy_dtype
from ...harness.lowering import LazyModule, Lowering
from ...harness.program import Program
from ...harness.source import Source
from .engine import PynativeEngine
from .framework import Tensor, ms

jit: Any = LazyModule("mindspore.graph.api")

_PYTHON_NODES = (b"PyExecute", b"PyInterpret", b"PyFunc")
_serial = itertools.count()


def _survives_jit(value: object, *, needs_float64: bool) -> bool:
    """`jit` reads the digits of an integer as an int64, and a float as a float32."""
    if isinstance(value, tuple):
        return all(_survives_jit(item, needs_float64=needs_float64) for item in value)
    if isinstance(value, float) and needs_float64 and math.isfinite(value):
        with np.errstate(over="ignore"):
            return float(np.float32(value)) == value
    return not isinstance(value, int) or abs(value) < 2**63


def _require_attributes_survive(program: Program) -> None:
    for node in program.nodes:
        wide = any(program.types[name].dtype == "float64" for name in node.out)
        for name, value in node.attrs.items():
            if not _survives_jit(value, needs_float64=wide):
                raise NotImplementedError(f"jit holds numbers as int64 or float32, which would change {name}")


def _define_graph(source: Source, program: Program, lowerings: Sequence[Lowering]) -> None:
    statements = source.statements(program, lowerings)
    source.add_function("graph", program.inputs, [*statements, f"return ({', '.join(program.outputs)},)"])


def _import_source(source: Source) -> ModuleType:
    """`jit` reads a function's text from its file, and looks its globals up by the module's name."""
    path = Path(f"graph_{next(_serial)}.py").resolve()
    path.write_text("\n\n".join(["import numpy as np", *source.imports, *source.blocks]) + "\n")
    spec = importlib.util.spec_from_file_location(path.stem, path)
    assert spec is not None and spec.loader is not None
    module = sys.modules[path.stem] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _compiled(function: Callable[..., Any], blanks: Sequence[Tensor]) -> Callable[..., Sequence[Tensor]]:
    """The executor behind `jit(fullgraph=True)`, which can compile without running and has no eager path."""
    strict = ms.JitConfig(jit_syntax_level="STRICT")
    executor = jit._JitExecutor(function, time.time_ns(), jit_config=strict)
    try:
        phase = executor.compile(function.__name__, *blanks)
    except Exception:
        jit._pynative_executor.clear_res()
        raise
    nodes = executor._graph_executor.get_func_graph_proto(phase, "anf_ir", False)
    if any(node in nodes for node in _PYTHON_NODES):
        raise NotImplementedError("jit hands part of this program to the Python interpreter")
    return executor


class _Graph:
    """Compiles afresh after a kernel has raised, which leaves a graph unable to run its next case."""

    def __init__(self, function: Callable[..., Any], blanks: Sequence[Tensor]) -> None:
        self._compile = partial(_compiled, function, blanks)
        self._executor = self._compile()

    def __call__(self, *inputs: Tensor) -> Sequence[Tensor]:
        executor, self._executor = self._executor or self._compile(), None
        results = executor(*inputs)
        jit._pynative_executor.sync()  # a graph runs on another thread, even when launches block
        self._executor = executor
        return results


class GraphEngine(PynativeEngine):
    slow_to_raise = True  # after a kernel's error, the graph's scheduler waits 3 s for its other actors

    def _runnable(
        self, program: Program, lowerings: Sequence[Lowering], constants: dict[str, Tensor]
    ) -> Callable[..., Sequence[Tensor]]:
        _require_attributes_survive(program)
        source = Source()
        _define_graph(source, program, lowerings)
        module = _import_source(source)
        vars(module).update(constants)
        types = [program.types[name] for name in program.inputs]
        blanks = [self._load(np.zeros(shape, numpy_dtype(dtype))) for dtype, shape in types]
        return _Graph(module.graph, blanks)

    def _script_body(
        self, source: Source, program: Program, lowerings: Sequence[Lowering], constants: list[str]
    ) -> list[str]:
        for constant in constants:
            source.add_block(constant)
        _define_graph(source, program, lowerings)
        return [
            f"[{', '.join(program.outputs)}] = ms.jit(graph, fullgraph=True)({', '.join(program.inputs)})"
        ]
