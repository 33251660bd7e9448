"""Runs programs on MNN's expression API, which computes each op as it is called."""

import traceback
from collections.abc import Callable, Sequence
from typing import Any

from ...harness.backend import Executable
from ...harness.lowering import Lowering, interpret
from ...harness.program import Program
from ...harness.source import Source, array_literal
from .engine import MnnEngine, add_run, executable
from .framework import expr
from .tensors import check_dtypes, checked, quote_to_var, to_var


class ExpressionEngine(MnnEngine):
    def __init__(self, device: str, threads: int) -> None:
        super().__init__(device, threads)
        if threads > 1:
            expr.set_thread_number(threads)

    def compile(self, program: Program, lowerings: Sequence[Lowering]) -> Executable:
        check_dtypes(program)
        functions = [_checking(lowering.function) for lowering in lowerings]
        constants = {name: to_var(buffer.array()) for name, buffer in program.constants.items()}
        return executable(
            program,
            lambda inputs: interpret(program, functions, dict(zip(program.inputs, inputs)) | constants),
        )

    def script(self, program: Program, lowerings: Sequence[Lowering]) -> Source:
        source = Source()
        lines = [
            f"{name} = {array_literal(value.array(), source)}" for name, value in program.constants.items()
        ]
        for name in (*program.inputs, *program.constants):
            lines.append(f"{name} = {quote_to_var(name, program.types[name].dtype)}")
        return add_run(source, program, lines + source.statements(program, lowerings))


def _checking(function: Callable[..., Any]) -> Callable[..., Any]:
    def call(*operands: Any, **attrs: Any) -> Any:
        try:
            # MNN hands on a result that has no shape, over which the next lowering would stumble.
            return function(*map(checked, operands), **attrs)
        except TypeError as error:
            # MNN documents int8 for quantisation alone, and leaves it out of its table of promotions.
            if traceback.extract_tb(error.__traceback__)[-1].name == "_match_dtype":
                raise NotImplementedError("MNN.expr's functions of two operands take no int8") from error
            raise

    return call
