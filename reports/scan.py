"""One pass over a run's Parquet parts, which holds a bounded number of rows at a time."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from ..harness.errors import BadInput
from ..harness.rows import RESULTS
from ..harness.store import GRAPHS

CELL = ["op", "dtype", "backend", "device"]
OP_ON_LANE = ["op", "backend", "device"]

CHUNK_ROWS = 500_000

STEPS_PER_OCTAVE = 16
"""Times are counted in buckets of this width, so a median read from them is within 2.2%."""

_REASONS = 3
"""How many distinct messages are kept for a cell: some quote a shape, and so have no end."""

_READ = pa.schema(field for field in RESULTS if field.name not in ("case_id", "shapes"))
_SUMS = {"cases": "sum", "elements": "sum", "checked_elements": "sum", "max_ulp": "max"}
_TIMES = {"count": "sum", "seconds": "sum"}


class Tally(NamedTuple):
    verdicts: pd.DataFrame
    """Cases, elements and the worst error, for each cell, verdict and finding."""
    reasons: pd.DataFrame
    """The commonest messages of each cell's unsupported and unchecked cases."""
    compiles: pd.DataFrame
    runs: pd.DataFrame
    """Both are histograms of seconds for each op and lane: of programs, and of cases."""


def tally(folders: Sequence[Path]) -> Tally:
    verdicts, reasons, compiles, runs = [], [], [], []
    for chunk in chunks(folders, _READ):
        chunk = chunk.append_column("cases", pa.array(np.ones(len(chunk), np.int64)))
        verdicts.append(grouped(chunk, [*CELL, "verdict", "finding"], _SUMS))
        declined = _is(chunk, "verdict", "unsupported")
        silent = chunk.select([*CELL, "verdict", "detail", "cases"]).filter(
            declined | _is(chunk, "verdict", "unchecked")
        )
        reasons.append(grouped(silent, [*CELL, "verdict", "detail"], {"cases": "sum"}).drop_null())
        compiles.append(_histogram(chunk, "compile_seconds", ~declined & _begins_program(chunk)))
        runs.append(_histogram(chunk, "run_seconds", ~declined))
    commonest = combined(reasons, {"cases": "sum"}).sort_values("cases", ascending=False, kind="stable")
    return Tally(
        combined(verdicts, _SUMS),
        commonest.groupby([*CELL, "verdict"]).head(_REASONS),
        combined(compiles, _TIMES),
        combined(runs, _TIMES),
    )


def totals(folders: Sequence[Path], schema: pa.Schema, measures: Mapping[str, str]) -> pd.DataFrame:
    """The parts, with each measure summed or maximised over equal values of the other columns."""
    keys = [name for name in schema.names if name not in measures]
    return combined([grouped(chunk, keys, measures) for chunk in chunks(folders, schema)], measures)


def chunks(folders: Sequence[Path], schema: pa.Schema) -> Iterator[pa.Table]:
    """At least one table, with text as dictionaries and all programs of several ops under one name."""
    text = [field.name for field in schema if field.type == pa.string()]
    coded = pa.schema(
        field.with_type(pa.dictionary(pa.int32(), field.type)) if field.name in text else field
        for field in schema
    )
    held, rows = [coded.empty_table()], 0
    for path in (path for folder in folders for path in sorted(folder.glob("*.parquet"))):
        try:
            with pq.ParquetFile(path, read_dictionary=text) as part:
                for batch in part.iter_batches(CHUNK_ROWS, columns=schema.names, use_threads=False):
                    table = pa.table(batch).select(schema.names)
                    held.append(table if table.schema == coded else table.cast(coded))
                    rows += len(batch)
                    if rows >= CHUNK_ROWS:
                        yield _whole(held)
                        held, rows = held[:1], 0
        except (pa.ArrowException, OSError, KeyError) as error:
            raise BadInput(f"{path}: not a table that a run wrote: {error}") from None
    yield _whole(held)


def _whole(tables: Sequence[pa.Table]) -> pa.Table:
    table = pa.concat_tables(tables).unify_dictionaries().combine_chunks()
    ops = _coded(table, "op")
    names = [GRAPHS if "+" in name else name for name in ops.dictionary.to_pylist()]
    if GRAPHS not in names:
        return table
    folded = pa.array(names).dictionary_encode().take(ops.indices)
    return table.set_column(table.schema.get_field_index("op"), "op", folded)


def _coded(table: pa.Table, column: str) -> pa.DictionaryArray:
    return table[column].chunk(0)


def _is(table: pa.Table, column: str, value: str) -> np.ndarray:
    coded = _coded(table, column)
    return coded.indices.to_numpy(zero_copy_only=False) == coded.dictionary.index(value).as_py()


def _begins_program(table: pa.Table) -> np.ndarray:
    """A program's cases on one route are adjacent, and each repeats the program's compile time."""
    begins = np.arange(len(table)) == 0
    for column in ("program_id", "backend", "lowering", "device"):
        codes = _coded(table, column).indices.to_numpy(zero_copy_only=False)
        begins[1:] |= codes[1:] != codes[:-1]
    return begins


def _histogram(table: pa.Table, column: str, wanted: np.ndarray) -> pa.Table:
    seconds = table[column].to_numpy()
    wanted = wanted & np.isfinite(seconds) & (seconds > 0)
    seconds = seconds[wanted]
    timed = table.select(OP_ON_LANE).filter(wanted)
    bucket = np.rint(np.log2(seconds.astype(np.float32)) * STEPS_PER_OCTAVE).astype(np.int32)
    for name, values in {"bucket": bucket, "seconds": seconds, "count": np.ones_like(bucket)}.items():
        timed = timed.append_column(name, pa.array(values))
    return grouped(timed, [*OP_ON_LANE, "bucket"], _TIMES)


def grouped(table: pa.Table, keys: Sequence[str], measures: Mapping[str, str]) -> pa.Table:
    result = table.group_by(list(keys), use_threads=False).aggregate(list(measures.items()))
    columns = {key: result[key] for key in keys} | {n: result[f"{n}_{how}"] for n, how in measures.items()}
    return pa.table(
        {
            name: column.cast(pa.string()) if pa.types.is_dictionary(column.type) else column
            for name, column in columns.items()
        }
    )


def combined(partials: Sequence[pa.Table], measures: Mapping[str, str]) -> pd.DataFrame:
    table = pa.concat_tables(partials)
    keys = [name for name in table.column_names if name not in measures]
    frame = grouped(table, keys, measures).to_pandas()
    for name in (name for name, how in measures.items() if how == "max"):
        # Some versions of Arrow give minus infinity as the maximum of NaNs alone.
        frame[name] = frame[name].where(frame[name] >= 0)
    return frame
