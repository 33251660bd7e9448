"""What one report covers."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import NamedTuple, Self

from ..harness.baseline import compare
from ..harness.errors import BadInput
from ..harness.findings import Finding
from ..harness.store import Changes, RunDirectory
from .history import FIXED, Life, lives
from .runs import Run, group_shards
from .speed import Bench, benches_in, is_bench


class Comparison(NamedTuple):
    against: str
    changes: Changes


@dataclass(frozen=True)
class Report:
    runs: Sequence[Run]
    """Oldest first. The report is of the last one, and the others are its history."""
    benches: Sequence[Bench] = ()
    """What `opconform bench` measured, oldest first."""

    @classmethod
    def open(cls, paths: Iterable[str | PathLike[str]]) -> Self:
        folders = [Path(path) for path in paths]
        benches = [folder for folder in folders if is_bench(folder)]
        groups = group_shards(RunDirectory.open(folder) for folder in folders if folder not in benches)
        if not groups:
            raise BadInput("name at least one directory that `opconform run` wrote")
        return cls([Run(shards) for shards in groups], benches_in(benches))

    @property
    def run(self) -> Run:
        return self.runs[-1]

    @cached_property
    def lives(self) -> list[Life]:
        return lives(self.runs)

    @cached_property
    def findings(self) -> dict[str, Finding]:
        """By id, each as the last run that had it saw it."""
        return {finding.id: finding for run in self.runs for finding in run.findings}

    @cached_property
    def comparisons(self) -> list[Comparison]:
        """With the run before, if one was given, and with the baseline, if the run had one."""
        found = []
        if len(self.runs) > 1:
            # A finding that the run before did not retest is still open, and so not new.
            still_open = [life for life in self.lives if life.states[-2] not in (None, FIXED)]
            earlier = {finding.id: finding for run in self.runs[:-1] for finding in run.findings}
            changes = compare(
                [earlier[life.finding.id] for life in still_open],
                self.run.findings,
                {life.finding.id: life.states[-1] != FIXED for life in still_open},
            )
            closed = earlier.keys() - {life.finding.id for life in still_open}
            back = dict.fromkeys(closed & changes.new.keys(), "was fixed, is back")
            changes = changes.model_copy(update={"new": changes.new | back})
            found.append(Comparison(f"the run of {self.runs[-2].name}", changes))
        if (changes := self.run.info.changes) is not None:
            name = Path(self.run.info.request.baseline or "").name
            found.append(Comparison(f"the baseline {name}".strip(), changes))
        return found

    @property
    def upgrades(self) -> list[tuple[str, str, str]]:
        """What has another version, or is another CPU, than in the run before: name, then and now."""
        if len(self.runs) < 2:
            return []
        then, now = ({"CPU": run.info.cpu} | run.info.versions for run in self.runs[-2:])
        return [(name, then[name], now[name]) for name in now if then.get(name, now[name]) != now[name]]
