"""A task's end of a runner."""

import contextlib
import math
import select
import signal
import socket
import time
from multiprocessing.connection import Connection
from typing import Any, NoReturn, Self

from ..answer import Answer, Reply, Status
from ..errors import CannotRun
from ..lanes import Lane
from ..program import Batch, Case, Program
from ..source import Source
from .launch import Zygote
from .wire import COMPILING, Hello, Job, Prepare, Quote, Run, ShiftHeap, printed, progress_counter

_START_SECONDS = 300
_PROGRAMS_PER_RUNNER = 3000
"""Frameworks leak, so a runner is replaced after this many programs."""


class Lost(Exception):
    """The runner died or hung."""

    def __init__(self, answer: Answer) -> None:
        self.answer = answer


class Runner:
    """Runs programs on one lane, and replaces its process whenever that dies or hangs."""

    def __init__(
        self,
        lane: Lane,
        *,
        threads: int = 1,
        cache: str | None = None,
        timed: bool = False,
        template: Zygote | None = None,
    ) -> None:
        self.lane = lane
        self.time_limit = lane.backend.time_limit
        self.hello = Hello()
        """The framework's version and facts, once a runner has started."""
        self.slowest = 0.0
        """Seconds that the slowest request took which was answered."""
        self.hung_seconds = 0.0
        self.ended = 0
        """The number of its processes that have come and gone."""
        self._zygote = Zygote(lane, threads=threads, cache=cache, timed=timed, template=template)
        self._progress = progress_counter(self._zygote.scratch)
        self._connection: Connection | None = None
        self._ready = select.poll()
        self._programs = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def start(self) -> Connection:
        """Have a runner ready. Raises `CannotRun` if the framework or device is not to be had."""
        if self._connection is not None:
            return self._connection
        if not self._zygote.imported:
            self._greeting(self._zygote.control)
            self._zygote.imported = True
        ours, theirs = socket.socketpair()
        for end in (ours, theirs):
            end.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 2**22)
        with theirs:
            socket.send_fds(self._zygote.channel, [b"f"], [theirs.fileno()])
        self._connection = connection = Connection(ours.detach())
        self._ready.register(connection.fileno(), select.POLLIN)
        self._programs = 0
        wants_facts = self.hello.facts is None
        with contextlib.suppress(OSError):  # its greeting says why it has gone
            connection.send(wants_facts)
        hello = self._greeting(connection)
        if wants_facts:
            self.hello = hello
        return connection

    def _greeting(self, connection: Connection) -> Hello:
        if not self.hello.problem:
            try:
                hello = (
                    connection.recv()
                    if connection.poll(_START_SECONDS)
                    else Hello(problem="it did not start")
                )
            except (EOFError, OSError):
                hello = Hello(problem=f"it died while starting: {self._zygote.last_words()}")
            if not hello.problem:
                return hello
            self.hello = hello
            self.stop()
        raise CannotRun(self.hello.problem)

    def stop(self) -> int | None:
        """End the runner, so that the next request gets a fresh one. Returns its exit code."""
        if self._connection is None:
            return None
        connection, self._connection = self._connection, None
        self.ended += 1
        self._ready.unregister(connection.fileno())
        with connection:
            self._zygote.control.send(None)
            return self._zygote.control.recv()

    def renew(self) -> None:
        """Have the next request run in a fresh process."""
        if self._programs:
            self.stop()

    def reset(self) -> None:
        """Start on other programs: in a fresh process, and with the whole time limit."""
        self.renew()
        self.time_limit = self.lane.backend.time_limit
        self.slowest = self.hung_seconds = 0.0

    def close(self) -> None:
        if self._connection is not None:
            self._connection.close()
        self._zygote.close()

    def prepare(self, jobs: list[Job]) -> None:
        """Compile programs that are about to run, if the back end gains by taking them at once."""
        if len(jobs) > 1 and self.lane.backend.together > 1:
            alone = self.time_limit, self.hung_seconds, self.slowest
            with contextlib.suppress(Lost):  # the program to blame will do it again, alone
                self.request(Prepare(jobs))
            # What several take together says nothing of any one.
            self.time_limit, self.hung_seconds, self.slowest = alone

    def run(self, batch: Batch, route: tuple[str, ...], *, patience: int = 3, brief: bool = False) -> Reply:
        """An answer for every case. A crash or hang is charged to the case that was running, and no other.

        The other cases are skipped if the first `patience` are all lost. An experiment can be `brief`:
        it ends at the first loss, or once its cases prove slow.
        """
        rows = list(range(batch.size))
        lost: dict[int, Answer] = {}
        reply = Reply(math.nan, [])
        while rows:
            try:
                reply = self._believed(Run(batch.program, route, batch.buffers, rows, brief))
                break
            except Lost as loss:
                step = self._progress[0]
                lost |= dict.fromkeys(rows if step == COMPILING else [step], loss.answer)
                if brief or lost.keys() >= set(range(patience)):
                    lost = dict.fromkeys(rows, Answer(Status.SKIPPED)) | lost
                rows = [row for row in rows if row not in lost]
        if not lost:
            return reply
        answers = dict(zip(rows, reply.answers)) | lost
        return Reply(reply.compile_seconds, [answers[row] for row in range(batch.size)])

    def _believed(self, run: Run) -> Reply:
        """A kernel that overwrites Python's heap can maim the reply, or make our own code fail.

        Such a failure is our bug only if it recurs in a process that has run nothing else, however its heap
        is laid out.
        """
        reply: Reply = self.request(run)
        buffers = (buffer for answer in reply.answers for buffer in answer.outputs)
        if len(reply.answers) != len(run.rows) or not all(buffer.is_whole for buffer in buffers):
            self._lose_to_corruption()
        first = next((i for i, answer in enumerate(reply.answers) if answer.status is Status.BUG), None)
        if first is None:
            return reply
        used = first > 0 or self._programs > 1
        self.stop()
        if used:
            rest = self._believed(run._replace(rows=run.rows[first:]))
            return reply._replace(answers=reply.answers[:first] + rest.answers)
        self.request(ShiftHeap())
        if self.request(run._replace(rows=run.rows[:1])).answers[0].status is not Status.BUG:
            self._lose_to_corruption()
        return reply

    def _lose_to_corruption(self) -> NoReturn:
        self.stop()
        raise Lost(Answer(Status.CRASHED, message="it corrupted the memory of its process"))

    def run_afresh(self, case: Case, route: tuple[str, ...]) -> Answer:
        """The answer of a new process that has run nothing but the case's `previous`."""
        self.renew()
        if case.previous is not None:
            self.run(case.previous.batch, self.lane.backend.nearest_route(case.previous.program, route))
        return self.run(case.batch, route).answers[0]

    def script(self, program: Program, route: tuple[str, ...]) -> Source:
        try:
            source = self.request(Quote(program, route))
        except Lost:  # an earlier case broke its heap
            source = self.request(Quote(program, route))
        if isinstance(source, str):
            raise RuntimeError(f"the script for {self.lane.label} could not be written:\n{source}")
        return source

    def request(self, request: object) -> Any:
        """The runner's reply. Raises `Lost` if it dies, or its progress counter stands still too long."""
        if self._programs >= _PROGRAMS_PER_RUNNER:
            self.stop()
        connection = self.start()
        self._programs += 1
        self._progress[0] = step = COMPILING
        started = since = time.monotonic()
        try:
            connection.send(request)
            while not self._ready.poll(50):
                if self._progress[0] != step:
                    step, since = self._progress[0], time.monotonic()
                elif time.monotonic() - since > self.time_limit:
                    self.stop()
                    self.hung_seconds += self.time_limit
                    # The same fault tends to hang again, and each time need not cost the whole limit.
                    self.time_limit = min(self.time_limit, max(0.25, 10 * self.slowest))
                    raise Lost(Answer(Status.HUNG, message="it gave no answer within its time limit"))
            reply = connection.recv()
        except (EOFError, OSError):
            raise Lost(Answer(Status.CRASHED, message=self._death())) from None
        self.slowest = max(self.slowest, time.monotonic() - started)
        return reply

    def _death(self) -> str:
        code = self.stop() or 0
        how = f"killed by {signal.Signals(-code).name}" if code < 0 else f"exited with status {code}"
        return f"{how}\n{printed(self._zygote.scratch)}".strip()
