"""Run directories. Whatever a run has finished is on disk, and the directory opens at any moment."""

import fcntl
import json
import os
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from typing import IO, Any, Literal, NamedTuple, Self

from pydantic import Field

from .errors import BadInput
from .files import FORMAT, Format, Record, read_json, validated, write_atomically, write_json
from .findings import Finding
from .lanes import Lane, lane_label
from .machine import Machine
from .model_info import ModelInfo
from .request import Request
from .verdict import Verdict

RUNS = Path("opconform-runs")

GRAPHS = "graphs"
"""What programs of several ops are counted under."""


class LaneInfo(Record):
    name: str
    device: str
    spec: str
    """What to give `--backend` to get it."""
    version: str = ""
    facts: dict[str, str] = Field(default_factory=dict)
    reason: str | None = None
    """Why it was unavailable."""

    @classmethod
    def of(cls, lane: Lane, **fields: Any) -> Self:
        return cls(name=lane.name, device=lane.device, spec=lane.spec, **fields)

    @property
    def label(self) -> str:
        return lane_label(self.name, self.device)


class Cell(NamedTuple):
    op: str
    dtype: str
    lane: str
    verdict: Verdict
    cases: int


class Outcome(Record):
    """What one task found: a line of the journal."""

    key: str
    machine: Machine
    lanes: list[LaneInfo]
    cells: list[Cell]
    findings: list[Finding]
    replayed: dict[str, bool]
    """For each baseline entry whose case ran: whether it still fails."""
    bugs: list[str]
    notes: list[str]
    nodes: dict[str, dict[str, Verdict]] = Field(default_factory=dict)
    """In a run on a model: for each lane, the worst verdict on each node that it was given."""
    elapsed: float = 0
    """Seconds into the run at which it ended."""


class Changes(Record):
    """Finding ids, set against a baseline or an earlier run."""

    new: dict[str, str] = Field(default_factory=dict)
    """Each with what makes it new."""
    known: list[str] = Field(default_factory=list)
    fixed: list[str] = Field(default_factory=list)
    not_retested: list[str] = Field(default_factory=list)


class Host(Record):
    machine: Machine
    backends: dict[str, str]
    """The version of each back end that ran there."""


class RunInfo(Record):
    """`run.json`."""

    format: Format = FORMAT
    seed: int
    status: Literal["running", "interrupted", "complete"] = "running"
    """Anything but `complete` is a partial run. One that was killed stays `running`."""
    started: datetime
    seconds: float = 0
    cpu: str
    versions: dict[str, str]
    devices: list[str]
    request: Request
    ops: list[str]
    """Those that the request selected."""
    families: dict[str, str] = Field(default_factory=dict)
    op_dtypes: dict[str, list[str]] = Field(default_factory=dict)
    """The family of each of them, and the dtypes that it was to run in."""
    lanes: list[LaneInfo]
    hosts: list[Host] = Field(default_factory=list)
    """The machines that ran tasks."""
    replayed: dict[str, bool] = Field(default_factory=dict)
    model: ModelInfo | None = None
    changes: Changes | None = None
    """Against the baseline, if the run had one."""
    notes: list[str] = Field(default_factory=list)
    bugs: list[str] = Field(default_factory=list)
    """Tracebacks of exceptions in opconform's own code."""


def claim(path: Path | None, prefix: str = "") -> Path:
    """An empty folder to write into: the given one, or a new one under `opconform-runs`."""
    stamp = prefix + datetime.now(UTC).strftime("%Y%m%d-%H%M%S")
    folder = path or RUNS / stamp
    try:
        for attempt in count(2):
            try:
                folder.mkdir(parents=True, exist_ok=path is not None)
                break
            except FileExistsError:
                if path is not None:
                    raise BadInput(f"{path} is a file, not a folder") from None
                folder = RUNS / f"{stamp}-{attempt}"
    except OSError as error:
        raise BadInput(f"cannot create {path or RUNS}: {error.strerror}") from None
    if any(folder.iterdir()):
        raise BadInput(
            f"{folder} is not empty, and a run never overwrites. Name another folder, or use --resume."
        )
    return folder


class RunDirectory:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.results = path / "results.parquet"
        self.differences = path / "differences.parquet"
        self.accuracy = path / "accuracy.parquet"
        self.report = path / "report.html"
        self._journal = path / "journal.jsonl"

    @classmethod
    def open(cls, path: Path) -> Self:
        if not (path / "run.json").is_file():
            raise BadInput(f"{path} is not a run directory: it has no run.json")
        return cls(path)

    @classmethod
    def newest(cls) -> Self:
        found = sorted(RUNS.glob("*/run.json"), key=lambda file: file.stat().st_mtime_ns)
        if not found:
            raise BadInput(f"there is no run under {RUNS}/; name one with --run")
        return cls(found[-1].parent)

    def lock(self) -> IO[bytes]:
        """Keep other runs out until the file is closed, or this process ends."""
        file = (self.path / ".lock").open("wb")
        try:
            fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except (BlockingIOError, PermissionError):
            file.close()
            raise BadInput(f"{self.path} is being written by a run that is still going") from None
        return file

    def info(self) -> RunInfo:
        return read_json(self.path / "run.json", RunInfo)

    def findings(self) -> list[Finding]:
        """Without their scripts, which `script` reads."""
        try:
            return read_json(self.path / "findings.json", list[Finding])
        except BadInput:
            self.info()  # a newer format, which only `run.json` states, is the better explanation
            raise

    def folder(self, finding: Finding) -> Path:
        return self.path / "findings" / finding.id

    def script(self, finding: Finding) -> str:
        path = self.folder(finding) / "repro.py"
        return path.read_text(encoding="utf-8", errors="replace") if path.exists() else ""

    def write_info(self, info: RunInfo) -> None:
        write_json(self.path / "run.json", info.model_dump(mode="json"))

    def write_findings(self, findings: Sequence[Finding]) -> None:
        lines = ",\n".join(finding.model_dump_json(exclude={"script"}) for finding in findings)
        write_atomically(self.path / "findings.json", f"[\n{lines}\n]\n")

    def write_evidence(self, finding: Finding) -> None:
        write_json(self.folder(finding) / "case.json", finding.case)
        write_atomically(self.folder(finding) / "repro.py", finding.script)

    def write_parts(self, key: str, results: bytes, differences: bytes, accuracy: bytes = b"") -> None:
        """A task that runs again replaces its parts, so that no row is there twice."""
        write_atomically(self.results / f"{key}.parquet", results)
        write_atomically(self.differences / f"{key}.parquet", differences)
        if accuracy:
            write_atomically(self.accuracy / f"{key}.parquet", accuracy)

    def commit(self, outcome: Outcome) -> None:
        """Mark a task as done."""
        with self._journal.open("ab") as journal:
            journal.write(outcome.model_dump_json().encode() + b"\n")

    def committed(self) -> Iterator[Outcome]:
        """The tasks that are done. A last line that was cut short is removed."""
        if not self._journal.exists():
            return
        whole = 0
        with self._journal.open("rb") as journal:
            for number, line in enumerate(journal, 1):
                if line.endswith(b"\n"):
                    whole += len(line)
                    try:
                        yield validated(json.loads(line), Outcome)
                    except ValueError as error:
                        raise BadInput(f"{self._journal}, line {number}: {error}") from None
        os.truncate(self._journal, whole)
