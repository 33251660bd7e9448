"""Runs programs in ONNX Runtime sessions."""

from __future__ import annotations

import ctypes
import re
from collections.abc import Sequence

import numpy as np

from ...harness.backend import Engine, Executable
from ...harness.dtypes import Array
from ...harness.errors import CannotRun
from ...harness.lowering import LazyModule, Lowering
from ...harness.program import Node, Program, TensorType
from ...harness.source import Source
from ..onnx.graph import SingleNode
from ..onnx.model import quote_model, serialised_model
from .framework import IMPORT, ort
from .providers import PROVIDERS

ml_dtypes = LazyModule("ml_dtypes")

_NO_KERNEL = re.compile(
    r": NOT_IMPLEMENTED :"
    r"|data type is not supported with|does not support double"
    r"|Provider type for \w+ node with name .* is not set"  # no provider has the kernel
    r"|fallback to CPU EP has been explicitly disabled"
    r"|official support for domain ai\.onnx is till opset|Unsupported model IR version"
)


def to_value(array: Array) -> ort.OrtValue:
    if array.dtype.name == "bfloat16":
        return ort.OrtValue.ortvalue_from_numpy_with_onnx_type(array.view(np.uint16), 16)
    return ort.OrtValue.ortvalue_from_numpy(array)


def to_array(value: ort.OrtValue) -> Array:
    if value.data_type() == "tensor(bfloat16)":
        data = ctypes.string_at(value.data_ptr(), 2 * int(np.prod(value.shape())))
        return np.frombuffer(data, ml_dtypes.bfloat16).reshape(value.shape())
    return value.numpy()


class SessionEngine(Engine):
    level = "ORT_ENABLE_ALL"
    kept_programs = 1  # the next session is made quickest in the memory that the last one has just left

    def __init__(self, device: str, threads: int) -> None:
        super().__init__(device, threads)
        self.provider = PROVIDERS[device]
        self._facts = {"provider": self.provider.name}
        if device == "cpu":
            return
        try:
            self._facts |= self.provider.find()
            self._trial = self.open_trial()
        except CannotRun:
            raise
        except Exception as error:
            raise CannotRun(f"{self.provider.name} does not start: {error}") from error
        if device == "cuda":
            self._facts["tf32"] = self._trial.get_provider_options()[self.provider.name]["use_tf32"]

    def open_trial(self) -> ort.InferenceSession:
        """A provider can be listed and still fail to start. While a session lives, its device stays open."""
        vector = TensorType("float32", (1,))
        node = Node("negative", ("x",), {}, ("y",))
        program = Program(("x",), {}, (node,), ("y",), {"x": vector, "y": vector}, vector.dtype)
        session = self._open(program, [Lowering(node.op, SingleNode("Neg"))])
        if self.provider.name not in session.get_providers():
            raise CannotRun(f"{self.provider.name} does not start, and ONNX Runtime would use the CPU")
        return session

    def _open(self, program: Program, lowerings: Sequence[Lowering]) -> ort.InferenceSession:
        model = serialised_model(program, lowerings)
        options = ort.SessionOptions()
        options.intra_op_num_threads = self.threads
        options.graph_optimization_level = getattr(ort.GraphOptimizationLevel, self._level(program))
        options.log_severity_level = 4  # it logs each error that it raises, with the time
        return self.provider.open(model, options)

    def _level(self, program: Program) -> str:
        """Constants are folded on the CPU, which would leave a device nothing of a program without inputs."""
        return self.level if program.inputs or self.device == "cpu" else UnoptimisedEngine.level

    def compile(self, program: Program, lowerings: Sequence[Lowering]) -> Executable:
        session = self._open(program, lowerings)
        outputs = list(program.outputs)
        takes_bfloat16 = hasattr(ort.OrtValue, "ortvalue_from_numpy_with_onnx_type")
        if not takes_bfloat16 and _has_bfloat16(program, program.inputs):
            raise NotImplementedError("this ONNX Runtime takes no bfloat16 from NumPy")
        if self.device != "cpu":
            return self._bound(session, program)
        if _has_bfloat16(program, program.inputs + program.outputs):
            return Executable(
                lambda arrays: dict(zip(program.inputs, map(to_value, arrays))),
                lambda given: session.run_with_ort_values(outputs, given),
                lambda values: [to_array(value) for value in values],
            )
        return Executable(
            lambda arrays: dict(zip(program.inputs, arrays)), lambda given: session.run(outputs, given), list
        )

    def _bound(self, session: ort.InferenceSession, program: Program) -> Executable:
        """Binding an input copies it to the device, so that `call` does not."""
        # Reading its outputs is the one way to wait for WebGPU, and NumPy cannot take bfloat16 off a card.
        stays = self.device == "cuda" and not _has_bfloat16(program, program.outputs)

        def feed(arrays: list[Array]) -> tuple[ort.IOBinding, list[ort.OrtValue]]:
            binding = session.io_binding()
            values = [to_value(array) for array in arrays]
            for name, value in zip(program.inputs, values):
                binding.bind_ortvalue_input(name, value)
            for name in program.outputs:
                binding.bind_output(name, "cuda" if stays else "cpu")
            binding.synchronize_inputs()
            return binding, values  # the values own the memory of inputs that stay on the host

        def call(fed: tuple[ort.IOBinding, list[ort.OrtValue]]) -> ort.IOBinding:
            session.run_with_iobinding(fed[0])
            fed[0].synchronize_outputs()
            return fed[0]

        def fetch(binding: ort.IOBinding) -> Sequence[Array]:
            return binding.copy_outputs_to_cpu() if stays else [to_array(v) for v in binding.get_outputs()]

        return Executable(feed, call, fetch)

    def declines(self, error: BaseException, message: str) -> bool:
        return isinstance(error, NotImplementedError) or bool(_NO_KERNEL.search(message))

    def facts(self) -> dict[str, str]:
        return self._facts

    def script(self, program: Program, lowerings: Sequence[Lowering]) -> Source:
        source = Source([IMPORT])
        model = quote_model(source, program, lowerings)
        lines = [f"{source.quote(self.provider.load)}()"] if self.provider.load else []
        lines += ["options = ort.SessionOptions()", f"options.intra_op_num_threads = {self.threads}"]
        if (level := self._level(program)) != SessionEngine.level:
            lines.append(f"options.graph_optimization_level = ort.GraphOptimizationLevel.{level}")
        lines.append(f"session = {source.quote(self.provider.open)}({model}, options)")
        source.add_block("\n".join(lines))
        if _has_bfloat16(program, program.inputs + program.outputs):
            given = ", ".join(f'"{name}": {source.quote(to_value)}({name})' for name in program.inputs)
            results = f"session.run_with_ort_values(None, {{{given}}})"
            body = f"return [{source.quote(to_array)}(value) for value in {results}]"
        else:
            given = ", ".join(f'"{name}": {name}' for name in program.inputs)
            body = f"return session.run(None, {{{given}}})"
        source.add_function("run", program.inputs, [body])
        return source


class UnoptimisedEngine(SessionEngine):
    level = "ORT_DISABLE_ALL"


def _has_bfloat16(program: Program, names: Sequence[str]) -> bool:
    return any(program.types[name].dtype == "bfloat16" for name in names)
