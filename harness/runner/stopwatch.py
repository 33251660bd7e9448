"""Times calls inside a runner, beside a control workload that shows how fast the machine is just then."""

import contextlib
import math
import os
import resource
import statistics
from collections.abc import Callable
from pathlib import Path
from time import perf_counter, process_time, thread_time

import numpy as np

from .wire import Round

_SAMPLE_SECONDS = 0.0005
"""Quick calls are timed in groups this long: far above the clocks' cost, and below a time slice."""


class Control:
    """Fixed work that no framework has a part in: interpreting, vector arithmetic and moving memory."""

    def __init__(self) -> None:
        self._cached = np.linspace(1, 2, 2**12, dtype=np.float32)
        self._large = np.ones(2**18, np.float32)
        self._out = np.ones_like(self._large)

    def _work(self) -> None:
        total = 0
        for number in range(3000):
            total += number % 7
        for _ in range(20):
            np.exp(self._cached, out=self._out[: self._cached.size])
        for _ in range(3):
            np.add(self._large, self._large, out=self._out)

    def seconds(self) -> float:
        """On this thread's CPU clock, so that a framework cannot slow it by keeping other threads busy."""
        times = []
        for _ in range(3):
            started = thread_time()
            self._work()
            times.append(thread_time() - started)
        return min(times)


def _tasks() -> list[Path]:
    """This process's threads, on Linux."""
    return list(Path("/proc/self/task").glob("*"))


def confine(cores: int) -> None:
    """Keep every thread on that many cores, since some frameworks start more than they are told to."""
    for task in _tasks():
        with contextlib.suppress(OSError):
            os.sched_setaffinity(int(task.name), sorted(os.sched_getaffinity(os.getppid()))[:cores])


def _waited() -> float:
    """Seconds that the threads have waited for a core, in all."""
    total = 0
    for task in _tasks():
        with contextlib.suppress(OSError):
            total += int((task / "schedstat").read_bytes().split()[1])
    return total / 1e9


def _sleeps() -> float:
    """How often this thread has blocked; NaN where the system does not say."""
    who = getattr(resource, "RUSAGE_THREAD", None)
    return math.nan if who is None else resource.getrusage(who).ru_nvcsw


class Stopwatch:
    """Times one call, round after round."""

    def __init__(self, call: Callable[[], object], threads: int = 1) -> None:
        # Until it has freed a large block, glibc may or may not hand memory back after each call, and page
        # faults can then take most of the time. A process that has run a model is past that.
        np.empty(31 * 2**20, np.uint8)
        self._call = call
        self._threads = threads
        self._control = Control()
        self._calls = 1
        self._blocks = True
        self._latest = self._warm_up()

    def _warm_up(self) -> float:
        """Call until the heap stops growing, which takes PyTorch up to 30 calls. Returns the last time."""
        spent, latest, settled = 0.0, 0.0, 0
        for _ in range(50):
            faults = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
            spent += (latest := self._sample()[0])
            settled = settled + 1 if resource.getrusage(resource.RUSAGE_SELF).ru_minflt - faults < 16 else 0
            if settled >= 10 or spent > (0.05 if settled else 0.3):
                break
        return latest

    def round(self, seconds: float) -> Round:
        """Samples for about that long, and at least one."""
        before = self._control.seconds()
        if self._latest < seconds:
            self._call()  # other work has had the caches since the last round
        self._calls = math.ceil(_SAMPLE_SECONDS / max(self._latest, 1e-7))
        samples = [self._sample()]
        while sum(net for net, _ in samples) * self._calls < seconds and len(samples) < 25:
            samples.append(self._sample())
        self._latest, wall = map(statistics.median, zip(*samples))
        control = math.sqrt(before * self._control.seconds())
        return Round(self._latest, wall, control, len(samples) * self._calls)

    def _sample(self) -> tuple[float, float]:
        """Seconds a call, without and with the time for which other processes had the core."""
        call, waited = self._call, _waited() if self._blocks else None
        sleeps, everyone, own, wall = _sleeps(), process_time(), thread_time(), perf_counter()
        for _ in range(self._calls):
            call()
        wall, own, everyone = perf_counter() - wall, thread_time() - own, process_time() - everyone
        net = max(own, everyone / self._threads)
        self._blocks = _sleeps() != sleeps
        if self._blocks:
            # Time asleep is the call's own. Threads may wait all at once, so CPU time stays the floor.
            net = wall if waited is None else max(net, wall - (_waited() - waited))
        return (min(net, wall) or wall) / self._calls, wall / self._calls
