"""Runs the reference on changed inputs, to learn what flushing excuses and what NaN or infinity reaches."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from .allowed import Allowed, distance
from .dtypes import FLOATS, Array, float_format
from .errors import InvalidProgram
from .program import Case, Program
from .reference import evaluate
from .registry import op_named


def outputs_if_valid(program: Program, given: dict[str, Allowed]) -> list[Allowed] | None:
    try:
        values = evaluate(program, given)
    except InvalidProgram:
        return None
    return [values[name] for name in program.outputs]


def special_in(value: Array) -> Array:
    return np.asarray(~np.isfinite(value))


def flushings(case: Case) -> Iterator[dict[str, Allowed]]:
    """The values as a kernel that flushes may read them: in some operands or all, with the sign or not."""
    given = {name: Allowed.exact(value) for name, value in case.values.items()}
    small = {}
    for name, part in given.items():
        if part.dtype in FLOATS:
            mask = (np.abs(part.value) < float_format(part.dtype).tiny) & (
                (part.value != 0) | np.signbit(part.value)
            )
            if mask.any():
                small[name] = mask
    if not small:
        return

    def flushed(names: Sequence[str], signed: bool) -> dict[str, Allowed]:
        zeros = {name: given[name].value * 0 if signed else 0 for name in names}
        return given | {
            n: replace(given[n], value=np.where(small[n], zeros[n], given[n].value)) for n in names
        }

    yield flushed(list(small), signed=True)
    yield flushed(list(small), signed=False)
    if len(small) > 1:
        yield from (flushed([name], signed=True) for name in list(small)[:3])
    ops = [op_named(name) for name in case.program.ops]
    if all(op.propagates and op.check is None for op in ops) and not all(op.elementwise for op in ops):
        # A vector loop may flush where its scalar tail does not.
        yield given | {
            n: replace(given[n], radius=np.where(small[n], np.abs(given[n].value), 0)) for n in small
        }


def taint(case: Case, allowed: Sequence[Allowed]) -> list[Array] | None:
    """Masks of the output elements that a NaN or infinite input reaches; None if there is no such input."""
    program, values = case.program, case.values
    special = {name: special_in(value) for name, value in values.items()}
    if not any(mask.any() for mask in special.values()):
        return None
    if all(op_named(name).elementwise for name in program.ops):
        for node in program.nodes:
            reached = np.logical_or.reduce(np.broadcast_arrays(*(special[name] for name in node.args)))
            special[node.out[0]] = reached
        return [np.asarray(special[name]) for name in program.outputs]
    taints = [np.array(~np.isfinite(part.value) | (part.error == np.inf)) for part in allowed]
    for stand_in in (np.nan, 3e4, -3e4, 0):
        given = {name: Allowed.exact(value) for name, value in values.items()}
        for place, (name, mask) in enumerate(special.items(), 1):
            if mask.any():
                # Each operand has its own, or a comparison of NaN with NaN would never change.
                given[name].value = np.where(mask, stand_in / place, given[name].value)
        others = outputs_if_valid(program, given)
        if others is None:
            # Validity hangs on the special values, as a sorted sequence's does, so they may reach anything.
            return [np.ones(part.shape, bool) for part in allowed]
        for mask, part, other in zip(taints, allowed, others):
            mask |= distance(other.value, part.value) > 0 if other.shape == part.shape else True
    return taints
