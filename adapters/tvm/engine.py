"""Runs programs on TVM's virtual machine. Routes differ only in how they come by a Relax module."""

import contextlib
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ...harness.backend import Engine, Executable
from ...harness.dtypes import Array
from ...harness.errors import CannotRun
from ...harness.lowering import Lowering, interpret
from ...harness.program import Program
from ...harness.source import Source, array_literal, literal
from .builder import emit
from .compiler import build, compile_for, to_arrays
from .framework import Expr, relax, tvm
from .linking import linked, lowered
from .refusals import is_refusal


class TvmEngine(Engine):
    chatter = ("BlockBuilder destroyed",)

    def __init__(self, device: str, threads: int) -> None:
        super().__init__(device, threads)
        self._device = tvm.device(device)
        if not self._device.exist:
            raise CannotRun(f"TVM {tvm.__version__} sees no {device.upper()} device")
        self._target = tvm.target.Target.from_device(self._device)

    @staticmethod
    @abstractmethod
    def module(program: Program, lowerings: Sequence[Lowering]) -> Any:
        """A Relax module whose `main` takes the run-time inputs."""

    @abstractmethod
    def quote_module(self, program: Program, lowerings: Sequence[Lowering], source: Source) -> str:
        """Add the code for `module` to the source, without running it. Returns the expression to evaluate."""

    def compile(self, program: Program, lowerings: Sequence[Lowering]) -> Executable:
        with self._target:  # a lowering may pick a TOPI op by it
            executable = compile_for(self.module(program, lowerings), self._target)
        return self._executable(relax.VirtualMachine(executable, self._device)["main"])

    def compile_together(
        self, programs: Sequence[tuple[Program, Sequence[Lowering]]]
    ) -> Mapping[int, Executable]:
        """Over half of what a small program costs is LLVM's set-up, which a module pays once."""
        modules: dict[int, Any] = {}
        with self._target:
            for place, (program, lowerings) in enumerate(programs):
                with contextlib.suppress(Exception):
                    if (module := lowered(self.module(program, lowerings), self._target, place)) is not None:
                        modules[place] = module
            return self._linked(modules)

    def _linked(self, modules: dict[int, Any]) -> dict[int, Executable]:
        """A program that does not compile spoils its module, so the halves of that are tried."""
        if len(modules) < 2:
            return {}
        try:
            machine = relax.VirtualMachine(linked(modules.values(), self._target), self._device)
        except Exception:
            parts, middle = list(modules.items()), len(modules) // 2
            return self._linked(dict(parts[:middle])) | self._linked(dict(parts[middle:]))
        return {place: self._executable(machine[f"main_{place}"]) for place in modules}

    def _executable(self, main: Callable[..., Any]) -> Executable:
        def feed(arrays: list[Array]) -> list[Any]:
            return [tvm.runtime.tensor(array, self._device) for array in arrays]

        def call(tensors: list[Any]) -> Any:
            results = main(*tensors)
            if self.device != "cpu":
                self._device.sync()
            return results

        return Executable(feed, call, to_arrays)

    def script(self, program: Program, lowerings: Sequence[Lowering]) -> Source:
        source = Source(["import tvm", "from tvm import relax"])
        lines = [
            f"device = tvm.device({self.device!r})",
            "with tvm.target.Target.from_device(device) as target:",
            f"    module = {self.quote_module(program, lowerings, source)}",
            f"    executable = {source.quote(compile_for)}(module, target)",
            "main = relax.VirtualMachine(executable, device)['main']",
            f"return {source.quote(to_arrays)}(main(*[tvm.runtime.tensor(x, device) for x in arrays]))",
        ]
        source.add_function("run", ["*arrays"], lines)
        return source

    def declines(self, error: BaseException, message: str) -> bool:
        return is_refusal(error)

    def facts(self) -> dict[str, str]:
        schedules = "untuned: plain loops" if self.device == "cpu" else "untuned: DLight's default rules"
        llvm = tvm.target.codegen.llvm_version_major()
        return {"target": str(self._target), "schedules": schedules, "llvm": str(llvm)}


def input_types(program: Program) -> dict[str, Any]:
    return {name: tuple(program.types[name]) for name in program.inputs}


def quote_graph(program: Program, lines: Sequence[str], source: Source) -> str:
    """Add the function `graph` with these lines. Returns the expression that builds a module of it."""
    source.add_function("graph", program.inputs, lines)
    return f"{source.quote(build)}(graph, {literal(input_types(program))})"


def quote_constant(array: Array, source: Source) -> str:
    return f"relax.const({array_literal(array, source)}, {array.dtype.name!r})"


def _emitting(function: Callable[..., Any]) -> Callable[..., list[Expr]]:
    def emitting(*operands: Expr, **attrs: Any) -> list[Expr]:
        result = function(*operands, **attrs)
        return [emit(expr) for expr in (result if isinstance(result, tuple | list) else [result])]

    return emitting


class RelaxEngine(TvmEngine):
    @staticmethod
    def module(program: Program, lowerings: Sequence[Lowering]) -> Any:
        def graph(*inputs: Expr) -> list[Expr]:
            given = {
                name: relax.const(value.array(), value.dtype) for name, value in program.constants.items()
            }
            functions = [_emitting(lowering.function) for lowering in lowerings]
            return interpret(program, functions, given | dict(zip(program.inputs, inputs)))

        return build(graph, input_types(program))

    def quote_module(self, program: Program, lowerings: Sequence[Lowering], source: Source) -> str:
        lines = [
            f"{name} = {quote_constant(value.array(), source)}" for name, value in program.constants.items()
        ]
        read = {name for node in program.nodes for name in node.args}
        for node, statement in zip(program.nodes, source.statements(program, lowerings)):
            lines += [
                statement,
                *(f"{name} = {source.quote(emit)}({name})" for name in node.out if name in read),
            ]
        return quote_graph(program, [*lines, f"return [{', '.join(program.outputs)}]"], source)
