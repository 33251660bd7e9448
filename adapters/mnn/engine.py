"""What MNN's two routes share."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from ...harness.backend import Engine, Executable
from ...harness.dtypes import Array
from ...harness.program import Program
from ...harness.source import Source
from .tensors import Var, quote_to_array, to_array, to_var

NO_KERNEL = re.compile(
    r"(Don't|[Nn]ot) [Ss]upport(?!ed between)|[Uu]nsupported (data type|Resize|Upsample)"
    r"|just support int32$|Unary Op can not execute|Create execution error",
    re.MULTILINE,
)
"""How MNN says that it has no such op, dtype or attribute. Python's "not supported between" is a slip."""


class MnnEngine(Engine):
    declines_whole_programs = False  # an index operand may fit int32 in one input set and not in the next

    def declines(self, error: BaseException, message: str) -> bool:
        return isinstance(error, NotImplementedError) or bool(NO_KERNEL.search(message))


def executable(program: Program, call: Callable[[Any], Sequence[Var]]) -> Executable:
    dtypes = [program.types[name].dtype for name in program.outputs]

    def fetch(results: Sequence[Var]) -> list[Array]:
        # Surplus results are kept, for the oracle to judge.
        return [to_array(var, dtype) for var, dtype in zip(results, dtypes + [""] * len(results))]

    return Executable(lambda arrays: [to_var(array) for array in arrays], call, fetch)


def add_run(source: Source, program: Program, lines: Sequence[str]) -> Source:
    """Define `run`, from lines that leave a `Var` under each output's name."""
    source.add_import("import MNN.expr as expr")
    results = ", ".join(quote_to_array(source, name, program) for name in program.outputs)
    source.add_function("run", program.inputs, [*lines, f"return [{results}]"])
    return source
