"""Runs the reference on changed inputs, to learn what flushing excuses and what NaN or infinity reaches."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from .allowed import Allowed, finite_abs
from .dtypes import FLOATS, INTEGERS, Array, dtype_name, float_format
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


def all_values(case: Case, passed_on: Callable[[Allowed], Allowed] = Allowed.settled) -> dict[str, Allowed]:
    given = {name: Allowed.exact(value) for name, value in case.values.items()}
    return evaluate(case.program, given, passed_on)


def imprecisely(case: Case) -> list[Allowed]:
    """What a graph may give if each rounded intermediate is as far off as is still `imprecise`.

    That is its slack, or 2^-10 of its size. A multiple of its bound would compound from node to node.
    """

    def loosened(result: Allowed) -> Allowed:
        if result.dtype not in FLOATS or result.radius is None:
            return result.settled()
        reach = np.maximum(2.0**-10 * np.maximum(1, finite_abs(result.value)), result.error)
        reach = reach if result.slack is None else np.fmax(reach, result.slack)
        return replace(result, radius=np.where(result.radius > 0, reach, 0), slack=None).settled()

    try:
        values = all_values(case, loosened)
    except InvalidProgram:
        values = all_values(case)
    return [values[name] for name in case.program.outputs]


def undefined_inside(case: Case) -> bool:
    """Whether some op of a graph may meet integers outside its domain."""
    values = all_values(case)
    return any(
        values[name].dtype in INTEGERS and values[name].uncertain
        for node in case.program.nodes
        if op_named(node.op).domains is not None
        for name in node.out
    )


def special_in(value: Array) -> Array:
    return np.asarray(~np.isfinite(value))


def flushed_answer(got: Array) -> Array:
    """A kernel that compares subnormals as zero may still copy one through."""
    dtype = dtype_name(got.dtype)
    return (
        np.where(np.abs(got) < float_format(dtype).tiny, got.dtype.type(0), got) if dtype in FLOATS else got
    )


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
        yield from (flushed([name], signed) for name in list(small)[:3] for signed in (True, False))
    ops = [op_named(name) for name in case.program.ops]
    if all(op.propagates and op.check is None for op in ops) and not all(op.elementwise for op in ops):
        # A vector loop may flush where its scalar tail does not.
        yield given | {
            n: replace(given[n], radius=np.where(small[n], np.abs(given[n].value), 0)) for n in small
        }


def taint(case: Case, allowed: Sequence[Allowed]) -> list[Array] | None:
    """Masks of the output elements that a NaN or infinite input reaches; None if there is no such input.

    Those are the elements that could be anything if such inputs could.
    """
    special = {name: special_in(value) for name, value in case.values.items()}
    if not any(mask.any() for mask in special.values()):
        return None
    if all(op_named(name).elementwise for name in case.program.ops):
        for node in case.program.nodes:
            special[node.out[0]] = reduce(np.logical_or, (special[name] for name in node.args))
        return [special[name] for name in case.program.outputs]
    given = {name: Allowed.exact(value).unchecked(special[name]) for name, value in case.values.items()}
    loose = outputs_if_valid(case.program, given) or [part.unchecked() for part in allowed]
    return [
        np.asarray(~np.isfinite(part.value) | (other.error > part.error) | (other.error == np.inf))
        for part, other in zip(allowed, loose)
    ]
