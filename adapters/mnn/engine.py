"""What MNN's two routes share."""

import re
from collections.abc import Callable, Sequence

from ...harness.backend import Engine, Executable
from ...harness.dtypes import Array
from ...harness.program import Program
from ...harness.source import Source
from .tensors import Var, quote_to_array, to_array, to_var

_NO_KERNEL = re.compile(
    r"These Op Not Support|Don't support|unsupported data type|data type not supported|Unary Op can not execute"
)


class MnnEngine(Engine):
    declines_whole_programs = False  # an index operand may fit int32 in one input set and not in the next

    def declines(self, error: BaseException, message: str) -> bool:
        return isinstance(error, NotImplementedError) or bool(_NO_KERNEL.search(message))


def executable(program: Program, call: Callable[[list[Var]], Sequence[Var]]) -> Executable:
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
