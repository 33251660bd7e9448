"""Findings: one record per fault."""

import re
from collections.abc import Iterable, Sequence
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field

from .dtypes import DTYPES
from .files import Record
from .lanes import lane_label
from .program import content_id
from .verdict import RANK, Verdict

Lowercase = BeforeValidator(lambda text: text.strip().lower() if isinstance(text, str) else text)
FindingId = Annotated[str, Field(pattern=r"^[\w][\w.+-]*$")]

FLAKY = "flaky"
UNSTABLE = "unstable"
PREVIOUS_CALL = "previous-call"


class Fault(Record):
    """What a finding and its entry in a baseline have in common."""

    id: FindingId
    backend: str
    device: str = "cpu"
    ops: list[str]
    lowering: str = "default"
    """The name of each op's lowering, joined by `+`."""
    dtypes: list[Annotated[str, Lowercase]]
    verdict: Annotated[Verdict, Lowercase]
    cause: list[str]
    """The features of the input that the failure needs, the most telling first."""
    case: dict[str, Any]
    """The minimal case, as in a case file."""

    @property
    def label(self) -> str:
        return lane_label(self.backend, self.device)

    @property
    def op(self) -> str:
        return "+".join(self.ops)

    @property
    def flaky(self) -> bool:
        """Whether luck decides if its case fails."""
        broken_heap = PREVIOUS_CALL in self.cause and self.verdict in (Verdict.CRASH, Verdict.HANG)
        return broken_heap or FLAKY in self.cause or UNSTABLE in self.cause


class Finding(Fault):
    count: int
    """The cases of the run that it accounts for."""
    summary: str = ""
    """One line on what goes wrong in the minimal case."""
    expected: list[str] = Field(default_factory=list)
    actual: list[str] = Field(default_factory=list)
    """The minimal case's outputs as text, or what the framework said instead."""
    elements: int = 0
    """The minimal case's input elements."""
    plain_route: dict[str, Verdict] = Field(default_factory=dict)
    """The minimal case's verdict on the framework's plain route. A pass points at the optimiser."""
    nodes: list[str] = Field(default_factory=list)
    """In a run on a model: the names of the nodes that fail this way."""
    script: str = ""
    """The text of `repro.py`, which `findings.json` leaves out."""

    def merged(self, other: Self) -> Self:
        """One record for two sightings of the fault, with the case that shows it best."""
        best = min(
            self,
            other,
            key=lambda f: (not f.script, FLAKY in f.cause, RANK[f.verdict], f.elements, f.summary),
        )
        return best.model_copy(
            update={
                "dtypes": in_order({*self.dtypes, *other.dtypes}),
                "count": self.count + other.count,
                "nodes": sorted({*self.nodes, *other.nodes}),
            }
        )


def in_order(dtypes: Iterable[str]) -> list[str]:
    wanted = set(dtypes)
    return [dtype for dtype in DTYPES if dtype in wanted]


def finding_id(backend: str, device: str, ops: Sequence[str], lowering: str, kind: str, cause: str) -> str:
    """The same for a fault under any seed: it takes in the kind of failure and its first cause alone."""
    digest = content_id(repr((backend, device, tuple(ops), lowering, kind, cause)).encode())[:8]
    return re.sub(r"[^\w.+-]|^[.+-]", "_", f"{backend}-{'+'.join(ops)}", flags=re.ASCII)[:80] + f"-{digest}"


def merge_findings(findings: Iterable[Finding]) -> list[Finding]:
    """One record per id, the worst first."""
    by_id: dict[str, Finding] = {}
    for finding in findings:
        by_id[finding.id] = by_id[finding.id].merged(finding) if finding.id in by_id else finding
    return sorted(by_id.values(), key=lambda finding: (RANK[finding.verdict], finding.id))
