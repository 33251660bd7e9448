"""The coordinator: it hands out tasks, and puts what comes back on disk."""

import math
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from concurrent.futures.process import BrokenProcessPool
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Protocol, Self, runtime_checkable

from .availability import Survey, survey_here
from .baseline import compare, read_baseline
from .differences import Differences
from .errors import BadInput, CannotRun
from .findings import Finding
from .ledger import Ledger
from .machine import this_machine
from .model_schedule import ModelSchedule
from .request import Request, select
from .rows import Rows
from .schedule import Schedule
from .store import LaneInfo, RunDirectory, RunInfo, claim
from .task import Task, TaskResult, run_task

_SAVE_SECONDS = 5


@runtime_checkable
class Splitter(Protocol):
    """An executor whose workers differ in what they can run."""

    def parts(self, task: Task) -> list[Task]: ...


class Campaign:
    """One run. Making it checks the request, and writes nothing."""

    def __init__(self, request: Request, started: float | None = None, survey: Survey = survey_here) -> None:
        """`started` is the time since the epoch from which a budget counts."""
        self.started = started or time.time()
        self.selection = selection = select(request, survey)
        self.baseline = read_baseline(Path(request.baseline)) if request.baseline else []
        selection.require_work()
        lanes = [LaneInfo.of(lane, version=lane.version_here) for lane in selection.lanes]
        lanes += [LaneInfo.of(lane, reason=reason) for lane, reason in selection.unavailable.items()]
        self.ledger = Ledger(lanes)
        plan = Schedule if request.model is None else ModelSchedule
        self.schedule = plan(request, selection, self.baseline, self.ledger)
        self.selection = self.schedule.selection
        # With absolute paths, so that it means the same from any folder.
        named = [*selection.references, *selection.lanes, *selection.unavailable] if request.backends else []
        self.request = request.model_copy(
            update={
                "backends": tuple(dict.fromkeys(lane.spec for lane in named)),
                "baseline": request.baseline and str(Path(request.baseline).resolve()),
                "model": request.model and str(Path(request.model).absolute()),
                "inputs": request.inputs and str(Path(request.inputs).absolute()),
            }
        )
        self._first_started = datetime.now(UTC)
        self._saved = 0.0

    def begin(self, out: Path | None) -> RunDirectory:
        self.directory = RunDirectory(claim(out))
        self._lock = self.directory.lock()
        self.directory.write_parts("schema", Rows().part(), Differences().part())
        self._save("running")
        return self.directory

    @classmethod
    def resumed(
        cls, directory: RunDirectory, started: float | None = None, survey: Survey = survey_here
    ) -> Self:
        info = directory.info()
        campaign = cls(info.request, started, survey)
        if info.model and (model := campaign.schedule.model_info()) and model.digest != info.model.digest:
            raise BadInput(f"{model.path} or its inputs have changed since this run began")
        for lane in info.lanes:
            now = campaign.ledger.lanes.get(lane.label, lane).version
            if (
                lane.version
                and now
                and now != lane.version
                and survey is survey_here
                and "@" not in lane.spec
            ):
                raise BadInput(f"{directory.path} began with {lane.name} {lane.version}, but this is {now}")
        campaign.directory, campaign._first_started = directory, info.started
        campaign._lock = directory.lock()
        for outcome in directory.committed():
            campaign.ledger.enter(outcome)
        campaign.started -= campaign.ledger.elapsed
        return campaign

    def run(
        self, executor: Executor, jobs: int, notify: Callable[[Sequence[Finding]], None] = lambda _: None
    ) -> RunInfo:
        """Run the tasks that are left. `notify` hears of each one's end, with its new findings."""
        status = "interrupted"
        with tempfile.TemporaryDirectory(prefix="opconform-", ignore_cleanup_errors=True) as cache:
            try:
                for result in self._results(executor, jobs, cache):
                    notify(self._store(result))
                status = "complete"
            finally:
                executor.shutdown(cancel_futures=status != "complete")
                with self._lock:
                    info = self._save(status)
        return info

    def _results(self, executor: Executor, jobs: int, cache: str) -> Iterator[TaskResult]:
        split = executor.parts if isinstance(executor, Splitter) else lambda task: [task]
        tasks = (
            part for task in self.schedule.tasks() for part in split(task) if part.key not in self.ledger.done
        )
        running: dict[Future[TaskResult], Task] = {}
        retried: set[str] = set()
        while True:
            draw_until, triage_until = self._deadlines()
            # One more than there are workers, so that none waits for the coordinator.
            while len(running) <= jobs and time.time() < draw_until and (task := next(tasks, None)):
                task = replace(task, cache=cache, draw_until=draw_until, triage_until=triage_until)
                running[executor.submit(run_task, task)] = task
            if not running:
                return
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                task = running.pop(future)
                try:
                    yield future.result()
                except BrokenProcessPool:
                    if task.key in retried:
                        raise CannotRun(f"a worker died twice while running {task.key}") from None
                    retried.add(task.key)
                    running[executor.submit(run_task, task)] = task

    def _deadlines(self) -> tuple[float, float]:
        """When to stop drawing and when to stop diagnosing, so that the report ends within the budget."""
        budget = self.request.budget
        if budget is None:
            return math.inf, math.inf
        rows = sum(counts.total() for counts in self.ledger.totals.values())
        end = self.started + budget - min(0.8 + rows * 1e-6, budget / 4)
        return end - min(3, budget / 30), end + budget / 30

    def _store(self, result: TaskResult) -> list[Finding]:
        outcome = result.outcome.model_copy(update={"elapsed": time.time() - self.started})
        first_seen = {finding.id for finding in outcome.findings} - self.ledger.by_id.keys()
        self.directory.write_parts(outcome.key, result.results, result.differences, result.accuracy)
        improved = self.ledger.enter(outcome)
        for finding in improved:
            self.directory.write_evidence(finding)
        self.directory.commit(outcome)
        if first_seen or time.time() - self._saved > _SAVE_SECONDS:
            self._save("running")
        return [finding for finding in improved if finding.id in first_seen]

    def _save(self, status: str) -> RunInfo:
        ledger, machine, findings = self.ledger, this_machine(), self.ledger.findings
        ran = [lane for lane in ledger.lanes.values() if lane.reason is None]
        info = RunInfo.model_validate(
            {
                "seed": self.request.seed,
                "status": status,
                "started": self._first_started,
                "seconds": round(time.time() - self.started, 2),
                "cpu": machine.cpu,
                "versions": machine.versions | {lane.name: lane.version for lane in ran},
                "devices": list(dict.fromkeys(lane.device for lane in ran)),
                "request": self.request,
                "ops": [op.name for op in self.selection.ops],
                "families": {op.name: op.family for op in self.selection.ops},
                "op_dtypes": {op.name: self.selection.dtypes_of(op) for op in self.selection.ops},
                "lanes": list(ledger.lanes.values()),
                "hosts": list(ledger.hosts.values()),
                "replayed": ledger.replayed,
                "model": self.schedule.model_info(),
                "changes": compare(self.baseline, findings, ledger.replayed)
                if self.request.baseline
                else None,
                "notes": ledger.notes,
                "bugs": list(ledger.bugs.values()),
            }
        )
        self.directory.write_findings(findings)
        self.directory.write_info(info)
        self._saved = time.time()
        return info

    def shortfalls(self) -> list[str]:
        """Why the run could not do what was asked, if it could not."""
        ledger = self.ledger
        problems = list(self.selection.unmet)
        if self.request.backends:
            failed = (ledger.lanes[lane.label] for lane in self.selection.lanes)
            problems += [f"{lane.label}: {lane.reason}" for lane in failed if lane.reason]
        if ledger.bugs:
            problems.append(
                f"opconform has a bug of its own: {len(ledger.bugs)} traceback(s) are in run.json"
            )
        if not ledger.tested and (ledger.done or not self.request.shard):
            problems.append("nothing was tested: every case was unsupported or unchecked, or time ran out")
        return problems
