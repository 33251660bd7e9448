"""What a process that runs tasks keeps between them: its runners."""

import multiprocessing.util
import tempfile
from functools import cache

from hypothesis.configuration import set_hypothesis_home_dir

from .lanes import Lane
from .runner.client import Runner

_runners: dict[Lane, Runner] = {}


def runner_for(lane: Lane, cache: str | None = None) -> Runner:
    _prepare()
    if lane not in _runners:
        _runners[lane] = Runner(lane, cache=cache)
    return _runners[lane]


@cache
def _prepare() -> None:
    # Hypothesis would otherwise keep a cache in the working directory.
    home = tempfile.TemporaryDirectory(prefix="opconform-")
    set_hypothesis_home_dir(home.name)
    # Unlike `atexit`, these also run when a process of a pool ends.
    multiprocessing.util.Finalize(None, home.cleanup, exitpriority=0)
    multiprocessing.util.Finalize(None, close_runners, exitpriority=1)


def close_runners() -> None:
    while _runners:
        _runners.popitem()[1].close()
