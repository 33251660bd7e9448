"""What passes between a task and its runner: descriptions and raw buffers, never NumPy objects."""

import mmap
import os
from pathlib import Path
from typing import NamedTuple

from ..functions import Signature
from ..program import Buffer, Program

COMPILING = -1


class Setup(NamedTuple):
    """The first message to a zygote."""

    target: str
    device: str
    threads: int
    scratch: str
    cache: str
    """A folder that the runners of one run share, for compilers' caches."""
    path: list[str] | None
    """The task's `sys.path`, if the runner has its interpreter."""
    signatures: dict[str, Signature]
    timed: bool
    """It serves a benchmark, so its allocator must be left as users have it."""
    is_template: bool
    """It forks zygotes, not runners."""


class Hello(NamedTuple):
    """A new runner's first message."""

    version: str = ""
    facts: dict[str, str] | None = None
    problem: str = ""
    """Why it cannot serve."""


class Run(NamedTuple):
    """Compile the program, and run it on some rows of the stacks. The reply is a `Reply`."""

    program: Program
    route: tuple[str, ...]
    stacks: list[Buffer]
    rows: list[int]
    brief: bool = False
    """Skip the remaining rows if the first few prove slow."""


class Job(NamedTuple):
    """What one compilation makes ready to run."""

    program: Program
    route: tuple[str, ...]

    @property
    def key(self) -> tuple[str, tuple[str, ...]]:
        return self.program.id, self.route


class Prepare(NamedTuple):
    """Compile these at once, for the `Run`s that follow. Any that fail are left to those."""

    jobs: list[Job]


class Quote(NamedTuple):
    """Write the program as a script. The reply is a `Source`, or the traceback of our own failure."""

    program: Program
    route: tuple[str, ...]


class ShiftHeap(NamedTuple):
    """Fill the heap's gaps, so that what is allocated next has other neighbours."""


class Time(NamedTuple):
    """Time one round of calls. The reply is a `Round`, or the `Answer` of a call that failed."""

    seconds: float
    start: Run | None = None
    """In the first round: what to time, on the first row of its stacks."""


class Round(NamedTuple):
    seconds: float
    """Of one call, without the time that it waited for a core."""
    wall_seconds: float
    control_seconds: float
    calls: int


def progress_counter(scratch: str) -> memoryview:
    """One integer in shared memory: the row being run, or `COMPILING`. It says what a crash was in."""
    with Path(scratch, "progress").open("a+b") as file:
        os.ftruncate(file.fileno(), 8)
        return memoryview(mmap.mmap(file.fileno(), 8)).cast("q")


def output_path(scratch: str) -> Path:
    """Where a runner's standard output and error go."""
    return Path(scratch, "output")


def printed(scratch: str) -> str:
    """The end of what the runner has printed."""
    with output_path(scratch).open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - 1500))
        return file.read().decode(errors="replace").strip()
