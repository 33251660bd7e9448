"""Shrinks a failure and confirms it in a fresh runner, or finds that it needs a history or is flaky."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ..findings import FLAKY
from ..program import Case
from ..verdict import Verdict
from .probe import Failure, Prober, first_like
from .shrink import shrink
from .value_features import VALUE_FEATURES, without

PREVIOUS_CALL = "previous-call"
ANY_INPUT = "any-input"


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
    minimal = Diagnosis(*shrink(prober, failure))
    for candidate in (minimal, Diagnosis(failure, minimal.needs)):
        if _recurs(prober, candidate):
            return candidate
    # It needs something that the runner has done before.
    small = minimal.failure
    histories = [(small, other) for other in _neighbours(small)] + [(failure, earlier)] * (
        earlier is not None
    )
    for later, previous in histories:
        if _recurs(prober, candidate := Diagnosis(later, (PREVIOUS_CALL,), previous)):
            return candidate
    return Diagnosis(small, (FLAKY,))


def _recurs(prober: Prober, diagnosis: Diagnosis) -> bool:
    """Whether it fails in a fresh runner, and does so every time."""
    failure = diagnosis.failure
    if not first_like(prober.afresh(diagnosis.case, failure.route), failure):
        return False
    if diagnosis.previous is not None:
        return bool(first_like(prober.afresh(diagnosis.case, failure.route), failure))
    if failure.verdict in (Verdict.HANG, Verdict.CRASH):
        return True
    repeats = prober.failures(failure.case.batch.select([0] * 6), failure.route) or []
    # What overwrites an input, or caches an answer, may rightly pass when the same call comes again.
    return len(repeats) == 6 or all(
        first_like(prober.afresh(diagnosis.case, failure.route), failure) for _ in range(3)
    )


def _neighbours(failure: Failure) -> Iterator[Case]:
    """Cases of the same program to run first: one with other values, and the case itself."""
    others = without(failure.case, VALUE_FEATURES, 2, np.random.default_rng(0))
    inputs = zip(failure.batch.program.inputs, failure.case.inputs)
    changed = [
        (others[name][1, ...] + 1).astype(value.dtype) if name in others else value for name, value in inputs
    ]
    yield Case(failure.batch.program, tuple(np.asarray(value) for value in changed))
    yield failure.case
