"""What a bench directory holds: `bench.json`, `timings.parquet` and `report.html`."""

import io
import math
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Annotated, Literal, NamedTuple, Self

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import Field, PositiveInt

from ..errors import BadInput
from ..files import FORMAT, Format, Record, read_json, write_atomically, write_json
from ..lanes import Lane
from ..machine import Machine
from ..request import Request
from ..store import LaneInfo


class BenchRequest(Request):
    threads: PositiveInt = 1


class Timing(NamedTuple):
    """A row of `timings.parquet`: one workload on one lane. A result that is not right has no times."""

    op: str
    dtype: str
    shapes: str
    attrs: str
    backend: str
    device: str
    source: str
    name: str
    elements: float
    """In its largest tensor."""
    bytes: float
    """Of its operands and results, each counted once."""
    flops: float
    lowering: str = ""
    verdict: str = "unsupported"
    detail: str = ""
    compile_seconds: float = math.nan
    first_call_seconds: float = math.nan
    median_seconds: float = math.nan
    low_seconds: float = math.nan
    high_seconds: float = math.nan
    confidence: float = math.nan
    wall_seconds: float = math.nan
    """The median with the time spent waiting for a core."""
    calls: int = 0
    round_seconds: Sequence[float] = ()
    control_seconds: Sequence[float] = ()

    @property
    def key(self) -> tuple[str, ...]:
        return self.op, self.dtype, self.shapes, self.attrs, self.backend, self.device

    @property
    def label(self) -> str:
        return f"{self.op} {self.dtype} {self.shapes} on {Lane(self.backend, '', self.device).label}"


_TYPES = {str: pa.string(), float: pa.float64(), int: pa.int64(), Sequence[float]: pa.list_(pa.float64())}
_SCHEMA = pa.schema([(name, _TYPES[kind]) for name, kind in Timing.__annotations__.items()])


class Slowdown(Record):
    op: str
    dtype: str
    shapes: str
    attrs: str
    backend: str
    device: str
    old_seconds: float
    new_seconds: float
    ratio: float
    """Corrected for the machine's speed: the smallest of the measurements."""


class Comparison(Record):
    against: str
    compared: int
    """Timings that both benches have."""
    slowdowns: list[Slowdown]
    dismissed: int
    """Timings that looked slower, but not when measured again."""
    lost: list[str]
    """What had a time before and has none now."""
    machine_ratio: float
    """The control workload's time, over what it was."""


class BenchInfo(Record):
    """`bench.json`."""

    format: Format = FORMAT
    status: Literal["running", "interrupted", "complete"] = "running"
    started: datetime
    seconds: float = 0
    cpu: str
    versions: dict[str, str]
    machine: Machine
    load: float
    """The system's load average at the start."""
    request: BenchRequest
    lanes: list[LaneInfo]
    choices: dict[str, Annotated[str, Field(pattern="^([0-9a-f]{2})+$")]] = Field(default_factory=dict)
    comparison: Comparison | None = None
    notes: list[str] = Field(default_factory=list)
    bugs: list[str] = Field(default_factory=list)

    @property
    def name(self) -> str:
        return f"{self.started:%Y-%m-%d %H:%M:%S}"


class BenchDirectory:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.report = path / "report.html"
        self._info = path / "bench.json"
        self._timings = path / "timings.parquet"

    @classmethod
    def open(cls, path: Path) -> Self:
        if not (path / "bench.json").is_file():
            raise BadInput(f"{path} is not a directory that `opconform bench` wrote: it has no bench.json")
        return cls(path)

    def info(self) -> BenchInfo:
        return read_json(self._info, BenchInfo)

    def table(self) -> pa.Table:
        try:
            return pq.ParquetFile(self._timings).read().select(_SCHEMA.names).cast(_SCHEMA)
        except (OSError, KeyError, pa.ArrowException) as error:
            raise BadInput(f"{self._timings} cannot be read: {error}") from None

    def timings(self) -> list[Timing]:
        """pandas writes NaN as null, so a table that has been through it has those."""
        rows = self.table().to_pylist()
        return [Timing._make(math.nan if value is None else value for value in row.values()) for row in rows]

    def write(self, info: BenchInfo, timings: Sequence[Timing]) -> None:
        content = io.BytesIO()
        pq.write_table(pa.Table.from_pylist([timing._asdict() for timing in timings], _SCHEMA), content)
        write_atomically(self._timings, content.getvalue())
        write_json(self._info, info.model_dump(mode="json"), depth=3)
