"""Stored runs as a report sees them: the shards of one run are one run."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, reduce
from os import PathLike
from pathlib import Path
from typing import Any, Self

import pandas as pd

from ..harness.errors import BadInput
from ..harness.findings import Finding, merge_findings
from ..harness.model_info import ModelInfo
from ..harness.store import GRAPHS, Changes, RunDirectory, RunInfo
from .scan import Tally, tally

Shard = tuple[RunDirectory, RunInfo]


class Run:
    """One run, in one directory or as its shards. Its rows are read once, on first use."""

    def __init__(self, shards: Sequence[Shard]) -> None:
        self.directories = [directory for directory, _ in shards]
        self._infos = [info for _, info in shards]
        self.info = _merged(self._infos)
        self._tables: dict[object, pd.DataFrame] = {}

    @classmethod
    def open(cls, *paths: str | PathLike[str]) -> Self:
        found = group_shards(RunDirectory.open(Path(path)) for path in paths)
        if len(found) != 1:
            raise BadInput(f"these directories hold {len(found)} runs, not one run or its shards")
        return cls(found[0])

    @cached_property
    def findings(self) -> list[Finding]:
        """With their scripts, the worst first."""
        return merge_findings(
            finding.model_copy(update={"script": directory.script(finding)})
            for directory in self.directories
            for finding in directory.findings()
        )

    @cached_property
    def tally(self) -> Tally:
        return tally([directory.results for directory in self.directories])

    def table(self, build: Callable[["Run"], pd.DataFrame]) -> pd.DataFrame:
        """What `build` makes of this run, made once."""
        if build not in self._tables:
            self._tables[build] = build(self)
        return self._tables[build]

    @property
    def name(self) -> str:
        return f"{self.info.started:%Y-%m-%d %H:%M:%S}"

    @property
    def gaps(self) -> list[str]:
        """Why the run is partial. Empty if it is not."""
        why = {"running": "is still running, or was killed", "interrupted": "was interrupted"}
        gaps = []
        for info in self._infos:
            if info.status != "complete":
                shard = info.request.shard
                gaps.append(f"{f'Shard {shard[0]}/{shard[1]}' if shard else 'The run'} {why[info.status]}.")
        if shards := dict(info.request.shard for info in self._infos if info.request.shard):
            count = max(shards.values())
            gaps += [f"It holds only {len(shards)} of {count} shards."] * (len(shards) < count)
        return gaps

    def family(self, op: str) -> str:
        return self.info.families.get(op, GRAPHS if op == GRAPHS else "other")


def row_of(finding: Finding) -> str:
    """The op under which the tables count a finding."""
    return finding.op if len(finding.ops) == 1 else GRAPHS


def group_shards(directories: Iterable[RunDirectory]) -> list[list[Shard]]:
    """The runs, oldest first. A shard whose number has come before begins another run."""
    distinct = {directory.path.resolve(): directory for directory in directories}.values()
    runs: list[list[Shard]] = []
    latest: dict[str, list[Shard]] = {}
    for directory, info in sorted(((d, d.info()) for d in distinct), key=lambda s: s[1].started.timestamp()):
        shard, key = info.request.shard, _whole_request(info)
        if shard is None or key not in latest or any(shard == i.request.shard for _, i in latest[key]):
            latest[key] = []
            runs.append(latest[key])
        latest[key].append((directory, info))
    return runs


def _whole_request(info: RunInfo) -> str:
    """What the shards of a run share. CI jobs may have their checkouts in different folders."""
    request = info.request
    portable = {
        "shard": request.shard and (0, request.shard[1]),
        "baseline": request.baseline and Path(request.baseline).name,
        "model": info.model and info.model.digest,
        "inputs": None,
        "backends": tuple(Path(spec).name for spec in request.backends),
    }
    return request.model_copy(update=portable).model_dump_json()


def _merged(infos: Sequence[RunInfo]) -> RunInfo:
    if len(infos) == 1:
        return infos[0]

    def union(field: str) -> list[Any]:
        return list(dict.fromkeys(item for info in infos for item in getattr(info, field)))

    def joined(field: str) -> dict[str, Any]:
        return {key: value for info in infos for key, value in getattr(info, field).items()}

    # A lane that ran in any shard has run.
    lanes = sorted((lane for info in infos for lane in info.lanes), key=lambda lane: lane.reason is None)
    versions = {
        name: ", ".join(dict.fromkeys(info.versions[name] for info in infos if name in info.versions))
        for name in union("versions")
    }
    absences = [
        f"{lane.label} was unavailable in one shard: {lane.reason}"
        for lane in lanes
        if lane.reason and any(other.label == lane.label and not other.reason for other in lanes)
    ]
    return infos[0].model_copy(
        update={
            "status": next((info.status for info in infos if info.status != "complete"), "complete"),
            "seconds": max(info.seconds for info in infos),
            "cpu": ", ".join(dict.fromkeys(info.cpu for info in infos)),
            "versions": versions,
            "request": infos[0].request.model_copy(update={"shard": None}),
            "lanes": list({lane.label: lane for lane in lanes}.values()),
            "hosts": list({host.model_dump_json(): host for info in infos for host in info.hosts}.values()),
            "changes": _merged_changes([info.changes for info in infos if info.changes]),
            "model": infos[0].model
            and reduce(ModelInfo.merged, [info.model for info in infos if info.model]),
            "notes": [*union("notes"), *dict.fromkeys(absences)],
        }
        | {field: union(field) for field in ("devices", "ops", "bugs")}
        | {field: joined(field) for field in ("families", "op_dtypes", "replayed")}
    )


def _merged_changes(parts: Sequence[Changes]) -> Changes | None:
    """Each shard calls what the others tested not retested."""
    if not parts:
        return None
    new = {identifier: reason for part in parts for identifier, reason in part.new.items()}
    known = {identifier for part in parts for identifier in part.known} - new.keys()
    fixed = {identifier for part in parts for identifier in part.fixed} - new.keys() - known
    absent = {identifier for part in parts for identifier in part.not_retested} - new.keys() - known - fixed
    return Changes(new=new, known=sorted(known), fixed=sorted(fixed), not_retested=sorted(absent))
