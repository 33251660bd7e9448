"""Runs programs through MNN's ONNX converter."""

import contextlib
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ...harness.backend import Executable
from ...harness.lowering import Lowering
from ...harness.program import Program
from ...harness.runner.blame import FrameworkFailure
from ...harness.source import Source
from ..onnx.model import quote_model, serialised_model
from .engine import MnnEngine, add_run, executable
from .framework import _tools, nn
from .tensors import Var, check_dtypes, quote_to_var

OPSET = 21
"""The converter takes any opset and reads every one alike, so it is not given what later ones added."""


def convert(model: bytes, inputs: list[str], outputs: list[str], threads: int) -> Any:
    """None if the converter wrote no model, which is its only sign of failure."""
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        Path("m.onnx").write_bytes(model)
        _tools.mnnconvert(["mnnconvert", "-f", "ONNX", "--modelFile", "m.onnx", "--MNNModel", "m.mnn"])
        runtime = nn.create_runtime_manager(({"backend": 0, "numThread": threads},))
        if Path("m.mnn").exists():
            return nn.load_module_from_file("m.mnn", inputs, outputs, runtime_manager=runtime)
    return None


class ConverterEngine(MnnEngine):
    def compile(self, program: Program, lowerings: Sequence[Lowering]) -> Executable:
        check_dtypes(program)
        model = serialised_model(program, lowerings, OPSET)
        module = convert(model, list(program.inputs), list(program.outputs), self.threads)
        if module is None:
            raise FrameworkFailure("the converter wrote no model")

        def call(inputs: list[Var]) -> list[Var]:
            results = module.forward(inputs)
            if not results:
                raise FrameworkFailure("the converted model returned nothing")
            return results

        return executable(program, call)

    def script(self, program: Program, lowerings: Sequence[Lowering]) -> Source:
        source = Source()
        model = quote_model(source, program, lowerings, OPSET)
        names = f"{list(program.inputs)}, {list(program.outputs)}"
        inputs = ", ".join(quote_to_var(name, program.types[name].dtype) for name in program.inputs)
        lines = [
            f"module = {source.quote(convert)}({model}, {names}, threads={self.threads})",
            f"[{', '.join(program.outputs)}] = module.forward([{inputs}])",
        ]
        return add_run(source, program, lines)
