"""Plots as plain data, which `templates/plots.js` draws at the reader's width."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..harness.lanes import lane_label
from . import tables
from .runs import Run

Plot = dict[str, Any]


def ratio_plot(ratios: Mapping[str, Mapping[str, float]], axis: str) -> Plot:
    """A row of dots for each lane, on a log axis from 1: `ratios[lane][what]`."""
    rows = [
        {"lane": lane, "points": [[name, round(ratio, 2)] for name, ratio in points.items()]}
        for lane, points in ratios.items()
    ]
    return {"kind": "ratios", "axis": axis, "rows": rows}


def call_ratios(run: Run) -> Plot | None:
    """Each op's median time for a call, over that of the fastest lane. It takes two lanes to compare."""
    table = run.table(tables.times).dropna(subset="median_run_seconds")
    seconds = table.groupby("op")["median_run_seconds"]
    table = table.assign(ratio=table["median_run_seconds"] / seconds.transform("min"))
    shared = table[table["op"].duplicated(keep=False)]
    ratios: dict[str, dict[str, float]] = {}
    for op, backend, device, ratio in zip(*(shared[name] for name in ("op", "backend", "device", "ratio"))):
        ratios.setdefault(lane_label(backend, device), {})[op] = ratio
    return ratio_plot(dict(sorted(ratios.items())), "times the fastest back end") if ratios else None


def trend_plots(runs: Sequence[Run]) -> list[Plot]:
    """Findings and the share of passes, run by run. A point is flagged where the version changed."""
    findings: dict[str, list[list[Any]]] = {}
    passes: dict[str, list[list[Any]]] = {}
    versions: dict[str, str] = {}
    for place, run in enumerate(runs):
        for row in tables.backends(run).to_dict("records"):
            lane, version = lane_label(row["backend"], row["device"]), row["version"]
            if row["total"]:
                note = [version, versions.get(lane, version) != version]
                versions[lane] = version
                findings.setdefault(lane, []).append([place, row["findings"], *note])
                passes.setdefault(lane, []).append(
                    [place, round(100 * row["passed"] / row["total"], 3), *note]
                )
    names = [run.name + " (partial)" * bool(run.gaps) for run in runs]
    return [
        {"kind": "trend", "axis": "findings", "runs": names, "series": findings, "from_zero": True},
        {"kind": "trend", "axis": "cases that pass, %", "runs": names, "series": passes, "from_zero": False},
    ]


def ulp_curves(run: Run) -> dict[str, dict[str, Any]]:
    """For each op and dtype: the bins of the input as signs and exponents, and each lane's error in them."""
    table = tables.ulp_by_input(run)
    table = table.assign(exponent=_binned(table["exponent"].to_numpy(int)))
    keys = ["op", "dtype", "sign", "exponent"]
    errors = table.groupby([*keys, "lane"]).agg({"max_ulp": "max"})["max_ulp"].unstack()
    allowed = table.groupby(keys).agg({"allowed_ulp": "max"}).reset_index()
    bins = np.column_stack([allowed["sign"], allowed["exponent"], compact(allowed["allowed_ulp"])])
    values, sampled = compact(errors), errors.notna().to_numpy()
    curves: dict[str, dict[str, Any]] = {}
    groups: dict[Any, Any] = allowed.groupby(["op", "dtype"]).indices
    for (op, dtype), rows in groups.items():
        lanes = {lane: values[rows, i].tolist() for i, lane in enumerate(errors) if sampled[rows, i].any()}
        curves.setdefault(op, {})[dtype] = {"bins": bins[rows].tolist(), "lanes": lanes}
    return curves


def _binned(exponents: np.ndarray) -> np.ndarray:
    """Single binades around 1, and four bins for each doubling of the exponent beyond 8."""
    width = 2 ** np.maximum(np.frexp(np.abs(exponents + 0.5))[1] - 3, 0)
    return exponents // width * width


def compact(numbers: ArrayLike) -> np.ndarray:
    """To three digits, for JSON. That has no NaN or infinity, which become None and `"inf"`."""
    array = np.asarray(numbers, float)
    with np.errstate(all="ignore"):
        power = 2 - np.floor(np.log10(np.where(array > 0, array, 1)))
        # Only positive powers of ten are exact, and so print as short as they are.
        up, down = 10 ** np.clip(power, 0, 22), 10 ** np.maximum(-power, 0)
        short = (np.rint(array * up / down) * down / up).astype(object)
    short[np.isnan(array)] = None
    short[array > 1e300] = "inf"
    return short
