"""Runs programs on MindSpore, op by op."""

import contextlib
from collections.abc import Callable, Sequence

import numpy as np

from ...harness.backend import Engine, Executable
from ...harness.dtypes import Array, numpy_dtype
from ...harness.errors import CannotRun
from ...harness.lowering import Lowering, interpret
from ...harness.program import Program
from ...harness.runner.blame import FrameworkFailure
from ...harness.source import Source, array_literal
from .casts import require_kernels
from .framework import Tensor, ms
from .refusals import is_refusal
from .threads import limit_threads, stop_spinning

_TARGETS = {"cpu": "CPU", "cuda": "GPU"}

_START = """
ms.set_device({target!r})
ms.device_context.cpu.op_tuning.threads_num({threads})
ms.runtime.launch_blocking()
with contextlib.suppress(SystemError, ImportError):  # raised once under NumPy 2, whatever the op
    ms.ops.reshape(ms.Tensor([0.0]), (1,))
"""


def to_array(tensor: Tensor) -> Array:
    if isinstance(tensor, int | float):
        raise FrameworkFailure(f"MindSpore gave a Python {type(tensor).__name__} in place of a tensor")
    if tensor.dtype == ms.bfloat16:  # `asnumpy` refuses it under NumPy 2
        return np.frombuffer(tensor.get_bytes(), numpy_dtype("bfloat16")).reshape(tensor.shape)
    return tensor.asnumpy()


class PynativeEngine(Engine):
    def __init__(self, device: str, threads: int) -> None:
        super().__init__(device, threads)
        try:
            ms.set_device(_TARGETS[device])
        except RuntimeError as error:
            said = str(error).partition(" Please")[0]
            raise CannotRun(f"MindSpore {ms.__version__} cannot load a GPU target: {said}") from None
        limit_threads(threads)
        # Otherwise every op is handed to another thread, and its errors surface at some later call.
        ms.runtime.launch_blocking()
        with contextlib.suppress(SystemError, ImportError):  # a part built for NumPy 1 fails once per process
            ms.ops.reshape(ms.Tensor([0.0]), (1,))
        if threads == 1:
            stop_spinning()

    def compile(self, program: Program, lowerings: Sequence[Lowering]) -> Executable:
        if self.device == "cpu":
            require_kernels(program, lowerings)
        constants = {name: self._load(buffer.array().copy()) for name, buffer in program.constants.items()}
        run = self._runnable(program, lowerings, constants)

        def call(inputs: list[Tensor]) -> Sequence[Tensor]:
            results = run(*inputs)
            if self.device == "cuda":
                ms.runtime.synchronize()
            return results

        return Executable(
            lambda arrays: [self._load(array) for array in arrays],
            call,
            lambda results: [to_array(result) for result in results],
        )

    def _runnable(
        self, program: Program, lowerings: Sequence[Lowering], constants: dict[str, Tensor]
    ) -> Callable[..., Sequence[Tensor]]:
        functions = [lowering.function for lowering in lowerings]
        return lambda *inputs: interpret(program, functions, dict(zip(program.inputs, inputs)) | constants)

    def _load(self, array: Array) -> Tensor:
        tensor = ms.Tensor.from_numpy(array)
        return tensor if self.device == "cpu" else tensor.move_to(_TARGETS[self.device])

    def declines(self, error: BaseException, message: str) -> bool:
        return isinstance(error, NotImplementedError) or is_refusal(message)

    def script(self, program: Program, lowerings: Sequence[Lowering]) -> Source:
        source = Source(["import contextlib", "import mindspore as ms"])
        source.add_block(_START.format(target=_TARGETS[self.device], threads=self.threads))
        lines = [f"{name} = ms.Tensor.from_numpy({name})" for name in program.inputs]
        constants = [
            f"{name} = ms.Tensor.from_numpy({array_literal(buffer.array(), source)})"
            for name, buffer in program.constants.items()
        ]
        lines += self._script_body(source, program, lowerings, constants)
        results = []
        for name in program.outputs:
            if program.types[name].dtype == "bfloat16":
                source.add_import("import ml_dtypes")
                results.append(f"np.frombuffer({name}.get_bytes(), ml_dtypes.bfloat16).reshape({name}.shape)")
            else:
                results.append(f"{name}.asnumpy()")
        source.add_function("run", program.inputs, [*lines, f"return [{', '.join(results)}]"])
        return source

    def _script_body(
        self, source: Source, program: Program, lowerings: Sequence[Lowering], constants: list[str]
    ) -> list[str]:
        """The lines of `run` that lead from input tensors to output tensors. `constants` defines the rest."""
        return constants + source.statements(program, lowerings)
