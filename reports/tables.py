"""A run's results as tidy pandas tables. Programs of several ops count under the op `graphs`."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..harness.accuracy import ACCURACY
from ..harness.differences import DIFFERENCES
from ..harness.dtypes import DTYPES
from ..harness.store import GRAPHS
from ..harness.verdict import FAILURES, Verdict
from .runs import Run, row_of
from .scan import CELL, OP_ON_LANE, STEPS_PER_OCTAVE, totals

VERDICTS = [str(verdict) for verdict in Verdict]
FAILING = [verdict for verdict in VERDICTS if verdict in FAILURES]
UNTESTED = "untested"
"""The verdict of a cell that the run selected but has no case of."""

_SUMMED = [*VERDICTS, "elements", "checked_elements"]
_ULPS = ["max_ulp", "max_passing_ulp"]
_GAPS = {"shared_cases": "sum", "differing_cases": "sum", "max_ulp": "max"}


def cells(run: Run) -> pd.DataFrame:
    """A row for each op, dtype, back end and device, with its cases by verdict.

    `total` counts the cases that passed or failed, `verdict` is the worst, and `findings` lists ids.
    """
    return run.table(_cells).copy()


def matrix(run: Run) -> pd.DataFrame:
    """Passed, total and the worst verdict for each op, back end and device."""
    return _rolled_up(run, ["family", *OP_ON_LANE])


def backends(run: Run) -> pd.DataFrame:
    """Passed, total and the number of findings for each back end and device."""
    table = _rolled_up(run, ["backend", "device"])
    table.insert(2, "version", [run.info.versions.get(name, "") for name in table["backend"]])
    return table.assign(findings=[len(ids) for ids in table["findings"]])


def checked_share(run: Run) -> pd.DataFrame:
    """For each op and dtype that some back end ran: the share of output elements that were checked."""
    table = run.table(_cells)
    ran = table[table["total"] + table["unchecked"] > 0]
    sums = ran.groupby(["op", "dtype"], sort=False).agg({"elements": "sum", "checked_elements": "sum"})
    return sums.assign(share=sums["checked_elements"] / sums["elements"]).reset_index()


def worst_ulp(run: Run) -> pd.DataFrame:
    """The largest error of any case, and of any that passed. For integers it is in whole units."""
    return run.table(_cells).filter([*CELL, *_ULPS]).dropna(subset="max_ulp").reset_index(drop=True)


def ulp_by_input(run: Run) -> pd.DataFrame:
    """For unary float ops: the largest error on sampled inputs from `sign * 2**exponent` to twice that."""
    folders = [directory.accuracy for directory in run.directories]
    return totals(folders, ACCURACY, {"max_ulp": "max", "allowed_ulp": "max"})


def differences(run: Run, by: Sequence[str] = ("op", "dtype")) -> pd.DataFrame:
    """How often, and by how many ULPs, the outputs of two back ends or devices differ on shared cases.

    `typical_ulp` is the median of `max_ulp` over the ops and dtypes of a row that differ at all.
    """
    parts = run.table(_differences)
    parts = parts.assign(typical_ulp=parts["max_ulp"].where(parts["differing_cases"] > 0))
    groups = parts.groupby([*by, "first", "second"], as_index=False)
    table = groups.agg(_GAPS | {"typical_ulp": "median"}).fillna({"typical_ulp": 0})
    table = pd.DataFrame(table[table["shared_cases"] > 0]).reset_index(drop=True)
    return table.assign(share=table["differing_cases"] / table["shared_cases"])


def times(run: Run, by: Sequence[str] = ("op",)) -> pd.DataFrame:
    """Seconds to compile a program and to run a case: medians, which are good to 2.2%, and totals."""
    keys = [*by, "backend", "device"]
    compiles = _timed(run.tally.compiles, keys, "programs", "compile")
    runs = _timed(run.tally.runs, keys, "cases", "run")
    table = pd.concat([compiles, runs]).groupby(keys, as_index=False).first()
    return table.fillna({"programs": 0, "cases": 0}).astype({"programs": int, "cases": int})


def reasons(run: Run) -> pd.DataFrame:
    """Why cases were unsupported or unchecked: up to three messages for a cell."""
    return run.tally.reasons.sort_values(CELL, kind="stable").reset_index(drop=True)


def findings(run: Run) -> pd.DataFrame:
    """A row for each finding, the worst first."""
    columns = ["id", "backend", "device", "op", "lowering", "dtypes", "verdict", "cause", "count", "summary"]
    rows = [[getattr(finding, name) for name in columns] for finding in run.findings]
    return pd.DataFrame(rows, columns=columns).astype({"verdict": str})


def _differences(run: Run) -> pd.DataFrame:
    return totals([directory.differences for directory in run.directories], DIFFERENCES, _GAPS)


def _cells(run: Run) -> pd.DataFrame:
    rows = run.tally.verdicts
    verdict = rows["verdict"].to_numpy(object)
    ran = verdict != Verdict.UNSUPPORTED
    measures = {name: rows["cases"] * (verdict == name) for name in VERDICTS}
    measures |= {name: rows[name] * ran for name in ("elements", "checked_elements")}
    measures |= {"max_ulp": rows["max_ulp"], "max_passing_ulp": rows["max_ulp"].where(verdict == "pass")}
    found = _findings_by_cell(run)
    expected = pd.DataFrame(list({*_selected(run), *found}), columns=CELL).astype(rows[CELL].dtypes)
    groups = pd.concat([rows[CELL].assign(**measures), expected]).groupby(CELL, as_index=False)
    table = groups.agg(dict.fromkeys(_SUMMED, "sum") | dict.fromkeys(_ULPS, "max"))
    table = table.astype(dict.fromkeys(_SUMMED, int))
    ops = table["op"].tolist()
    table.insert(0, "family", pd.Series([run.family(op) for op in ops], dtype=table["op"].dtype))
    keys = zip(*(table[name].tolist() for name in CELL))
    table["findings"] = pd.Series([sorted(found.get(key, ())) for key in keys], dtype=object)
    places = {dtype: place for place, dtype in enumerate(DTYPES)}
    table = table.sort_values(
        ["family", *CELL], key=lambda column: column.map(places) if column.name == "dtype" else column
    )
    return _with_verdict(run, table, ["family", *CELL], [*_SUMMED, *_ULPS])


def _selected(run: Run) -> list[tuple[str, ...]]:
    """The cells that the request asked for, so that one without a case shows as untested."""
    if run.info.model is not None:
        return []  # a model asks for its own nodes, and its record says which of them went untested
    lanes = [(lane.name, lane.device) for lane in run.info.lanes if lane.reason is None]
    return [
        (op, dtype, *lane) for op, kinds in run.info.op_dtypes.items() for dtype in kinds for lane in lanes
    ]


def _findings_by_cell(run: Run) -> dict[tuple[str, ...], set[str]]:
    """A failing graph may be charged to one of its ops. Replays and retries find faults without a row."""
    found: dict[tuple[str, ...], set[str]] = {}
    for finding in run.findings:
        for dtype in finding.dtypes or ["unknown"]:
            found.setdefault((row_of(finding), dtype, finding.backend, finding.device), set()).add(finding.id)
    rows = run.tally.verdicts
    charged = rows[(rows["op"] == GRAPHS) & rows["finding"].isin([finding.id for finding in run.findings])]
    for *cell, identifier in zip(*(charged[name].tolist() for name in (*CELL, "finding"))):
        found.setdefault(tuple(cell), set()).add(identifier)
    return found


def _rolled_up(run: Run, labels: list[str]) -> pd.DataFrame:
    """The cells summed over what the labels leave out. `untested` counts those without a case."""
    table = run.table(_cells).rename(columns={"passed": "pass"})
    groups = table.assign(untested=table["verdict"] == UNTESTED).groupby(labels, as_index=False)
    found: dict[tuple[str, ...], set[str]] = {}
    for *key, identifiers in zip(*(table[name].tolist() for name in (*labels, "findings"))):
        found.setdefault(tuple(key), set()).update(identifiers)
    sums = pd.DataFrame(groups[[*VERDICTS, UNTESTED]].sum())
    ids = [sorted(found[key]) for key in zip(*(sums[name].tolist() for name in labels))]
    sums = sums.assign(findings=pd.Series(ids, dtype=object))
    return _with_verdict(run, sums, labels, [*VERDICTS, UNTESTED])


def _with_verdict(run: Run, table: pd.DataFrame, labels: list[str], rest: list[str]) -> pd.DataFrame:
    """A finding keeps a cell from passing even if none of the cell's own cases showed it."""
    verdict_of = {finding.id: VERDICTS.index(finding.verdict) for finding in run.findings}
    counts = table[VERDICTS].to_numpy()
    ranks = np.where(counts.any(axis=1), (counts > 0).argmax(axis=1), len(VERDICTS)).tolist()
    names = [*VERDICTS, UNTESTED]
    worst = [
        names[min(verdict_of[identifier] for identifier in ids) if ids and rank >= len(FAILING) else rank]
        for rank, ids in zip(ranks, table["findings"])
    ]
    table = table.assign(verdict=worst, passed=table["pass"], total=table[[*FAILING, "pass"]].sum(axis=1))
    rest = [name for name in rest if name != "pass"]
    return table.filter([*labels, "verdict", "passed", "total", *rest, "findings"]).reset_index(drop=True)


def _timed(histogram: pd.DataFrame, keys: list[str], counted: str, step: str) -> pd.DataFrame:
    ordered = histogram.sort_values("bucket")
    counts = ordered.groupby(keys)["count"]
    past_half = 2 * counts.cumsum() >= counts.transform("sum")
    groups = ordered.assign(bucket=ordered["bucket"].where(past_half)).groupby(keys, as_index=False)
    table = groups.agg({"count": "sum", "bucket": "min", "seconds": "sum"})
    names = {"count": counted, "bucket": f"median_{step}_seconds", "seconds": f"total_{step}_seconds"}
    return table.assign(bucket=2 ** (table["bucket"] / STEPS_PER_OCTAVE)).rename(columns=names)
