"""Builds a whole program from tensor expressions, as one kernel."""

from collections.abc import Sequence
from typing import Any

from ...harness.lowering import Lowering, interpret
from ...harness.program import Buffer, Program
from ...harness.source import Source, literal
from .builder import emit_te, fields
from .compiler import build
from .engine import TvmEngine, input_types, quote_constant, quote_graph
from .framework import Expr, Tensor, relax, tirx
from .topi_lowerings import SCALAR_FORMS


def _constants(
    program: Program, lowerings: Sequence[Lowering]
) -> tuple[dict[str, Buffer], dict[str, Buffer]]:
    """The constants that go in as tensors, and those that go in as scalars."""
    steps = zip(program.nodes, lowerings)
    as_tensor = {name for node, lowering in steps if lowering.name not in SCALAR_FORMS for name in node.args}
    tensors = {name: value for name, value in program.constants.items() if value.shape or name in as_tensor}
    return tensors, {name: value for name, value in program.constants.items() if name not in tensors}


def call_kernel(kernel: Any, *operands: Expr) -> list[Expr]:
    results = fields(emit_te(kernel, *operands))
    return results if isinstance(results, list) else [results]


class TopiEngine(TvmEngine):
    @staticmethod
    def module(program: Program, lowerings: Sequence[Lowering]) -> Any:
        tensors, scalars = _constants(program, lowerings)

        def kernel(*operands: Tensor) -> list[Tensor]:
            given = {name: tirx.const(value.array().item(), value.dtype) for name, value in scalars.items()}
            given |= dict(zip((*program.inputs, *tensors), operands))
            return interpret(program, [lowering.function for lowering in lowerings], given)

        baked = [relax.const(value.array(), value.dtype) for value in tensors.values()]
        return build(lambda *inputs: call_kernel(kernel, *inputs, *baked), input_types(program))

    def quote_module(self, program: Program, lowerings: Sequence[Lowering], source: Source) -> str:
        tensors, scalars = _constants(program, lowerings)
        lines = [
            f"{name} = tvm.tirx.const({literal(value.array().item())}, {value.dtype!r})"
            for name, value in scalars.items()
        ]
        lines += [*source.statements(program, lowerings), f"return [{', '.join(program.outputs)}]"]
        source.add_function("kernel", [*program.inputs, *tensors], lines)
        operands = [*program.inputs, *(quote_constant(value.array(), source) for value in tensors.values())]
        return quote_graph(
            program, [f"return {source.quote(call_kernel)}(kernel, {', '.join(operands)})"], source
        )
