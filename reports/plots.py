"""Plots as plain data, which `templates/plots.js` draws at the reader's width."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from . import tables
from .runs import Run
from .text import lane_label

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
    shared = table[seconds.transform("size") > 1]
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
    keys = ["op", "dtype", "sign", "exponent", "lane"]
    worst = pd.DataFrame(table.groupby(keys, as_index=False)[["max_ulp", "allowed_ulp"]].max())
    worst["max_ulp"], worst["allowed_ulp"] = compact(worst["max_ulp"]), compact(worst["allowed_ulp"])
    curves: dict[str, dict[str, Any]] = {}
    for op, dtype, sign, exponent, lane, error, allowed in zip(*(worst[name].tolist() for name in worst)):
        curve = curves.setdefault(op, {}).setdefault(dtype, {"bins": [], "lanes": {}})
        if not curve["bins"] or curve["bins"][-1][:2] != [sign, exponent]:
            curve["bins"].append([sign, exponent, allowed])
        errors = curve["lanes"].setdefault(lane, [])
        errors += [None] * (len(curve["bins"]) - 1 - len(errors)) + [error]
    return curves


def _binned(exponents: np.ndarray) -> np.ndarray:
    """Single binades around 1, and four bins for each doubling of the exponent beyond 8."""
    width = 2 ** np.maximum(np.frexp(np.abs(exponents + 0.5))[1] - 3, 0)
    return exponents // width * width


def compact(column: "pd.Series | pd.DataFrame") -> pd.Series:
    """Numbers to three digits for JSON, which has no NaN or infinity: those become None and `"inf"`."""
    values, codes = np.unique(column.to_numpy(float), return_inverse=True)
    short = [None if v != v else "inf" if v > 1e300 else float(f"{v:.3g}") for v in values.tolist()]
    return pd.Series(np.array(short, object)[codes], column.index, object)
