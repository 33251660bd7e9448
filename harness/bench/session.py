"""One bench, from its request to its directory."""

import os
import tempfile
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path

from ..errors import BadInput, CannotRun
from ..lanes import Lane
from ..machine import this_machine
from ..request import select
from ..runner.client import Runner
from ..store import LaneInfo, claim
from .measure import Subject
from .records import BenchDirectory, BenchInfo, BenchRequest, Timing
from .slowdowns import compare
from .workloads import Workload, Workloads

_SAVE_SECONDS = 5
_RETAKE_ROUNDS = 9
"""Enough for a p-value of 0.01 against three."""


class Session:
    """Making it checks the request and claims the directory."""

    def __init__(
        self, request: BenchRequest, out: Path | None, earlier: BenchDirectory | None = None
    ) -> None:
        self.selection = selection = select(request)
        selection.require_work()
        old = earlier and earlier.info()
        self._earlier = earlier and old and (f"the bench of {old.name}", earlier.timings())
        if old and old.request.threads != request.threads:
            raise BadInput(f"the bench to compare with ran with --threads {old.request.threads}")
        choices = old.choices if old and old.request.seed == request.seed else {}
        self.workloads = Workloads(request, selection, choices)
        self.timings: list[Timing] = []
        self._sources: dict[tuple[str, ...], tuple[Workload, Lane]] = {}
        self._runners: dict[Lane, Runner] = {}
        machine = this_machine()
        self.info = BenchInfo(
            started=datetime.now(UTC),
            cpu=machine.cpu,
            versions=dict(machine.versions),
            machine=machine,
            load=os.getloadavg()[0],
            request=self._portable(request),
            lanes=[LaneInfo.of(lane, reason=reason) for lane, reason in selection.unavailable.items()],
        )
        if old and old.cpu != machine.cpu:
            self.info.notes.append(f"The earlier bench ran on another CPU, {old.cpu}: kernels may differ.")
        self.directory = BenchDirectory(claim(out, "bench-"))

    def _portable(self, request: BenchRequest) -> BenchRequest:
        """With absolute paths, so that a comparison can repeat it from any folder."""
        named = [*self.selection.lanes, *self.selection.unavailable] if request.backends else []
        files = {
            name: str(Path(path).absolute())
            for name in ("model", "inputs")
            if (path := getattr(request, name))
        }
        return request.model_copy(
            update={"backends": tuple(dict.fromkeys(lane.spec for lane in named)), **files}
        )

    def run(self, report: Callable[[list[Timing]], None] = lambda timings: None) -> None:
        """`report` gets each workload's timings. Whatever ends the bench, what was measured is saved."""
        status = "interrupted"
        try:
            with ExitStack() as stack:
                self._save()
                self._start(stack)
                saved = self._elapsed()
                for timings in self._measured():
                    report(timings)
                    if self._elapsed() - saved > _SAVE_SECONDS:
                        saved = self._save()
                if self._earlier:
                    comparison = compare(*self._earlier, self.timings, self._retake)
                    self.info = self.info.model_copy(update={"comparison": comparison})
                status = "complete"
        finally:
            self._save(status)

    def _start(self, stack: ExitStack) -> None:
        cache = stack.enter_context(
            tempfile.TemporaryDirectory(prefix="opconform-", ignore_cleanup_errors=True)
        )
        threads = self.info.request.threads
        runners = [
            stack.enter_context(Runner(lane, threads=threads, cache=cache, timed=True))
            for lane in self.selection.lanes
        ]
        for runner in runners:
            try:
                runner.start()
            except CannotRun as error:
                self.info.lanes.append(LaneInfo.of(runner.lane, reason=str(error)))
                continue
            version, facts, _ = runner.hello
            self.info.lanes.append(LaneInfo.of(runner.lane, version=version, facts=facts or {}))
            self.info.versions[runner.lane.name] = version
            self._runners[runner.lane] = runner

    def _measured(self) -> Iterator[list[Timing]]:
        budget = self.info.request.budget
        for workload in self.workloads if self._runners else ():
            if budget and self.timings and self._elapsed() > budget:
                return
            try:
                subject = Subject(workload)
            except Exception:
                self.info.bugs.append(f"{workload.source}, {workload.name}: {traceback.format_exc()}")
                if len(self.info.bugs) > 20:
                    return
                continue
            lanes = [lane for lane in self._runners if subject.blank(lane).key not in self._sources]
            timings = subject.measure([self._runners[lane] for lane in lanes])
            self._sources |= {timing.key: (workload, lane) for timing, lane in zip(timings, lanes)}
            self.timings += timings
            self.info.bugs.extend(subject.bugs)
            if timings:
                yield timings

    def _retake(self, timing: Timing) -> Timing:
        workload, lane = self._sources[timing.key]
        return Subject(workload).measure([self._runners[lane]], _RETAKE_ROUNDS)[0]

    def _elapsed(self) -> float:
        return time.time() - self.info.started.timestamp()

    def _save(self, status: str = "running") -> float:
        update = {"status": status, "seconds": self._elapsed(), "choices": self.workloads.choices}
        self.info = self.info.model_copy(update=update)
        self.directory.write(self.info, self.timings)
        return self.info.seconds

    def shortfalls(self) -> list[str]:
        """How the bench fell short of what was asked."""
        info, problems = self.info, list(self.selection.unmet)
        if info.request.backends:
            failed = {lane.label for lane in self.selection.lanes if lane not in self._runners}
            problems += [f"{lane.label}: {lane.reason}" for lane in info.lanes if lane.label in failed]
        if info.bugs:
            problems.append(f"this is a bug in opconform.\n{info.bugs[0]}")
        if not any(timing.median_seconds > 0 for timing in self.timings):
            problems.append("nothing could be timed: no back end gave a right answer.")
        elif info.comparison and not info.comparison.compared:
            problems.append("nothing could be compared: the two benches share no back end and workload.")
        return problems
