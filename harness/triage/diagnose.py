"""Shrinks a failure and confirms it in a fresh runner, or finds that it needs a history or is flaky."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ..findings import FLAKY, PREVIOUS_CALL, UNSTABLE
from ..program import Case
from ..verdict import Verdict
from .moves import structural_features
from .probe import Failure, Prober, first_like
from .shrink import shrink
from .value_features import VALUE_FEATURES, without

ANY_INPUT = "any-input"

_REPEATS = 6
_ROOMY = 300
"""Input elements up to which a case that takes luck is kept whole."""

_BROKEN_HEAP = re.compile(
    r"(malloc|free|realloc|munmap_chunk|malloc_consolidate)\(\)|corrupt|double free|malloc assertion"
)


@dataclass(frozen=True)
class Diagnosis:
    failure: Failure
    """The minimal one."""
    needs: tuple[str, ...]
    """The features without which it goes, the most telling first."""
    previous: Case | None = None

    @property
    def case(self) -> Case:
        return replace(self.failure.case, previous=self.previous)


def diagnose(prober: Prober, failure: Failure, earlier: Case | None) -> Diagnosis:
    """`earlier` is the case that the runner had run just before."""
    small, needs = shrink(prober, failure)
    # Where luck has a part, the experiments prove little. An empty axis is the exception: it is plain to see.
    sure = tuple(feature for feature in needs if feature == "empty")
    # If only the whole case recurs, the experiments ran in a process that it had spoilt.
    is_empty = "empty" in structural_features(failure.batch.program)
    for candidate in (Diagnosis(small, needs), Diagnosis(failure, ("empty",) if is_empty else needs)):
        if again := _recurrence(prober, candidate):
            if not _is_unstable(candidate.failure, again):
                return candidate
            # The fewer elements, the likelier that stray memory happens to hold the right ones.
            roomy = failure.case.elements <= _ROOMY and _recurrence(prober, Diagnosis(failure, needs))
            return Diagnosis(failure if roomy else candidate.failure, (*sure, UNSTABLE))
    histories = [(small, other) for other in _neighbours(small)] + ([(failure, earlier)] if earlier else [])
    for later, previous in histories:
        if _recurrence(prober, candidate := Diagnosis(later, (*sure, PREVIOUS_CALL), previous)):
            return candidate
    # A crash that does not recur is an earlier case's doing, so this case's features say nothing.
    needs = (FLAKY,) if failure.verdict is Verdict.CRASH else (*sure, FLAKY)
    return Diagnosis(failure if failure.case.elements <= _ROOMY else small, needs)


def _recurrence(prober: Prober, diagnosis: Diagnosis) -> list[Failure]:
    """Its failures in a fresh runner, if it fails there every time."""
    failure = diagnosis.failure

    def afresh() -> Failure | None:
        return first_like(prober.afresh(diagnosis.case, failure.route), failure)

    first = afresh()
    if first is None or failure.verdict in (Verdict.HANG, Verdict.CRASH):
        return [first] if first else []
    if diagnosis.previous is None:
        repeats = prober.failures(failure.case.batch.select([0] * _REPEATS), failure.route) or []
        if len(repeats) == _REPEATS:
            return [first, *repeats]
    # A kernel that keeps state may rightly pass when the same call comes again.
    return [first] if all(afresh() for _ in range(2)) else []


def _is_unstable(failure: Failure, again: list[Failure]) -> bool:
    """Whether it shows the marks of stray memory: a broken heap, or a wrong answer that changes."""
    if failure.verdict is Verdict.CRASH:
        return any(_BROKEN_HEAP.search(each.judgement.detail) for each in (failure, *again))

    def wrong_values(each: Failure) -> list[bytes]:
        pairs = zip(each.answer.outputs, each.judgement.misses)
        return [output.array()[miss].tobytes() for output, miss in pairs]

    return any(wrong_values(each) != wrong_values(failure) for each in again)


def _neighbours(failure: Failure) -> Iterator[Case]:
    """Cases of the same program to run first: one with other values, and the case itself."""
    others = without(failure.case, VALUE_FEATURES, 2, np.random.default_rng(0))
    inputs = zip(failure.batch.program.inputs, failure.case.inputs)
    changed = [
        (others[name][1, ...] + 1).astype(value.dtype) if name in others else value for name, value in inputs
    ]
    yield Case(failure.batch.program, tuple(np.asarray(value) for value in changed))
    yield failure.case
