"""Runs programs on PyTorch, eagerly."""

from __future__ import annotations

import os
import re
import traceback
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...harness.backend import Engine, Executable
from ...harness.dtypes import Array, dtype_name, numpy_dtype
from ...harness.errors import CannotRun
from ...harness.lowering import Lowering, interpret
from ...harness.program import Program
from ...harness.source import Source
from .framework import torch
from .model import model_source, with_numbers

Model = Callable[[list[Any]], list[Any]]
"""From input tensors to output tensors."""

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
    entry = "model"
    """What a script calls, given the function `model`."""

    def __init__(self, device: str, threads: int) -> None:
        super().__init__(device, threads)
        if device == "cuda" and not torch.cuda.is_available():
            built = "sees no CUDA device" if torch.version.cuda else "was built without CUDA"
            raise CannotRun(f"PyTorch {torch.__version__} {built}")
        torch.set_num_threads(threads)
        if device != "cpu":
            torch.set_default_device(device)

    def compile(self, program: Program, lowerings: Sequence[Lowering]) -> Executable:
        model = self.model(program, lowerings)
        call = model if self.device == "cpu" else _synchronised(model)
        return Executable(self.feed, call, lambda results: [to_array(result) for result in results])

    def model(self, program: Program, lowerings: Sequence[Lowering]) -> Model:
        program, numbers = with_numbers(program, lowerings)
        functions = [lowering.function for lowering in lowerings]
        tensors = self.feed([buffer.array().copy() for buffer in program.constants.values()])
        constants = dict(zip(program.constants, tensors)) | numbers
        return lambda inputs: interpret(program, functions, dict(zip(program.inputs, inputs)) | constants)

    def feed(self, arrays: list[Array]) -> list[torch.Tensor]:
        tensors = [to_tensor(array) for array in arrays]
        return tensors if self.device == "cpu" else [tensor.to(self.device) for tensor in tensors]

    def declines(self, error: BaseException, message: str) -> bool:
        # Only the error's own first line counts: a warning or a quoted source line may hold the same words.
        statement = str(error).strip().partition("\n")[0]
        return isinstance(error, NotImplementedError) or bool(_NO_KERNEL.search(statement))

    def facts(self) -> dict[str, str]:
        if self.device == "cpu":
            return {"cpu_capability": torch.backends.cpu.get_cpu_capability()}
        return {
            "card": torch.cuda.get_device_name(),
            "cuda": str(torch.version.cuda),
            "cudnn": str(torch.backends.cudnn.version()),
            "tf32_matmul": str(torch.backends.cuda.matmul.allow_tf32),
            "tf32_convolution": str(torch.backends.cudnn.allow_tf32),
        }

    def script(self, program: Program, lowerings: Sequence[Lowering]) -> Source:
        source = model_source(program, lowerings)
        moved = "" if self.device == "cpu" else f".to({self.device!r})"
        arguments, results = [], []
        for name in program.inputs:
            if program.types[name].dtype == "bfloat16":
                arguments.append(f"torch.from_numpy({name}.view(np.int16)).view(torch.bfloat16){moved}")
            else:
                arguments.append(f"torch.from_numpy({name}){moved}")
        for name in program.outputs:
            if program.types[name].dtype == "bfloat16":
                source.add_import("import ml_dtypes")
                results.append(f"{name}.view(torch.int16).numpy(force=True).view(ml_dtypes.bfloat16)")
            else:
                results.append(f"{name}.numpy(force=True)")
        # The number of threads decides which kernel runs.
        lines = [
            f"torch.set_default_device({self.device!r})"
            if moved
            else f"torch.set_num_threads({self.threads})"
        ]
        lines.append(f"[{', '.join(program.outputs)}] = {self.entry}({', '.join(arguments)})")
        source.add_function("run", program.inputs, [*lines, f"return [{', '.join(results)}]"])
        return source


def _synchronised(model: Model) -> Model:
    """Waits for the GPU. Ends the runner after a fault that every later call would report again."""

    def call(inputs: list[torch.Tensor]) -> list[torch.Tensor]:
        try:
            results = model(inputs)
            torch.cuda.synchronize()
        except Exception:
            try:
                torch.cuda.synchronize()
            except RuntimeError:
                traceback.print_exc(limit=0)
                os._exit(1)
            raise
        return results

    return call
