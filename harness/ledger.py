"""What the coordinator knows of a run so far."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from .findings import Finding, merge_findings
from .store import Host, LaneInfo, Outcome
from .verdict import FAILURES, Verdict


class Ledger:
    def __init__(self, lanes: Iterable[LaneInfo]) -> None:
        self.lanes = {lane.label: lane for lane in lanes}
        self.done: set[str] = set()
        self.cells: defaultdict[tuple[str, str, str], Counter[Verdict]] = defaultdict(Counter)
        """Cases by verdict, for each op, dtype and lane."""
        self.totals: defaultdict[str, Counter[Verdict]] = defaultdict(Counter)
        """The same for each lane."""
        self.nodes: defaultdict[str, dict[str, Verdict]] = defaultdict(dict)
        """In a run on a model: for each lane, the verdict on each node."""
        self.by_id: dict[str, Finding] = {}
        self.replayed: dict[str, bool] = {}
        self.hosts: dict[str, Host] = {}
        self.bugs: dict[str, str] = {}
        """Tracebacks, by where they arose."""
        self.notes: list[str] = []
        self.elapsed = 0.0

    def enter(self, outcome: Outcome) -> list[Finding]:
        """Returns the findings that are new, or have a better case than before."""
        self.done.add(outcome.key)
        self.elapsed = max(self.elapsed, outcome.elapsed)
        for op, dtype, lane, verdict, cases in outcome.cells:
            self.cells[op, dtype, lane][verdict] += cases
            self.totals[lane][verdict] += cases
        for lane, verdicts in outcome.nodes.items():
            self.nodes[lane] |= verdicts
        self.lanes |= {lane.label: lane for lane in outcome.lanes}
        host = self.hosts.setdefault(outcome.machine.host, Host(machine=outcome.machine, backends={}))
        host.backends.update({lane.name: lane.version for lane in outcome.lanes if lane.reason is None})
        self.replayed |= outcome.replayed
        for bug in outcome.bugs:
            self.bugs.setdefault(bug.rpartition('File "')[2].partition("\n")[0], bug)
        self.notes += [note for note in outcome.notes if note not in self.notes]
        improved = []
        for finding in outcome.findings:
            before = self.by_id.get(finding.id)
            after = self.by_id[finding.id] = before.merged(finding) if before else finding
            if before is None or after.script != before.script:
                improved.append(after)
        return improved

    @property
    def findings(self) -> list[Finding]:
        return merge_findings(self.by_id.values())

    @property
    def tested(self) -> int:
        """Cases that got a verdict on their values."""
        return sum(
            n
            for counts in self.totals.values()
            for v, n in counts.items()
            if v in FAILURES or v is Verdict.PASS
        )
