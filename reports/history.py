"""When each finding appeared and went, over several runs."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds

from ..harness.changes import failing_cases, rerun
from ..harness.findings import Finding
from . import tables
from .runs import Run

FIXED = "fixed"
NOT_RETESTED = "not retested"


class Life(NamedTuple):
    finding: Finding
    """As it was last seen."""
    states: list[str | None]
    """For each run: a verdict, `FIXED` or `NOT_RETESTED`. None before it appeared, and after its fix."""


class Event(NamedTuple):
    run: int
    what: str


def lives(runs: Sequence[Run]) -> list[Life]:
    """A finding counts as fixed only in a run that replayed its case, or drew it again, and saw it pass."""
    found: dict[str, Life] = {}
    missing: set[str] = set()
    failed: list[pa.Table] = []
    for place, run in enumerate(runs):
        present = {finding.id: finding for finding in run.findings}
        gone = {f.id for f in runs[place - 1].findings} - present.keys() if place else set()
        missing -= present.keys()
        # Cases from before a fix say nothing of a fault that has come back since.
        waiting = ds.field("finding").isin(pa.array(sorted(missing), pa.string()))
        failed = [cases for earlier in failed if len(cases := earlier.filter(waiting))]
        missing |= gone
        if drawn := {key for key in gone if not found[key].finding.flaky and key not in run.info.replayed}:
            failed.append(failing_cases(runs[place - 1].directories, drawn))
        still_fails = rerun(pa.concat_tables(failed), run.directories) if failed else {}
        still_fails |= run.info.replayed
        for key, finding in present.items():
            found[key] = Life(finding, found[key].states if key in found else [None] * len(runs))
            found[key].states[place] = str(finding.verdict)
        for key in missing:
            found[key].states[place] = FIXED if still_fails.get(key) is False else NOT_RETESTED
        missing = {key for key in missing if still_fails.get(key) is not False}
    return list(found.values())


def events(life: Life) -> Iterator[Event]:
    """The runs in which something happened to a finding."""
    verdict = ""
    for place, (before, state) in enumerate(pairwise([None, *life.states])):
        if state is None or state == before:
            continue
        if state in (FIXED, NOT_RETESTED):
            yield Event(place, state)
            continue
        if not verdict:
            yield Event(place, "appeared")
        elif before in (None, FIXED):
            yield Event(place, "came back")
        else:
            yield Event(place, "seen again" if state == verdict else f"became {state}")
        verdict = state


def history(runs: Sequence[Run]) -> pd.DataFrame:
    """A row for each time that a finding appeared, changed or went, with its back end's version then."""
    rows = [
        (
            f.id,
            f.backend,
            f.device,
            f.op,
            runs[place].name,
            runs[place].info.versions.get(f.backend, ""),
            what,
        )
        for life in lives(runs)
        for f in [life.finding]
        for place, what in events(life)
    ]
    return pd.DataFrame(rows, columns=["id", "backend", "device", "op", "run", "version", "event"])


def trends(runs: Sequence[Run]) -> pd.DataFrame:
    """For each run, back end and device: the version, passed and total cases, and the number of findings."""
    columns = ["run", "partial", "backend", "device", "version", "passed", "total", "findings"]
    parts = [tables.backends(run).assign(run=run.name, partial=bool(run.gaps)) for run in runs]
    return pd.DataFrame(pd.concat(parts, ignore_index=True)[columns])
