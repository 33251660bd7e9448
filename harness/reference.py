"""Evaluates a program's references: from input values to the allowed sets of its outputs."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from .allowed import Allowed
from .dtypes import FLOATS
from .errors import InvalidProgram
from .program import DYNAMIC, Batch, Node, Program
from .registry import op_named


def evaluate(
    program: Program, given: Mapping[str, Allowed], passed_on: Callable[[Allowed], Allowed] = Allowed.settled
) -> dict[str, Allowed]:
    """The allowed set of every value in the program, from those of its inputs and constants.

    `passed_on` makes an operand of a node's result.
    """
    values = dict(given)
    operands = dict(given)
    for node in program.nodes:
        for name in node.args:
            if name not in operands:
                operands[name] = passed_on(values[name])
        values.update(zip(node.out, _apply(program, node, [operands[name] for name in node.args])))
    return values


def _apply(program: Program, node: Node, operands: list[Allowed]) -> list[Allowed]:
    op = op_named(node.op)
    uncertain = [place for place, operand in enumerate(operands) if operand.uncertain]
    blind = any(not op.propagates or (op.is_auxiliary(place) and not op.elementwise) for place in uncertain)
    if blind and any(DYNAMIC in program.types[name].shape for name in node.out):
        raise InvalidProgram(f"the shape of the result of {op.name} depends on values that are not exact")
    if blind or not op.propagates:
        operands = [replace(operand, radius=None) for operand in operands]
    results = op.reference(*operands, **node.attrs)
    results = results if isinstance(results, list) else [results]
    if blind:
        return [result.unchecked() for result in results]
    return [_decided(result) for result in results] if uncertain else results


def _decided(result: Allowed) -> Allowed:
    """An integer or bool that its operands' errors leave in doubt is not checked, and is not counted so."""
    return result if result.dtype in FLOATS or result.radius is None else result.unchecked(result.radius > 0)


def evaluate_batch(batch: Batch) -> list[tuple[Allowed, list[tuple[int, ...]]]]:
    """For each output, the allowed sets of all cases, flat and end to end, and its shape in each case."""
    program = batch.program
    constants = {name: Allowed.exact(buffer.array()) for name, buffer in program.constants.items()}
    stacks = {name: Allowed.exact(stack) for name, stack in zip(program.inputs, batch.stacks)}
    if stacks and all(op_named(node.op).elementwise for node in program.nodes):
        return _evaluate_stacked(batch, stacks, constants)
    cases = [
        evaluate(program, constants | {name: Allowed(s.dtype, s.value[i, ...]) for name, s in stacks.items()})
        for i in range(batch.size)
    ]
    outputs = [[case[name] for case in cases] for name in program.outputs]
    for name, results in zip(program.outputs, outputs):
        _check_type(program, name, results[0])
    return [(_end_to_end(results), [result.shape for result in results]) for results in outputs]


def _evaluate_stacked(
    batch: Batch, stacks: Mapping[str, Allowed], constants: Mapping[str, Allowed]
) -> list[tuple[Allowed, list[tuple[int, ...]]]]:
    """Elementwise ops broadcast over the axis of input sets, so one evaluation serves them all."""
    program = batch.program
    rank = max(tensor.rank for tensor in program.types.values())
    aligned = {
        name: stack.reshape((batch.size, *(1,) * (rank + 1 - stack.ndim), *stack.shape[1:]))
        for name, stack in stacks.items()
    }
    values = evaluate(program, {**constants, **aligned})
    outputs = []
    for name in program.outputs:
        shape = program.types[name].shape
        full = (batch.size, *(1,) * (rank - len(shape)), *shape)
        flat = values[name].moved(
            lambda a, full=full: np.ravel(a if a.shape == full else np.broadcast_to(a, full))
        )
        outputs.append((flat, [shape] * batch.size))
    return outputs


def _end_to_end(results: list[Allowed]) -> Allowed:
    def flat(field: str) -> np.ndarray | None:
        parts = [getattr(result, field) for result in results]
        if all(part is None for part in parts):
            return None
        filled = [np.zeros(result.shape) if part is None else part for part, result in zip(parts, results)]
        return np.concatenate(filled, axis=None)

    values = np.concatenate([result.value for result in results], axis=None)
    return Allowed(results[0].dtype, values, flat("radius"), flat("slack"))


def _check_type(program: Program, name: str, result: Allowed) -> None:
    dtype, shape = program.types[name]
    fits = len(shape) == result.ndim and all(n in (DYNAMIC, m) for n, m in zip(shape, result.shape))
    held = result.value.dtype.kind == "f" if dtype in FLOATS else result.value.dtype == dtype
    if not (fits and held and result.dtype == dtype):
        found = f"{result.dtype}{list(result.shape)}, held as {result.value.dtype}"
        raise TypeError(f"the reference of {'+'.join(program.ops)} gives {found}, not {program.types[name]}")
