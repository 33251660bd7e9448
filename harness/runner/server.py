"""The loop of one runner."""

import ctypes
import os
import re
import sys
import traceback
from collections.abc import Sequence
from importlib.util import find_spec
from multiprocessing.connection import Connection
from time import perf_counter

import numpy as np

from ..answer import Answer, Reply, Status
from ..backend import Backend, Engine, Executable
from ..dtypes import Array
from ..errors import CannotRun
from ..lanes import version_of
from ..memory import keep_freed_memory
from ..program import Buffer, Program
from ..source import Source
from .blame import is_our_bug
from .stopwatch import Stopwatch, confine
from .wire import (
    COMPILING,
    Hello,
    Job,
    Prepare,
    Quote,
    Round,
    Run,
    Setup,
    ShiftHeap,
    Time,
    output_path,
    printed,
    progress_counter,
)

_BRIEF_SECONDS = 0.2
_OUT_OF_MEMORY = re.compile(r"\A\Z|alloc|memory", re.IGNORECASE)
"""A framework may also raise `MemoryError` for a copy that failed its checks, which is an error like any."""
_HAS_BFLOAT16 = find_spec("ml_dtypes") is not None


def serve(connection: Connection, backend: Backend, setup: Setup) -> None:
    assert backend.engine is not None
    try:
        engine = backend.engine(setup.device, setup.threads)
    except CannotRun as error:
        connection.send(Hello(problem=str(error)))
        return
    engine.target = setup.target
    if not setup.timed:
        keep_freed_memory()
    server = Server(backend, engine, setup.scratch)
    if connection.recv():
        connection.send(Hello(version_of(backend, setup.target), engine.facts()))
    else:
        connection.send(Hello())
    handlers = {
        Run: server.run,
        Prepare: server.prepare,
        Quote: server.quote,
        Time: server.time,
        ShiftHeap: server.shift_heap,
    }
    while True:
        request = connection.recv()
        connection.send(handlers[type(request)](request))


def _lacks_bfloat16(program: Program) -> bool:
    return not _HAS_BFLOAT16 and any(tensor.dtype == "bfloat16" for tensor in program.types.values())


class Server:
    def __init__(self, backend: Backend, engine: Engine, scratch: str) -> None:
        self.backend = backend
        self.engine = engine
        self.scratch = scratch
        self.progress = progress_counter(scratch)
        self._output = os.open(output_path(scratch), os.O_WRONLY)
        self._libc = ctypes.CDLL(None)
        self._kept: dict[tuple[str, tuple[str, ...]], Executable] = {}
        self._compile_shares: dict[tuple[str, tuple[str, ...]], float] = {}
        self._stopwatch: Stopwatch | None = None
        self._ballast: list[Array] = []

    def prepare(self, request: Prepare) -> None:
        started, lowerings = perf_counter(), self.backend.lowerings
        jobs = [job for job in request.jobs if job.key not in self._kept and not _lacks_bfloat16(job.program)]
        made = self.engine.compile_together([(job.program, lowerings.named(*job)) for job in jobs])
        for place, executable in made.items():
            self._keep(jobs[place], executable)
            self._compile_shares[jobs[place].key] = (perf_counter() - started) / len(jobs)

    def run(self, request: Run) -> Reply:
        self._forget_output()
        self.progress[0] = COMPILING
        job = Job(request.program, request.route)
        started = perf_counter() - self._compile_shares.pop(job.key, 0)
        try:
            executable = self._compiled(job)
        except BaseException as error:
            return Reply(perf_counter() - started, [self._failure(error)] * len(request.rows))
        compile_seconds = perf_counter() - started
        stacks = [stack.array() for stack in request.stacks]
        answers: list[Answer] = []
        for row in request.rows:
            self.progress[0] = row
            answers.append(self._answer(executable, request.program.inputs, [s[row, ...] for s in stacks]))
            if answers[-1].status is Status.UNSUPPORTED and self.engine.declines_whole_programs:
                answers += answers[-1:] * (len(request.rows) - len(answers))
                break
            if self._too_slow(answers, request):
                answers += [Answer(Status.SKIPPED)] * (len(request.rows) - len(answers))
                break
        return Reply(compile_seconds, answers)

    def _too_slow(self, answers: Sequence[Answer], request: Run) -> bool:
        if self.engine.slow_to_raise and answers[-1].status is Status.RAISED:
            return request.brief or not any(answer.outputs for answer in answers)
        # The first call may compile, so it does not count.
        return request.brief and sum(a.seconds for a in answers[1:] if a.outputs) > _BRIEF_SECONDS

    def shift_heap(self, _: ShiftHeap) -> None:
        self._ballast = [np.empty(1 + n % 2048, np.uint8) for n in range(40_000)]

    def time(self, request: Time) -> Round | Answer:
        try:
            if (run := request.start) is not None:
                feed, call, _ = self._compiled(Job(run.program, run.route))
                # A framework may borrow the arrays' memory, so they live as long as the call.
                arrays = [stack.array()[0, ...].copy() for stack in run.stacks]
                fed = feed(arrays)
                if self.engine.device == "cpu":
                    confine(self.engine.threads)
                self._stopwatch = Stopwatch(lambda _borrowed=arrays: call(fed), self.engine.threads)
            assert self._stopwatch is not None
            return self._stopwatch.round(request.seconds)
        except BaseException as error:
            return self._failure(error)

    def _compiled(self, job: Job) -> Executable:
        executable = self._kept.pop(job.key, None)
        if executable is None:
            if _lacks_bfloat16(job.program):
                raise NotImplementedError(
                    "bfloat16 needs `pip install ml_dtypes` in this back end's environment"
                )
            executable = self.engine.compile(job.program, self.backend.lowerings.named(*job))
        self._keep(job, executable)
        return executable

    def _keep(self, job: Job, executable: Executable) -> None:
        self._kept[job.key] = executable
        if len(self._kept) > self.engine.kept_programs:
            del self._kept[next(iter(self._kept))]

    def _answer(self, executable: Executable, names: Sequence[str], inputs: list[Array]) -> Answer:
        copies = [array.copy() for array in inputs]
        try:
            fed = executable.feed(copies)
            started = perf_counter()
            result = executable.call(fed)
            seconds = perf_counter() - started
            outputs = tuple(map(Buffer.of, executable.fetch(result)))
        except BaseException as error:
            return self._failure(error)
        for name, array, copy in zip(names, inputs, copies):
            if array.tobytes() != copy.tobytes():
                return Answer(Status.OVERWROTE, outputs, f"it overwrote its input {name}", seconds)
        return Answer(Status.RETURNED, outputs, "", seconds)

    def _failure(self, error: BaseException) -> Answer:
        if isinstance(error, MemoryError) and _OUT_OF_MEMORY.search(str(error)):
            raise error  # whatever took the memory may still hold it, so this runner ends
        if is_our_bug(error):
            return Answer(Status.BUG, message="".join(traceback.format_exception(error)))
        self._flush()
        lines = printed(self.scratch).splitlines()
        told = [line for line in lines if not any(words in line for words in self.engine.chatter)]
        message = "\n".join([f"{type(error).__name__}: {str(error).strip()}", *told]).strip()
        self._forget_output()
        declined = self.engine.declines(error, message)
        return Answer(Status.UNSUPPORTED if declined else Status.RAISED, message=message[:4000])

    def quote(self, request: Quote) -> Source | str:
        try:
            return self.engine.script(
                request.program, self.backend.lowerings.named(request.program, request.route)
            )
        except Exception:
            return traceback.format_exc()

    def _flush(self) -> None:
        sys.stdout.flush()
        sys.stderr.flush()
        self._libc.fflush(None)

    def _forget_output(self) -> None:
        self._flush()
        if os.lseek(self._output, 0, os.SEEK_END):
            os.ftruncate(self._output, 0)
