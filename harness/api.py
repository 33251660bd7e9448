"""Checks and runs from Python, with DataFrames for answers."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from os import PathLike, fspath
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd
from numpy.typing import ArrayLike

from ..reports import tables, write_run_report
from ..reports.report import Report
from ..reports.runs import Run
from ..reports.spreadsheets import all_tables
from .answer import Status
from .backend import Backend
from .campaign import Campaign
from .errors import BadInput, CannotRun
from .examples import Example
from .files import validated
from .lanes import lanes_named
from .machine import usable_cores
from .oracle import Expectation
from .pool import LocalPool
from .replay import reference_trial, try_case
from .request import Request, place
from .store import RunInfo
from .targets import enrolled, forget_files

Backends: TypeAlias = str | Backend | Sequence[str | Backend]
"""Each is a name, a spec as for `--backend`, or an object. None at all means the default ones."""
Names: TypeAlias = str | Sequence[str]
Place: TypeAlias = str | PathLike[str]


@contextmanager
def _specs(backends: Backends) -> Iterator[list[str]]:
    forget_files()
    given = backends if isinstance(backends, Sequence) and not isinstance(backends, str) else [backends]
    with ExitStack() as stack:
        yield [stack.enter_context(enrolled(one)) for one in given]


def check(
    op: str, /, *arrays: ArrayLike, backends: Backends = (), devices: Names = (), **attrs: Any
) -> pd.DataFrame:
    """Run one op on the arrays, each back end in a process of its own, and judge the answers.

    There is a row for each back end, device and lowering, with its `verdict`, `max_ulp` and `detail`.
    `outputs` and `expected` hold tuples of arrays.
    """
    example = Example.of(op, *arrays, **attrs)
    expectation = Expectation(example.case.batch)
    with _specs(backends) as specs:
        named = lanes_named(specs)
        lanes, _, unmet = place(
            [lane for lane in named if lane.backend.engine],
            [devices] if isinstance(devices, str) else devices,
            by_name=bool(specs),
        )
        if unmet or not (lanes or specs):
            raise CannotRun("\n".join(unmet) or "no framework is installed")
        trials = [reference_trial(lane, expectation) for lane in named if specs and not lane.backend.engine]
        tried, stalled = try_case(example.case, expectation, lanes)
        if stalled and (specs or devices or not tried):
            raise CannotRun("\n".join(f"{lane.label}: {reason}" for lane, reason in stalled.items()))
        trials += tried
    for trial in trials:
        if trial.answer.status is Status.BUG:
            raise CannotRun(f"this is a bug in opconform.\n{trial.answer.message}")
    expected = example.expected
    return pd.DataFrame(
        {
            "backend": trial.lane.name,
            "device": trial.lane.device,
            "lowering": trial.lowering,
            "verdict": str(trial.judgement.verdict),
            "max_ulp": trial.judgement.max_ulp,
            "detail": trial.judgement.detail,
            "outputs": tuple(buffer.array().copy() for buffer in trial.answer.outputs),
            "expected": expected,
        }
        for trial in trials
    )


class Results:
    """A stored run as DataFrames, each read on first use."""

    def __init__(self, run: Run) -> None:
        self._run = run

    def __repr__(self) -> str:
        return f"load_run({', '.join(repr(str(directory.path)) for directory in self._run.directories)})"

    @property
    def path(self) -> Path:
        """Its directory, or that of its first shard."""
        return self._run.directories[0].path

    @property
    def info(self) -> RunInfo:
        """What `run.json` holds: the status, request, versions and machines."""
        return self._run.info

    @cached_property
    def results(self) -> pd.DataFrame:
        """A row for each case and back end."""
        return pd.concat(
            [pd.read_parquet(shard.results) for shard in self._run.directories], ignore_index=True
        )

    @cached_property
    def findings(self) -> pd.DataFrame:
        """A row for each finding, the worst first. `new` is false for those that the baseline knew."""
        found, changes = self._run.findings, self.info.changes
        return tables.findings(self._run).assign(
            new=pd.Series([changes is None or finding.id in changes.new for finding in found], dtype=bool),
            case=[finding.case for finding in found],
            script=[finding.script for finding in found],
        )

    @cached_property
    def tables(self) -> dict[str, pd.DataFrame]:
        """The report's tables, under the names of the files that `report --format csv` writes."""
        return all_tables(Report([self._run]))


def load_run(path: Place, *shards: Place) -> Results:
    """Open a run directory, or those of one run's shards. A partial run opens too."""
    return Results(Run.open(path, *shards))


def run(
    *,
    ops: Names = (),
    families: Names = (),
    backends: Backends = (),
    dtypes: Names = (),
    devices: Names = (),
    seed: int = 0,
    examples: int | None = None,
    budget: float | str | None = None,
    nodes: int = 1,
    baseline: Place | None = None,
    model: Place | None = None,
    inputs: Place | None = None,
    dims: Mapping[str, int] | None = None,
    shard: str | None = None,
    jobs: int | None = None,
    out: Place | None = None,
) -> Results:
    """Do what `opconform run` does with these options, silently and without reading `pyproject.toml`.

    Findings do not raise. `BadInput` and `CannotRun` stand for the exit statuses 2 and 3.
    """
    options = dict(locals())
    options |= {name: options[name] and fspath(options[name]) for name in ("baseline", "model", "inputs")}
    asked = {name: options[name] for name in Request.model_fields if options.get(name) is not None}
    if jobs is not None and jobs < 1:
        raise BadInput(f"jobs: {jobs} is less than 1")
    with _specs(backends) as specs:
        campaign = Campaign(validated(asked | {"backends": specs}, Request))
        directory = campaign.begin(None if out is None else Path(out))
        jobs = jobs or min(usable_cores(), campaign.schedule.size() or usable_cores())
        campaign.run(LocalPool(jobs, campaign.selection.lanes), jobs)
    write_run_report(directory)
    if problems := campaign.shortfalls():
        raise CannotRun("\n".join([*problems, f"What did run is in {directory.path}."]))
    return load_run(directory.path)
