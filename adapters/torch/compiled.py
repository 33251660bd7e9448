"""Runs programs through `torch.compile`, and proves that Inductor's code gave each answer."""

from __future__ import annotations

import contextlib
import importlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...harness.dtypes import numpy_dtype
from ...harness.lowering import Lowering
from ...harness.program import Program
from .engine import EagerEngine, Model
from .framework import torch
from .model import model_source


class _Compiled(Exception):
    """Ends the call that only has a model compiled."""


class _Witness:
    """Inductor as a Dynamo back end, counting the calls that reach its code."""

    def __init__(self) -> None:
        self.__name__ = "inductor"  # for Dynamo's messages
        self.armed = False
        self.calls = 0

    def __call__(self, graph: Any, examples: Any) -> Callable[..., Any]:
        kernel = torch._dynamo.lookup_backend("inductor")(graph, examples)

        def counted(*inputs: Any) -> Any:
            if not self.armed:
                raise _Compiled
            self.calls += 1
            return kernel(*inputs)

        return counted


class InductorEngine(EagerEngine):
    entry = "torch.compile(model, fullgraph=True, dynamic=False)"

    def model(self, program: Program, lowerings: Sequence[Lowering]) -> Model:
        witness = _Witness()
        compiled = torch.compile(
            _traceable(program, lowerings), backend=witness, fullgraph=True, dynamic=False
        )
        # Compiling takes a call. It stops short of the kernel, for which zeros may be no valid input.
        types = [program.types[name] for name in program.inputs]
        blanks = self.feed([np.zeros(shape, numpy_dtype(dtype)).copy() for dtype, shape in types])
        try:
            with contextlib.suppress(_Compiled):
                compiled(*blanks)
        except Exception as error:
            return _failing(super().model(program, lowerings), error)
        witness.armed = True

        def call(inputs: list[torch.Tensor]) -> list[torch.Tensor]:
            before = witness.calls
            results = compiled(*inputs)
            if witness.calls == before:
                raise NotImplementedError("Dynamo ran the program without handing Inductor a graph")
            return results

        return call

    def declines(self, error: BaseException, message: str) -> bool:
        dynamo, inductor = (importlib.import_module(f"torch.{part}.exc") for part in ("_dynamo", "_inductor"))
        if isinstance(
            getattr(error, "inner_exception", error), inductor.TritonMissing | inductor.InvalidCxxCompiler
        ):
            return True
        if isinstance(error, dynamo.BackendCompilerFailed):
            return False  # whatever its wording, since eager PyTorch ran the program
        untraceable = dynamo.Unsupported | dynamo.UserError | dynamo.UncapturedHigherOrderOpError
        return isinstance(error, untraceable) or super().declines(error, message)


def _traceable(program: Program, lowerings: Sequence[Lowering]) -> Callable[..., Any]:
    """The function that a script would hold: Dynamo cannot trace through lazy modules and tables."""
    source = model_source(program, lowerings)
    namespace: dict[str, Any] = {"__name__": "program", "np": np}
    exec("\n".join([*source.imports, *source.blocks]), namespace)
    return namespace["model"]


def _failing(eager: Model, error: Exception) -> Model:
    """Raises the compiler's error, unless eager PyTorch refuses too: Dynamo's wrapping would hide why."""

    def call(inputs: list[torch.Tensor]) -> list[torch.Tensor]:
        eager(inputs)
        raise error

    return call
