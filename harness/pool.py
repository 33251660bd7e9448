"""The local executor: worker processes that do not outlive their coordinator."""

import multiprocessing
import multiprocessing.util
import os
import shutil
import signal
import threading
from collections.abc import Callable
from concurrent.futures import Executor, Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import Any, TypeVar

from .memory import freeze_imports, keep_freed_memory
from .worker import cache_folders

T = TypeVar("T")


class LocalPool(Executor):
    """A process pool that carries on with new workers after losing one."""

    def __init__(self, jobs: int) -> None:
        self.jobs = jobs
        self._others = set(multiprocessing.active_children())
        self._pool = self._new_pool()

    def _new_pool(self) -> ProcessPoolExecutor:
        pool = ProcessPoolExecutor(self.jobs, multiprocessing.get_context("fork"), _serve_the_coordinator)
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


def _serve_the_coordinator() -> None:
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
