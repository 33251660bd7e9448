"""A program as the Python function that a PyTorch user would write."""

from collections.abc import Sequence
from dataclasses import replace

from ...harness.lowering import Lowering
from ...harness.program import Buffer, Program
from ...harness.source import Source, literal, plain

SCALAR = "scalar"
"""A lowering of this name gets its last rank-0 constant operand as a Python number."""


def with_numbers(program: Program, lowerings: Sequence[Lowering]) -> tuple[Program, dict[str, float]]:
    """The program with a name of its own for each operand that is passed as a number, and those numbers."""
    if all(lowering.name != SCALAR for lowering in lowerings):
        return program, {}
    nodes, numbers = [], {}
    for node, lowering in zip(program.nodes, lowerings):
        args = list(node.args)
        if lowering.name == SCALAR:
            place = max(
                i for i, name in enumerate(args) if name in program.constants and not program.types[name].rank
            )
            number = program.constants[args[place]].array().item()
            args[place] += "_number"
            numbers[args[place]] = number
        nodes.append(node._replace(args=tuple(args)))
    used = {name for node in nodes for name in node.args} | set(program.outputs)
    constants = {name: buffer for name, buffer in program.constants.items() if name in used}
    return replace(program, nodes=tuple(nodes), constants=constants), numbers


def model_source(program: Program, lowerings: Sequence[Lowering]) -> Source:
    """Code that defines `model`, from tensors to a list of tensors. A compiler sees its constants' values."""
    program, numbers = with_numbers(program, lowerings)
    source = Source(["import torch"])
    lines = [f"{name} = {literal(number)}" for name, number in numbers.items()]
    lines += [f"{name} = {_tensor_literal(buffer)}" for name, buffer in program.constants.items()]
    lines += source.statements(program, lowerings)
    source.add_function("model", program.inputs, [*lines, f"return [{', '.join(program.outputs)}]"])
    return source


def _tensor_literal(buffer: Buffer) -> str:
    if not buffer.data:
        return f"torch.zeros({buffer.shape}, dtype=torch.{buffer.dtype})"
    return f"torch.tensor({literal(plain(buffer.array()))}, dtype=torch.{buffer.dtype})"
