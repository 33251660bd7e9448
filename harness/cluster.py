"""Runs tasks on the workers of a Dask scheduler, each where its back ends and devices are."""

import shutil
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, Future
from dataclasses import replace
from functools import partial
from typing import Any

from .availability import survey_here
from .errors import BadInput, CannotRun
from .lanes import Lane
from .targets import forget_files
from .task import Task
from .worker import close_runners

_CONNECT_SECONDS = 15


class Cluster(Executor):
    """Every worker needs opconform, and any file of kernels at the path that the coordinator has it at."""

    def __init__(self, address: str) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise CannotRun("--scheduler needs Dask: run `pip install distributed`") from None
        try:
            self._client: Any = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
            self._client.wait_for_workers(1, timeout=4 * _CONNECT_SECONDS)
        except ValueError as error:
            raise BadInput(f"--scheduler {address}: {error}") from None
        except (OSError, RuntimeError) as error:
            raise CannotRun(f"there is no Dask scheduler with a worker at {address}: {error}") from None
        self._workers: dict[str, Any] = self._client.scheduler_info(n_workers=-1)["workers"]
        self.threads: int = sum(worker["nthreads"] for worker in self._workers.values())
        self._able: dict[Lane, frozenset[str]] = {}
        self._executors: dict[frozenset[str], Executor] = {}
        self._runs: set[str] = set()

    def survey(self, backends: Sequence[Lane], devices: Sequence[str]) -> dict[Lane, str | None]:
        """A lane can run if any worker can run it."""
        try:
            answers = self._client.run(partial(_survey, backends, devices), workers=list(self._workers))
        except ImportError as error:
            raise CannotRun(f"a Dask worker lacks opconform or a library that it needs: {error}") from None
        surveys = {worker: {Lane(*lane): why for lane, why in pairs} for worker, pairs in answers.items()}
        reasons = {lane: reason for survey in surveys.values() for lane, reason in survey.items()}
        for lane in reasons:
            self._able[lane] = frozenset(
                worker for worker, survey in surveys.items() if survey.get(lane, "") is None
            )
        return {lane: None if self._able[lane] else reason for lane, reason in reasons.items()}

    def parts(self, task: Task) -> list[Task]:
        """The task, cut so that one set of workers can run all lanes of each part."""
        if len(set(filter(None, self._able.values()))) == 1:
            return [task]
        groups = list(dict.fromkeys(self._able.values()))
        return [
            replace(task, key=f"{task.key}~{number}", shares=shares)
            for number, workers in enumerate(groups)
            if (shares := [share for share in task.shares if self._able[share.lane] == workers])
        ]

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        task: Task = args[0]
        able = self._able[task.shares[0].lane]
        if able not in self._executors:
            self._executors[able] = self._client.get_executor(pure=False, workers=self._restriction(able))
        self._runs.update(filter(None, [task.cache]))
        return self._executors[able].submit(fn, task)

    def _restriction(self, able: frozenset[str]) -> list[str] | None:
        """By host where that is enough, since a worker that is restarted gets a new address."""
        unable = {worker["host"] for address, worker in self._workers.items() if address not in able}
        hosts = {address: self._workers[address]["host"] for address in able}
        return (
            sorted({address if host in unable else host for address, host in hosts.items()})
            if unable
            else None
        )

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        for executor in self._executors.values():
            executor.shutdown(wait and not cancel_futures)
        for run in self._runs:
            self._client.run(_clean_up, run, on_error="ignore")
        self._client.close()


def _survey(backends: Sequence[Lane], devices: Sequence[str]) -> list[tuple[Lane, str | None]]:
    forget_files()  # a worker outlives a run, and the user's kernels may have changed since the last
    return list(survey_here(backends, devices).items())


def _clean_up(run: str) -> None:
    close_runners(run)
    shutil.rmtree(run, ignore_errors=True)
