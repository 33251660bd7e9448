"""The local executor: worker processes that do not outlive their coordinator."""

import multiprocessing
import multiprocessing.util
import os
import shutil
import signal
import threading
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Executor, Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import Any, TypeVar

from .lanes import Lane
from .memory import freeze_imports, keep_freed_memory
from .runner.launch import Zygote
from .targets import LIVE
from .worker import cache_folders, templates

T = TypeVar("T")


class LocalPool(Executor):
    """A process pool that carries on with new workers after losing one."""

    def __init__(self, jobs: int, lanes: Iterable[Lane]) -> None:
        """Each lane's framework is imported once, for all workers. A live back end is in them already."""
        self.jobs = jobs
        self._templates = {
            lane: Zygote(lane, is_template=True) for lane in lanes if not lane.target.startswith(LIVE)
        }
        self._others = set(multiprocessing.active_children())
        self._pool = self._new_pool()

    def _new_pool(self) -> ProcessPoolExecutor:
        context = multiprocessing.get_context("fork")
        pool = ProcessPoolExecutor(self.jobs, context, _serve_the_coordinator, (self._templates,))
        pool.submit(int).result()  # fork now, before a progress display starts its thread
        return pool

    def submit(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        try:
            return self._pool.submit(fn, *args, **kwargs)
        except BrokenProcessPool:
            self._pool = self._new_pool()
            return self._pool.submit(fn, *args, **kwargs)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """With `cancel_futures`, running tasks are ended too."""
        if cancel_futures:
            for worker in set(multiprocessing.active_children()) - self._others:
                worker.terminate()
        self._pool.shutdown(wait, cancel_futures=cancel_futures)
        while self._templates:
            self._templates.popitem()[1].close()


def _serve_the_coordinator(shared: Mapping[Lane, Zygote]) -> None:
    templates.update(shared)
    freeze_imports()
    keep_freed_memory()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the coordinator's to handle
    signal.signal(signal.SIGTERM, _leave)
    threading.Thread(target=_follow_the_coordinator, daemon=True).start()


def _leave(*_: object) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    coordinator, folders = multiprocessing.parent_process(), cache_folders()
    multiprocessing.util._exit_function()  # pyright: ignore[reportAttributeAccessIssue]
    if coordinator is not None and not coordinator.is_alive():
        for folder in folders:  # it was killed before it could remove them
            shutil.rmtree(folder, ignore_errors=True)
    os._exit(1)


def _follow_the_coordinator() -> None:
    coordinator = multiprocessing.parent_process()
    assert coordinator is not None
    coordinator.join()
    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)
