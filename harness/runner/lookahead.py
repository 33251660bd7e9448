"""Has a slow compiler take several of the coming programs at once."""

from collections.abc import Iterable

from .client import Runner
from .wire import Job


class Lookahead:
    """What is compiled ahead goes with its process, so it reaches only as far as processes have lasted."""

    def __init__(self, runner: Runner, coming: Iterable[Job]) -> None:
        self._runner = runner
        self._reach = self._most = runner.lane.backend.together
        self._coming = list({job.key: job for job in coming}.values()) if self._most > 1 else []
        self._places = {job.key: place for place, job in enumerate(self._coming)}
        self._ready = range(0)
        self._ended = runner.ended

    def before(self, job: Job) -> None:
        place = self._places.get(job.key)
        lasted = self._ended == self._runner.ended
        if place is None or (lasted and place in self._ready):
            return
        if self._ready:
            self._reach = min(2 * self._reach, self._most) if lasted else max(place - self._ready.start, 1)
        self._ready, self._ended = range(place, place + self._reach), self._runner.ended
        self._runner.prepare(self._coming[place : self._ready.stop])
