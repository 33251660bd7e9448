"""Collects a task's results as the rows of `results.parquet`."""

import io
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import compress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from .answer import Reply, Status
from .lanes import Lane
from .oracle import Expectation, Judgement
from .verdict import FAILURES, Verdict

_TEXT = pa.string()
_PER_PROGRAM = {
    "program_id": _TEXT,
    "op": _TEXT,
    "dtype": _TEXT,
    "shapes": _TEXT,
    "backend": _TEXT,
    "lowering": _TEXT,
    "device": _TEXT,
    "compile_seconds": pa.float64(),
}
_PER_CASE = {
    "case_id": _TEXT,
    "verdict": _TEXT,
    "elements": pa.int64(),
    "checked_elements": pa.int64(),
    "max_ulp": pa.float64(),
    "run_seconds": pa.float64(),
    "detail": _TEXT,
    "finding": _TEXT,
}
RESULTS = pa.schema(_PER_PROGRAM | _PER_CASE)

_JUDGED = FAILURES | {Verdict.PASS}


def parquet(columns: Mapping[str, Any], schema: pa.Schema) -> bytes:
    file = io.BytesIO()
    pq.write_table(pa.table(dict(columns), schema), file, write_statistics=False)
    return file.getvalue()


@lru_cache(maxsize=64)
def _one_line(message: str) -> str:
    return " ".join(message[:400].split())[:240]


class Rows:
    def __init__(self) -> None:
        self._programs: list[tuple[Any, ...]] = []
        self._sizes: list[int] = []
        self._cases: dict[str, list[Any]] = {name: [] for name in _PER_CASE}

    def __len__(self) -> int:
        return len(self._cases["case_id"])

    def add(
        self,
        lane: Lane,
        lowering: str,
        expectation: Expectation,
        reply: Reply,
        judgements: Sequence[Judgement],
    ) -> None:
        batch, program = expectation.batch, expectation.batch.program
        self._programs.append(
            (
                program.id,
                program.op,
                program.dtype,
                program.shapes,
                lane.name,
                lowering,
                lane.device,
                reply.compile_seconds,
            )
        )
        verdicts, ulps, _, details, *_ = zip(*judgements)
        columns = {
            "case_id": batch.case_ids,
            "verdict": verdicts,
            "elements": expectation.elements,
            "checked_elements": [
                n * (verdict in _JUDGED) for n, verdict in zip(expectation.checked, verdicts)
            ],
            "max_ulp": ulps,
            "run_seconds": [answer.seconds for answer in reply.answers],
            "detail": [_one_line(detail) if detail else None for detail in details],
            "finding": [None] * batch.size,
        }
        ran = [answer.status is not Status.SKIPPED for answer in reply.answers]
        self._sizes.append(sum(ran))
        for name, column in columns.items():
            self._cases[name] += compress(column, ran)

    def attribute(self, row: int, finding: str) -> None:
        self._cases["finding"][row] = finding

    def part(self) -> bytes:
        repeats = np.repeat(np.arange(len(self._sizes)), self._sizes)
        values = zip(*self._programs) if self._programs else [()] * len(_PER_PROGRAM)
        shared = {
            name: pa.array(column, kind).take(repeats)
            for (name, kind), column in zip(_PER_PROGRAM.items(), values)
        }
        return parquet(shared | self._cases, RESULTS)
