"""Cases that others wrote, with their expected outputs, set against our references."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from opconform.harness.answer import Answer, Status
from opconform.harness.dtypes import FLOATS, Array
from opconform.harness.oracle import Expectation
from opconform.harness.program import Buffer, Case
from opconform.harness.verdict import Verdict

ALLOWED = "allowed by the oracle"
CLOSE = "within the suite's own tolerance"
UNCHECKED = "left open by the oracle"


class Proof(NamedTuple):
    name: str
    case: Case
    expected: Sequence[Array | None]
    """For each output of the program, what the suite expects, if it has that output."""
    rtol: float
    atol: float


def standing(proof):
    """`ALLOWED`, `CLOSE` or `UNCHECKED`; else how the suite and the reference disagree."""
    expectation = Expectation(proof.case.batch)
    ours = [buffer.array() for buffer in expectation.reference_answer(0).outputs]
    theirs = [
        mine if given is None else np.asarray(given) for mine, given in zip(ours, proof.expected, strict=True)
    ]
    (judgement,) = expectation.judge([Answer(Status.RETURNED, tuple(map(Buffer.of, theirs)))])
    if judgement.verdict in (Verdict.PASS, Verdict.UNCHECKED):
        return ALLOWED if judgement.verdict is Verdict.PASS else UNCHECKED
    if not judgement.misses:
        return judgement.detail
    for mine, given, miss in zip(ours, theirs, judgement.misses):
        mine, given = mine[miss], given[miss]
        close = mine.dtype.name in FLOATS and np.allclose(
            mine.astype(float), given.astype(float), proof.rtol, proof.atol, equal_nan=True
        )
        if miss.any() and not close:
            return f"the reference gives {mine[:4]}, and the suite {given[:4]}"
    return CLOSE


def proven_ops(standings):
    """From pairs of a proof and its standing. A case whose outputs are empty proves no values."""
    return {
        op
        for proof, found in standings
        if found in (ALLOWED, CLOSE) and any(np.size(a) for a in proof.expected if a is not None)
        for op in proof.case.program.ops
    }


def disagreements(standings):
    return {proof.name: found for proof, found in standings if found not in (ALLOWED, CLOSE, UNCHECKED)}
