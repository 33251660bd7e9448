"""Runs programs through MNN's ONNX converter."""

from __future__ import annotations

import contextlib
import ctypes
import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

from ...harness.backend import Executable
from ...harness.dtypes import Array
from ...harness.lowering import Lowering
from ...harness.program import Program
from ...harness.runner.blame import FrameworkFailure
from ...harness.source import Source
from ..onnx.framework import onnx
from ..onnx.model import build_model, quote_model
from .engine import NO_KERNEL, MnnEngine, add_run, executable
from .framework import _tools, nn
from .onnx_table import OPSET, baked_inputs
from .tensors import Var, check_dtypes, quote_to_var, to_var

_TIME = re.compile(r"\[[\d:]+\] \S*:\d+: ")
_PROGRESS = re.compile(
    r"Don't has bizCode|Start to|ONNX Model|(in|out)putTensors|Converted|The device supports"
)


def convert(model: bytes, inputs: list[str], outputs: list[str], threads: int) -> Any:
    """None if the converter wrote no model, which is its only sign of failure."""
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        Path("m.onnx").write_bytes(model)
        _tools.mnnconvert(["mnnconvert", "-f", "ONNX", "--modelFile", "m.onnx", "--MNNModel", "m.mnn"])
        runtime = nn.create_runtime_manager(({"backend": 0, "numThread": threads},))
        wrote = Path("m.mnn").exists()
        return nn.load_module_from_file("m.mnn", inputs, outputs, runtime_manager=runtime) if wrote else None


@contextlib.contextmanager
def _complaints() -> Iterator[list[str]]:
    """Takes over the C stdout. Afterwards the list has what was printed, without progress and times."""
    lines: list[str] = []
    with tempfile.TemporaryFile() as log:
        original = os.dup(1)
        os.dup2(log.fileno(), 1)
        try:
            yield lines
        finally:
            _libc().fflush(None)
            os.dup2(original, 1)
            os.close(original)
        log.seek(0)
        printed = _TIME.sub("", log.read().decode(errors="replace"))
    lines += [line for line in printed.splitlines() if line and not _PROGRESS.match(line)]


@cache
def _libc() -> ctypes.CDLL:
    return ctypes.CDLL(None)


def with_constants(model: onnx.ModelProto, **constants: Array) -> bytes:
    """An input that has an initialiser is a constant to the converter."""
    model = onnx.ModelProto.FromString(model.SerializeToString())
    model.graph.initializer.extend(onnx.numpy_helper.from_array(a, name) for name, a in constants.items())
    return model.SerializeToString()


def _forward(module: Any, inputs: list[Var]) -> list[Var]:
    results = module.forward(inputs)
    if not results:
        raise FrameworkFailure("the converted model returned nothing")
    return results


class ConverterEngine(MnnEngine):
    def compile(self, program: Program, lowerings: Sequence[Lowering]) -> Executable:
        check_dtypes(program)
        model = build_model(program, lowerings, OPSET)
        baked = baked_inputs(program, lowerings)
        if not baked:
            module = self._load(model.SerializeToString(), program.inputs, program.outputs)
            return executable(program, partial(_forward, module))
        fed = [name for name in program.inputs if name not in baked]

        def feed(arrays: list[Array]) -> tuple[Any, list[Var]]:
            given = dict(zip(program.inputs, arrays))
            specialised = with_constants(model, **{name: given[name] for name in baked})
            return self._load(specialised, fed, program.outputs), [to_var(given[name]) for name in fed]

        return executable(program, lambda ready: _forward(*ready))._replace(feed=feed)

    def _load(self, model: bytes, inputs: Sequence[str], outputs: Sequence[str]) -> Any:
        with _complaints() as complaints:
            module = convert(model, list(inputs), list(outputs), self.threads)
        # It may say that it lacks something, and then write a model that does something else.
        if any(map(NO_KERNEL.search, complaints)):
            raise NotImplementedError("\n".join(dict.fromkeys(complaints)))
        if module is None:
            raise FrameworkFailure("\n".join(["the converter wrote no model", *complaints]))
        return module

    def script(self, program: Program, lowerings: Sequence[Lowering]) -> Source:
        source = Source()
        model = quote_model(source, program, lowerings, OPSET)
        if baked := baked_inputs(program, lowerings):
            model = f"{source.quote(with_constants)}(model, {', '.join(f'{name}={name}' for name in baked)})"
        fed = [name for name in program.inputs if name not in baked]
        inputs = ", ".join(quote_to_var(name, program.types[name].dtype) for name in fed)
        outputs = list(program.outputs)
        lines = [
            f"module = {source.quote(convert)}({model}, {fed}, {outputs}, threads={self.threads})",
            f"[{', '.join(outputs)}] = module.forward([{inputs}])",
        ]
        return add_run(source, program, lines)
