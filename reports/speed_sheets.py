"""The speed tables as text and plots, which the page, Markdown and the terminal share."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import pandas as pd

from ..harness.lanes import lane_label
from . import speed
from .plots import Plot, ratio_plot
from .speed import Bench
from .text import MARKS, counted, duration

_NONE = "\N{EN DASH}"


class Sheet(NamedTuple):
    title: str
    note: str
    headings: list[str]
    rows: list[list[str]]


def _figure(number: float) -> str:
    return f"{float(f'{number:.3g}'):,g}"


def _times(ratio: float) -> str:
    return _NONE if math.isnan(ratio) else f"{_figure(ratio)}\N{MULTIPLICATION SIGN}"


def _rows(table: pd.DataFrame) -> list[dict[Any, Any]]:
    return table.assign(lane=speed.lanes_of(table)).to_dict("records")


def _workload(row: dict[str, Any]) -> list[str]:
    return [row["op"], row["dtype"], f"{row['shapes']} {row['attrs']}".strip()]


_WORKLOAD = ["op", "dtype", "shapes"]


def _outcome(verdict: str) -> str:
    return f"{MARKS.get(verdict, '')} {verdict}"


def conditions(bench: Bench) -> str:
    info = bench.info
    return (
        f"Measured {bench.name} UTC on {info.cpu}, with {counted(info.request.threads, 'thread')} for each "
        f"back end, at a load of {info.load:.1f} on {counted(info.machine.cores, 'core')}. "
        f"Seed {info.request.seed}."
    )


def cautions(bench: Bench) -> Iterator[str]:
    info = bench.info
    if info.status != "complete":
        yield "This bench is partial: it was interrupted, or is still running."
    if info.bugs:
        yield f"bench.json holds {counted(len(info.bugs), 'traceback')} of a bug in opconform."
    yield from (f"{lane.label} was unavailable: {lane.reason}" for lane in info.lanes if lane.reason)
    yield from info.notes
    if info.comparison:
        yield from (f"Timed before, but not now: {lost}" for lost in info.comparison.lost)


def slowdowns(bench: Bench) -> Sheet | None:
    if (comparison := bench.info.comparison) is None:
        return None
    rows = [
        [
            *_workload(found.model_dump()),
            lane_label(found.backend, found.device),
            *map(duration, (found.old_seconds, found.new_seconds)),
            _times(found.ratio),
        ]
        for found in comparison.slowdowns
    ]
    return Sheet(
        f"{counted(len(rows), 'slowdown')} against {comparison.against}",
        f"{counted(comparison.compared, 'timing')} compared; {comparison.dismissed} looked slower, but not "
        f"when measured again. The control workload took {_times(comparison.machine_ratio)} as long.",
        [*_WORKLOAD, "back end", "before", "now", "corrected"],
        rows,
    )


def overall(bench: Bench) -> Sheet:
    facts = {lane.label: lane.facts for lane in bench.info.lanes}
    rows = [
        [
            row["lane"]
            + " (untuned)" * any("untuned" in fact for fact in facts.get(row["lane"], {}).values()),
            bench.info.versions.get(row["backend"], ""),
            _times(row["ratio"]),
            *(str(row[name]) for name in ("shared_ops", "timed", "fastest")),
            *(duration(row[name]) for name in ("compile_seconds", "first_call_seconds")),
        ]
        for row in _rows(speed.overall(bench))
    ]
    return Sheet(
        "Against the fastest back end",
        "The ratio is a geometric mean over the ops that all back ends on a device got right. "
        "Compile and first call are medians, and no part of it.",
        ["back end", "version", "ratio", "shared ops", "timed", "fastest in", "compile", "first call"],
        rows,
    )


def by_op(bench: Bench) -> Sheet:
    lanes = sorted(set(speed.lanes_of(bench.rows)))
    cells: dict[str, dict[str, str]] = {}
    for row in _rows(bench.rows):
        if row["verdict"] != "unsupported":
            cells.setdefault(row["op"], {})[row["lane"]] = _outcome(row["verdict"])
    for row in _rows(speed.op_ratios(bench)):
        cells[row["op"]][row["lane"]] = _times(row["ratio"])
    rows = [[op, *(cells[op].get(lane, _NONE) for lane in lanes)] for op in sorted(cells)]
    note = "Times the fastest back end on the same device: a geometric mean over the op's shapes and dtypes."
    return Sheet("By op", note, ["op", *lanes], rows)


def cliffs(bench: Bench) -> Sheet:
    rows = [
        [*_workload(row), row["lane"], _times(row["ratio"]), row["beside"]]
        for row in _rows(speed.cliffs(bench))
    ]
    note = f"At least {speed.CLIFF} times slower per element than a neighbouring shape or a wider dtype."
    return Sheet("Cliffs", note, [*_WORKLOAD, "back end", "slower by", "than"], rows)


def against_cpu(bench: Bench) -> Sheet:
    rows = [
        [
            *_workload(row),
            row["lane"],
            duration(row["cpu_seconds"]),
            duration(row["median_seconds"]),
            _times(row["speedup"]),
        ]
        for row in _rows(speed.against_cpu(bench))
    ]
    return Sheet(
        "GPU against CPU", "Within one back end.", [*_WORKLOAD, "back end", "CPU", "GPU", "speed-up"], rows
    )


def unranked(bench: Bench) -> Sheet:
    rows = [
        [*_workload(row), row["lane"], _outcome(row["verdict"]), row["detail"].partition("\n")[0][:120]]
        for row in _rows(bench.rows)
        if math.isnan(row["median_seconds"]) and row["verdict"] != "unsupported"
    ]
    note = "Only an answer that the oracle accepts is timed."
    return Sheet("Without a rank", note, [*_WORKLOAD, "back end", "verdict", "detail"], rows)


def _rate(row: dict[str, Any]) -> str:
    if math.isnan(row["gflops"]):
        return f"{_figure(row['gigabytes_per_second'])} GB/s"
    return f"{_figure(row['gflops'])} GFLOP/s"


def every_timing(bench: Bench) -> Sheet:
    table = (
        speed.timings(bench).dropna(subset="median_seconds").sort_values([*speed.WORKLOAD, "device", "rank"])
    )
    rows = [
        [
            *_workload(row),
            row["lane"] + f" {MARKS['imprecise']}" * (row["verdict"] == "imprecise"),
            duration(row["median_seconds"]),
            f"{duration(row['low_seconds'])} to {duration(row['high_seconds'])}"
            + " *" * (row["confidence"] < 0.95),
            _times(row["ratio"]),
            _rate(row),
            *(duration(row[name]) for name in ("compile_seconds", "first_call_seconds")),
            f"{row['source']}: {row['name']}",
        ]
        for row in _rows(table)
    ]
    return Sheet(
        "Every timing",
        f"{MARKS['imprecise']} marks an imprecise answer, and * too few rounds for 95% confidence.",
        [*_WORKLOAD, "back end", "median", "95% interval", "ratio", "rate", "compile", "first call", "from"],
        rows,
    )


def set_up(bench: Bench) -> Sheet:
    rows = [[lane.label, *fact] for lane in bench.info.lanes for fact in lane.facts.items()]
    return Sheet("How the back ends were set up", "", ["back end", "setting", "value"], rows)


def summary_sheets(bench: Bench) -> list[Sheet]:
    sheets = (make(bench) for make in (overall, by_op, cliffs, against_cpu, unranked))
    return [sheet for sheet in sheets if sheet.rows]


def ratios_plot(bench: Bench) -> Plot | None:
    ratios: dict[str, dict[str, float]] = {}
    for row in _rows(speed.op_ratios(bench)):
        ratios.setdefault(row["lane"], {})[row["op"]] = row["ratio"]
    return ratio_plot(dict(sorted(ratios.items())), "times the fastest back end") if len(ratios) > 1 else None


def trend_plot(benches: Sequence[Bench]) -> Plot | None:
    if len(benches) < 2:
        return None
    series: dict[str, list[list[Any]]] = {}
    for row in _rows(speed.speed_trends(benches)):
        points = series.setdefault(row["lane"], [])
        upgraded = bool(points) and points[-1][2] != row["version"]
        points.append([row["place"], round(100 * row["ratio"], 1), row["version"], upgraded])
    names = [bench.name for bench in benches]
    plot = {
        "kind": "trend",
        "axis": "time, % of the first",
        "runs": names,
        "series": series,
        "from_zero": False,
    }
    return plot if series else None
