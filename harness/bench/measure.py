"""Times one workload on several lanes: checked first, then one timing at a time, in interleaved rounds."""

import math
import statistics
from collections.abc import Sequence

from ..answer import Answer, Status
from ..dtypes import numpy_dtype
from ..lanes import Lane
from ..oracle import Expectation
from ..runner.client import Lost, Runner
from ..runner.wire import Round, Run, Time
from ..verdict import Verdict
from .records import Timing
from .shapes import flops_of
from .statistics import median_interval
from .workloads import Workload, describe

ROUNDS = 15
_ROUND_SECONDS = 0.003
_LANE_SECONDS = 0.5
"""Slow calls get fewer rounds, to stay near this: six for a 95% interval, or three past a call this long."""

_PATIENCE = 6
"""Times a back end's limit, which is meant for small cases."""

_TIMED = (Verdict.PASS, Verdict.IMPRECISE)


class _Timer:
    """One lane's part in a workload."""

    def __init__(self, runner: Runner, expectation: Expectation, blank: Timing) -> None:
        self.runner = runner
        self.expectation = expectation
        self.timing = blank
        self.rounds: list[Round] = []
        self.bug = ""
        self._run: Run | None = None

    def check(self) -> None:
        """Run the case once, through the first lowering that takes it."""
        batch, backend = self.expectation.batch, self.runner.lane.backend
        routes = backend.routes(batch.program)
        if isinstance(routes, str):
            self.timing = self.timing._replace(detail=routes)
            return
        # What a process ran before decides how its allocator behaves, so each workload gets a new one.
        self.runner.renew()
        self.runner.time_limit *= _PATIENCE
        for route in routes:
            compile_seconds, [answer] = self.runner.run(batch, route)
            verdict = self._judge(answer)
            if verdict is not Verdict.UNSUPPORTED:
                self.timing = self.timing._replace(lowering="+".join(route))
                if verdict in _TIMED:
                    self._run = Run(batch.program, route, batch.buffers, [0])
                    self.timing = self.timing._replace(
                        compile_seconds=compile_seconds, first_call_seconds=answer.seconds
                    )
                return

    def _judge(self, answer: Answer) -> Verdict:
        [judgement] = self.expectation.judge([answer])
        self.timing = self.timing._replace(verdict=str(judgement.verdict), detail=judgement.detail)
        if answer.status is Status.BUG:
            self.bug = answer.message
        return judgement.verdict

    def wants_round(self, least: int) -> bool:
        done = len(self.rounds)
        if self._run is None or done < least:
            return self._run is not None
        call = min(measured.seconds for measured in self.rounds)
        return done < ROUNDS and call * (done if done >= 6 else 1) < _LANE_SECONDS

    def take_round(self) -> None:
        try:
            reply = self.runner.request(Time(_ROUND_SECONDS, None if self.rounds else self._run))
        except Lost as loss:
            reply = loss.answer
        if isinstance(reply, Round):
            self.rounds.append(reply)
        else:
            self._judge(reply)
            self._run, self.rounds = None, []

    def result(self) -> Timing:
        if not self.rounds:
            return self.timing
        seconds, walls, controls, calls = zip(*self.rounds)
        low, high, confidence = median_interval(seconds)
        return self.timing._replace(
            median_seconds=statistics.median(seconds),
            low_seconds=low,
            high_seconds=high,
            confidence=confidence,
            wall_seconds=statistics.median(walls),
            calls=sum(calls),
            round_seconds=seconds,
            control_seconds=controls,
        )


class Subject:
    """A workload with its inputs and the answers that are allowed."""

    def __init__(self, workload: Workload) -> None:
        case = workload.case()
        self.expectation = Expectation(case.batch)
        self.bugs: list[str] = []
        tensors = [(value.size, value.itemsize) for value in case.values.values()]
        tensors += [
            (output.sizes[0], numpy_dtype(output.allowed.dtype).itemsize)
            for output in self.expectation.outputs
        ]
        self._blank = Timing(
            *describe(case.program),
            backend="",
            device="",
            source=workload.source,
            name=workload.name,
            elements=max(size for size, _ in tensors),
            bytes=sum(map(math.prod, tensors)),
            flops=flops_of(case.program),
        )

    def blank(self, lane: Lane) -> Timing:
        return self._blank._replace(backend=lane.name, device=lane.device)

    def measure(self, runners: Sequence[Runner], least_rounds: int = 3) -> list[Timing]:
        timers = [_Timer(runner, self.expectation, self.blank(runner.lane)) for runner in runners]
        for timer in timers:
            timer.check()
        for turn in range(ROUNDS):
            waiting = [timer for timer in timers if timer.wants_round(least_rounds)]
            # The order turns, so that no lane always follows the same one.
            for place in range(len(waiting)):
                waiting[(place + turn) % len(waiting)].take_round()
        self.bugs += [timer.bug for timer in timers if timer.bug]
        return [timer.result() for timer in timers]
