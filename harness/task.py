"""One self-contained unit of a run: draw once, compute the reference once, judge every lane, and triage."""

import math
import time
import traceback
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain

from .accuracy import Accuracy
from .answer import Answer, Reply, Status
from .casefile import case_from
from .differences import Differences
from .errors import CannotRun
from .findings import Fault, Finding
from .lanes import Lane, lane_named, why_missing
from .machine import this_machine
from .oracle import Expectation
from .pace import Pace
from .program import Batch, Case
from .rows import Rows
from .runner.client import Runner
from .runner.lookahead import Lookahead
from .runner.wire import Job
from .sources import CaseSource, Item
from .store import GRAPHS, Cell, LaneInfo, Outcome
from .triage.explanations import Seen
from .triage.faults import Triage
from .triage.probe import Failure, Prober
from .triage.write_up import with_recorded_evidence, write_up
from .verdict import FAILURES, Verdict, worst
from .worker import runner_for

_MOST_HUNG_SECONDS = 25
"""A lane that has hung for this long in one task sits out the rest of it."""

_WINDOW_BYTES = 2**24
"""Groups are drawn ahead until their inputs take this much, so that compilers know what is coming."""


@dataclass(frozen=True)
class Share:
    """One lane's part in a task."""

    lane: Lane
    stops: Mapping[str, int]
    """In each of these dtypes, it runs the items whose place is below the number."""
    known: Sequence[Finding] = ()
    """What earlier tasks found, which need not be diagnosed again."""
    replays: Sequence[Fault] = ()
    """Entries of the baseline, whose cases run first."""

    def wants(self, item: Item) -> bool:
        return item.place < self.stops.get(item.batch.program.dtype, 0)


@dataclass(frozen=True)
class Task:
    key: str
    source: CaseSource
    shares: Sequence[Share]
    dtypes: Sequence[str]
    """The run's dtypes, in which minimal cases are retried."""
    references: Sequence[str] = ()
    """Names under which the reference's answers are compared with the lanes'."""
    cache: str | None = None
    draw_until: float = math.inf
    triage_until: float = math.inf
    """Both are times since the epoch."""


@dataclass(frozen=True)
class TaskResult:
    outcome: Outcome
    results: bytes
    differences: bytes
    accuracy: bytes = b""


@dataclass
class LaneWork:
    """The state of one lane during a task."""

    share: Share
    runner: Runner
    triage: Triage
    failures: list[tuple[int | None, Seen]] = field(default_factory=list)
    """Each with its row, unless it comes from a replay."""
    last: tuple[Batch, int] | None = None
    paces: dict[tuple[str, str, tuple[str, ...]], Pace] = field(default_factory=dict)
    problem: str = ""
    replayed: dict[str, bool] = field(default_factory=dict)


@dataclass
class _Trial:
    """One program on its way through the lanes."""

    item: Item
    answers: dict[str, Sequence[Answer] | None]

    @cached_property
    def expectation(self) -> Expectation:
        return Expectation(self.item.batch)


def run_task(task: Task) -> TaskResult:
    return _Work(task).run()


class _Work:
    def __init__(self, task: Task) -> None:
        self.task = task
        self.rows = Rows()
        self.differences = Differences()
        self.accuracy = Accuracy()
        self.tally: Counter[tuple[str, str, str, Verdict]] = Counter()
        self.nodes: dict[str, dict[str, Verdict]] = {}
        self.bugs: list[str] = []
        self.notes: list[str] = []
        self.lanes = [self._begin(share) for share in task.shares]

    def _begin(self, share: Share) -> LaneWork:
        runner = runner_for(share.lane, self.task.cache)
        # What one op did to the heap must not be charged to the next.
        runner.reset()
        triage = Triage(Prober(runner), self.task.dtypes, self.task.triage_until)
        for finding in share.known:
            triage.presume(finding, "".join(finding.actual[:1]))
        return LaneWork(share, runner, triage)

    def run(self) -> TaskResult:
        findings: list[Finding] = []
        for work in self.lanes:
            with self._guard(work):
                self._replay(work)
        with self._guard():
            for window in self._windows():
                lookaheads = [Lookahead(work.runner, _jobs(work, window)) for work in self.lanes]
                while window:  # a group's references and answers go when it is done
                    self._run_group(window.pop(0), lookaheads)
        for work in self.lanes:
            with self._guard(work):
                findings += self._findings(work)
            self.bugs += work.triage.prober.bugs
        outcome = Outcome(
            key=self.task.key,
            machine=this_machine(),
            lanes=[_info(work) for work in self.lanes if work.problem or work.runner.hello.facts is not None],
            cells=[Cell(*key, count) for key, count in self.tally.items()],
            findings=findings,
            replayed={key: fails for work in self.lanes for key, fails in work.replayed.items()},
            bugs=list(dict.fromkeys(self.bugs))[:5],
            notes=self.notes,
            nodes=self.nodes,
        )
        return TaskResult(outcome, self.rows.part(), self.differences.part(), self.accuracy.part())

    @contextmanager
    def _guard(self, work: LaneWork | None = None) -> Iterator[None]:
        """A lane that cannot start, or a bug of ours, costs that step and is reported."""
        try:
            yield
        except Exception as error:
            if isinstance(error, CannotRun) and work is not None:
                work.problem = str(error)
            else:
                self.bugs.append(f"{traceback.format_exc()}in task {self.task.key}")

    def _replay(self, work: LaneWork) -> None:
        for fault in work.share.replays:
            case = case_from(fault.case)
            known = len(work.triage.explanations)
            failures = work.triage.replay(fault, case)
            work.failures += [(None, Seen(failure, None)) for failure in failures or []]
            recurred = any(e.diagnosis for e in work.triage.explanations[known:])
            fails = recurred or bool(failures)
            # One pass shows a fault gone only if luck has no part, and the run covers all its dtypes.
            conclusive = not fault.flaky and set(fault.dtypes) <= set(self.task.dtypes)
            if failures is not None and (recurred or (fails and not fault.flaky) or conclusive):
                work.replayed[fault.id] = fails

    def _windows(self) -> Iterator[list[list[_Trial]]]:
        looks_ahead = any(work.share.lane.backend.together > 1 for work in self.lanes)
        window: list[list[_Trial]] = []
        size = 0
        for group in self.task.source.groups():
            window.append(self._trials(group))
            size += sum(stack.nbytes for trial in window[-1] for stack in trial.item.batch.stacks)
            if size > _WINDOW_BYTES or not looks_ahead:
                yield window
                window, size = [], 0
        yield window

    def _trials(self, group: Iterable[Item]) -> list[_Trial]:
        trials: list[_Trial] = []
        seen_cases: set[str] = set()
        for item in group:
            if time.time() > self.task.draw_until:
                break
            fresh = [i for i, case_id in enumerate(item.batch.case_ids) if case_id not in seen_cases]
            seen_cases.update(item.batch.case_ids)
            if fresh:
                batch = item.batch if len(fresh) == item.batch.size else item.batch.select(fresh)
                trials.append(_Trial(item._replace(batch=batch), dict.fromkeys(self.task.references)))
        return trials

    def _run_group(self, trials: Sequence[_Trial], lookaheads: Sequence[Lookahead]) -> None:
        """A lane runs the whole group before any of it is judged, which keeps the CPU's caches warm."""
        for work, lookahead in zip(self.lanes, lookaheads):
            before = len(work.failures)
            replies: list[tuple[_Trial, tuple[str, ...], Reply]] = []
            for trial in trials:
                if self._takes(work, trial.item):
                    with self._guard(work):
                        replies += [(trial, *reply) for reply in _replies(work, trial, lookahead)]
            for trial, route, reply in replies:
                with self._guard(work):
                    self._record(work, trial, route, reply)
            if any(seen.failure.verdict is Verdict.WRONG for _, seen in work.failures[before:]):
                work.runner.renew()  # it may have written out of bounds, which the next dtype would pay for
        for trial in trials:
            if len(trial.answers) > len(self.task.references):
                self.differences.add(trial.expectation, trial.answers)
                self.accuracy.add(trial.expectation, trial.answers)

    def _takes(self, work: LaneWork, item: Item) -> bool:
        program = item.batch.program
        if work.runner.hung_seconds > _MOST_HUNG_SECONDS:
            note = f"{work.share.lane.label} kept hanging on {program.op}, so some of its cases were not run"
            self.notes += [note] * (note not in self.notes)
            return False
        return work.share.wants(item) and not work.problem and time.time() < self.task.draw_until

    def _record(self, work: LaneWork, trial: _Trial, route: tuple[str, ...], reply: Reply) -> None:
        batch, lane, first_row = trial.item.batch, work.share.lane, len(self.rows)
        judgements = trial.expectation.judge(reply.answers)
        self.rows.add(lane, "+".join(route), trial.expectation, reply, judgements)
        ran = [index for index, answer in enumerate(reply.answers) if answer.status is not Status.SKIPPED]
        op = batch.program.op if len(batch.program.nodes) == 1 else GRAPHS
        for verdict, count in Counter([judgements[index].verdict for index in ran]).items():
            self.tally[op, batch.program.dtype, lane.label, verdict] += count
            if verdict is Verdict.UNCHECKED:
                self.bugs += {answer.message for answer in reply.answers if answer.status is Status.BUG}
        for row, index in enumerate(ran, first_row):
            nodes = trial.item.nodes.get(batch.case_ids[index], ())
            for name in nodes:
                verdicts = self.nodes.setdefault(lane.label, {})
                verdicts[name] = worst([judgements[index].verdict, verdicts.get(name, Verdict.UNSUPPORTED)])
            if judgements[index].verdict in FAILURES:
                failure = Failure(batch, index, route, judgements[index], reply.answers[index])
                earlier = (batch, index - 1) if index else work.last
                work.failures.append((row, Seen(failure, earlier, nodes=nodes)))
        if route:
            trial.answers.setdefault(lane.label, reply.answers)
            work.last = (batch, batch.size - 1)

    def _findings(self, work: LaneWork) -> list[Finding]:
        work.triage.sort([seen for _, seen in work.failures])
        for row, seen in work.failures:
            if row is not None:
                self.rows.attribute(row, seen.finding)
        findings = write_up(
            work.runner, work.triage.explanations, lambda case: self._on_plain_route(work.share.lane, case)
        )
        shown = {f.id for f in work.share.known} | {f.id for f in findings if f.script}
        unshown = {fault.id: fault for fault in work.share.replays if fault.id not in shown}
        return [
            with_recorded_evidence(f, work.runner, unshown[f.id]) if f.id in unshown else f for f in findings
        ]

    def _on_plain_route(self, lane: Lane, case: Case) -> dict[str, Verdict]:
        if lane.backend.plain is None or time.time() > self.task.triage_until:
            return {}
        plain = lane_named(lane.backend.plain)._replace(device=lane.device, python=lane.python)
        routes = plain.backend.routes(case.program)
        if isinstance(routes, str) or plain.device not in plain.backend.devices or why_missing(plain):
            return {plain.name: Verdict.UNSUPPORTED}
        answers = runner_for(plain, self.task.cache).run(case.batch, routes[0]).answers
        return {plain.name: Expectation(case.batch).judge(answers)[0].verdict}


def _jobs(work: LaneWork, window: Sequence[Sequence[_Trial]]) -> Iterator[Job]:
    for trial in chain.from_iterable(window):
        program = trial.item.batch.program
        if work.share.wants(trial.item):
            routes = work.share.lane.backend.routes(program)
            yield from () if isinstance(routes, str) else (Job(program, route) for route in routes)


def _replies(work: LaneWork, trial: _Trial, lookahead: Lookahead) -> Iterator[tuple[tuple[str, ...], Reply]]:
    """The lane's reply by each of its routes; by no route, if it has none."""
    batch, program = trial.item.batch, trial.item.batch.program
    routes = work.share.lane.backend.routes(program)
    if isinstance(routes, str):
        # One program is enough to record why a cell is empty.
        if len(program.nodes) == 1 and (cell := (program.op, program.dtype, ())) not in work.paces:
            work.paces[cell] = Pace()
            yield (), Reply(math.nan, [Answer(Status.UNSUPPORTED, message=routes)] * batch.size)
        return
    for route in routes:
        pace = work.paces.setdefault((program.op, program.dtype, route), Pace())
        if not pace.refused:
            lookahead.before(Job(program, route))
            reply = work.runner.run(batch, route, patience=pace.patience)
            pace.note(program, reply.answers)
            yield route, reply


def _info(work: LaneWork) -> LaneInfo:
    hello = work.runner.hello
    return LaneInfo.of(
        work.share.lane, version=hello.version, facts=hello.facts or {}, reason=work.problem or None
    )
