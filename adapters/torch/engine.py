"""Runs programs on PyTorch, eagerly."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np

from ...harness.backend import Engine, Executable
from ...harness.dtypes import Array, dtype_name, numpy_dtype
from ...harness.errors import CannotRun
from ...harness.lowering import Lowering, interpret
from ...harness.program import Program
from ...harness.source import Source, array_literal
from .framework import torch

_NO_KERNEL = re.compile(r"not implemented for|is not (yet )?(supported|implemented)|does not support")


def to_tensor(array: Array) -> torch.Tensor:
    if dtype_name(array.dtype) == "bfloat16":
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)


def to_array(tensor: torch.Tensor) -> Array:
    if tensor.dtype == torch.bfloat16:
        return tensor.view(torch.int16).numpy(force=True).view(numpy_dtype("bfloat16"))
    return tensor.numpy(force=True)


class EagerEngine(Engine):
    def __init__(self, device: str, threads: int) -> None:
        super().__init__(device, threads)
        if device == "cuda" and not torch.cuda.is_available():
            built = "sees no CUDA device" if torch.version.cuda else "was built without CUDA"
            raise CannotRun(f"PyTorch {torch.__version__} {built}")
        torch.set_num_threads(threads)
        if device != "cpu":
            torch.set_default_device(device)

    def compile(self, program: Program, lowerings: Sequence[Lowering]) -> Executable:
        functions = [lowering.function for lowering in lowerings]
        constants = {name: self._load(buffer.array().copy()) for name, buffer in program.constants.items()}

        def feed(arrays: list[Array]) -> dict[str, torch.Tensor]:
            return dict(zip(program.inputs, map(self._load, arrays))) | constants

        def call(given: dict[str, torch.Tensor]) -> list[torch.Tensor]:
            results = interpret(program, functions, given)
            if self.device == "cuda":
                torch.cuda.synchronize()
            return results

        return Executable(feed, call, lambda results: [to_array(result) for result in results])

    def _load(self, array: Array) -> torch.Tensor:
        return to_tensor(array) if self.device == "cpu" else to_tensor(array).to(self.device)

    def declines(self, error: BaseException, message: str) -> bool:
        return isinstance(error, NotImplementedError) or bool(_NO_KERNEL.search(message))

    def facts(self) -> dict[str, str]:
        return {"cpu_capability": torch.backends.cpu.get_cpu_capability()}

    def script(self, program: Program, lowerings: Sequence[Lowering]) -> Source:
        source = Source(["import torch"])
        lines = [
            f"{name} = {array_literal(value.array(), source)}" for name, value in program.constants.items()
        ]
        for name in (*program.inputs, *program.constants):
            bfloat16 = program.types[name].dtype == "bfloat16"
            tensor = (
                f"torch.from_numpy({name}.view(np.int16)).view(torch.bfloat16)"
                if bfloat16
                else f"torch.from_numpy({name})"
            )
            lines.append(f"{name} = {tensor}" + ("" if self.device == "cpu" else f".to({self.device!r})"))
        lines += source.statements(program, lowerings)
        results = []
        for name in program.outputs:
            if program.types[name].dtype == "bfloat16":
                source.add_import("import ml_dtypes")
                results.append(f"{name}.view(torch.int16).numpy(force=True).view(ml_dtypes.bfloat16)")
            else:
                results.append(f"{name}.numpy(force=True)")
        source.add_function("run", program.inputs, [*lines, f"return [{', '.join(results)}]"])
        return source
