"""What a process that runs tasks keeps between them: its runners."""

import multiprocessing.util
import tempfile
import threading
from functools import cache

from hypothesis.configuration import set_hypothesis_home_dir

from .lanes import Lane
from .runner.client import Runner
from .runner.launch import Zygote

_runners: dict[tuple[str | None, int, Lane], Runner] = {}
_own_hypothesis_home = True

templates: dict[Lane, Zygote] = {}
"""In a worker of a local pool: where its zygotes come from."""


def share_hypothesis_home() -> None:
    """For a process that also runs a user's Hypothesis tests, whose database must stay where it is."""
    global _own_hypothesis_home
    _own_hypothesis_home = False


def runner_for(lane: Lane, run: str | None = None) -> Runner:
    """This thread's runner for the lane. `run` is the folder for one run's caches, and so names the run."""
    _prepare()
    key = (run, threading.get_ident(), lane)
    if key not in _runners:
        _runners[key] = Runner(lane, cache=run, template=templates.get(lane))
    return _runners[key]


@cache
def _prepare() -> None:
    # Hypothesis would otherwise keep a cache in the working directory.
    home = tempfile.TemporaryDirectory(prefix="opconform-")
    if _own_hypothesis_home:
        set_hypothesis_home_dir(home.name)
    # Unlike `atexit`, these also run when a process of a pool ends.
    multiprocessing.util.Finalize(None, home.cleanup, exitpriority=0)
    multiprocessing.util.Finalize(None, close_runners, exitpriority=1)


def cache_folders() -> set[str]:
    return {run for run, _, _ in _runners if run is not None}


def close_runners(run: str | None = None) -> None:
    """Close those of one run, or all."""
    for key in [key for key in _runners if run in (None, key[0])]:
        _runners.pop(key).close()
