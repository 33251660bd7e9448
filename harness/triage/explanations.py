"""The ways in which faults show, and the ids that they go by."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from ..findings import FLAKY, PREVIOUS_CALL, UNSTABLE, Fault, finding_id
from ..lanes import Lane
from ..oracle import Symptom
from ..program import Batch
from ..verdict import Verdict
from .diagnose import ANY_INPUT, Diagnosis
from .probe import Failure, Route
from .value_features import VALUE_FEATURES

UNDIAGNOSED = "not-diagnosed"

LOOSE = {FLAKY, UNSTABLE, PREVIOUS_CALL, UNDIAGNOSED}
"""Causes that name no feature of the input."""

_NOT_FEATURES = {ANY_INPUT, *Symptom}


@dataclass
class Seen:
    """A failure of the run itself, and the case that ran before it."""

    failure: Failure
    earlier: tuple[Batch, int] | None
    finding: str = ""
    """The id of the finding that accounts for it."""
    nodes: Sequence[str] = ()


@dataclass(eq=False)
class Explanation:
    """One way in which a fault shows."""

    id: str
    ops: tuple[str, ...]
    route: Route
    signature: tuple[str, str]
    verdict: Verdict
    needs: tuple[str, ...]
    presumed: set[str]
    """The dtypes in which a failure with these features is taken to be this fault."""
    diagnosis: Diagnosis | None = None
    """None for a fault that another task has shown already."""
    dtypes: set[str] = field(default_factory=set)
    """Those in which this task has seen it."""
    seen: list[Seen] = field(default_factory=list)
    settled: bool = False
    """It comes from a baseline or an earlier task."""

    @property
    def value_feature(self) -> str | None:
        return next((feature for feature in self.needs if feature in VALUE_FEATURES), None)


def identify(lane: Lane, diagnosis: Diagnosis) -> str:
    """The finding's id. It leaves out whatever luck decides, so that it is the same under any seed."""
    failure = diagnosis.failure
    # A wrong axis gives a wrong shape or, where the extents are equal, wrong values.
    kind = str(Symptom.VALUE) if failure.kind == Symptom.SHAPE else failure.kind
    cause = diagnosis.needs[0] if diagnosis.needs else ANY_INPUT
    if cause in (FLAKY, UNSTABLE) or (cause == PREVIOUS_CALL and kind in (Verdict.CRASH, Verdict.HANG)):
        kind = cause = UNSTABLE
    elif kind == Symptom.OVERWRITE:
        cause = ANY_INPUT  # it shows only where the result differs from the input
    elif cause in ("nan", "infinity"):
        cause = "non-finite"  # a kernel that mishandles one mostly makes the other on its way
    elif failure.verdict is Verdict.IMPRECISE and cause not in (*LOOSE, "empty"):
        cause = "precision"  # many inputs show a small error, each now and then
    return finding_id(lane.name, lane.device, failure.batch.program.ops, "+".join(failure.route), kind, cause)


def kind_of(fault: Fault) -> str:
    if fault.verdict in (Verdict.CRASH, Verdict.HANG, Verdict.ERROR):
        return str(fault.verdict)
    return next((cause for cause in fault.cause if cause in tuple(Symptom)), str(Symptom.VALUE))


def needs_of(fault: Fault) -> tuple[str, ...]:
    return tuple(cause for cause in fault.cause if cause not in _NOT_FEATURES)
