"""`report.html`: one file that needs no network."""

import base64
import hashlib
import re
from collections.abc import Sequence
from functools import cache
from importlib import resources
from typing import Any

import pandas as pd
from jinja2 import Environment, FunctionLoader, StrictUndefined
from markupsafe import Markup

from ..harness.dtypes import DTYPES
from ..harness.findings import Finding
from ..harness.lanes import lane_label
from . import plots, speed_sheets, tables, text
from .history import events
from .report import Report
from .runs import Run, row_of
from .speed import Bench

_SCRIPTS = ("dom.js", "plots.js", "results.js", "cell.js", "page.js")

MEANINGS = {
    "crash": "the runner died",
    "hang": "the runner passed its time limit",
    "wrong": "a wrong value on finite input, or a wrong shape or dtype",
    "error": "it raised on a valid program that it offers to run",
    "special": "wrong only where NaN or infinity goes in",
    "imprecise": "outside the error bound, but close",
    "pass": "every checked element is in its allowed set",
    "unchecked": "it ran, but no element could be checked",
    "unsupported": "it has no such op, dtype or attribute",
    "untested": "selected, but no case ran",
}


def html(report: Report) -> str:
    run = report.run
    cells = run.table(tables.cells)
    return render(
        "report.html.j2",
        _SCRIPTS,
        report=report,
        run=run,
        info=run.info,
        backends=tables.backends(run).to_dict("records"),
        totals=cells[["passed", "total", "elements", "checked_elements"]].sum().to_dict(),
        untested=_untested(cells),
        pairs=tables.differences(run, by=()).to_dict("records"),
        times=tables.times(run, by=()).to_dict("records"),
        call_ratios=plots.call_ratios(run),
        trends=plots.trend_plots(report.runs) if len(report.runs) > 1 else [],
        data=_data(run, cells),
    )


def bench_html(benches: Sequence[Bench]) -> str:
    """The page of benches without a run."""
    return render("bench.html.j2", ("dom.js", "plots.js"), benches=benches)


def render(template: str, scripts: Sequence[str], **context: Any) -> str:
    """A page that extends `layout.html.j2`. Its policy lets only these scripts run, and nothing load."""
    script = "\n".join(['"use strict";', *map(_source, scripts)])
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    shell = {"script": Markup(script), "digest": digest, "style": Markup(_source("page.css"))}
    return text.visible(_environment().get_template(template).render(**shell, **context))


def _source(name: str) -> str:
    return (resources.files("opconform.reports") / "templates" / name).read_text(encoding="utf-8")


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FunctionLoader(_source),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.filters |= {"thousands": "{:,}".format, "duration": text.duration, "counted": text.counted}
    environment.globals |= {
        "MARKS": text.MARKS,
        "MEANINGS": MEANINGS,
        "case_lines": text.case_lines,
        "events": events,
        "lane_label": lane_label,
        "percent": text.percent,
        "sheets": speed_sheets,
        "side_by_side": _side_by_side,
        "warnings": text.warnings,
    }
    return environment


def _side_by_side(finding: Finding) -> tuple[Markup, Markup]:
    """Expected and actual, with the elements that differ marked if the two line up."""
    sides = (str(Markup.escape("\n".join(side))) for side in (finding.expected, finding.actual))
    expected, actual = (re.split(r"([\s,\[\]]+)", side) for side in sides)
    if expected[1::2] == actual[1::2]:
        for place, (wanted, got) in enumerate(zip(expected, actual)):
            if wanted != got:
                expected[place], actual[place] = f"<mark>{wanted}</mark>", f"<mark>{got}</mark>"
    return Markup("".join(expected)), Markup("".join(actual))


def _untested(cells: pd.DataFrame) -> dict[str, dict[str, list[str]]]:
    """The dtypes without a case, by lane and op."""
    found: dict[str, dict[str, list[str]]] = {}
    empty = cells[cells["verdict"] == tables.UNTESTED]
    for op, dtype, backend, device in zip(*(empty[name].tolist() for name in tables.CELL)):
        found.setdefault(lane_label(backend, device), {}).setdefault(op, []).append(dtype)
    return found


def _data(run: Run, cells: pd.DataFrame) -> dict[str, Any]:
    """What the page's scripts filter and draw. Its size depends on the cells, not on the cases."""
    lanes = {(lane.name, lane.device) for lane in run.info.lanes if lane.reason is None}
    lanes |= set(zip(cells["backend"].tolist(), cells["device"].tolist()))
    ops = {*run.info.ops, *cells["op"].tolist()}
    dtypes = set(cells["dtype"].tolist())
    differing = tables.differences(run, by=["op"])
    return {
        "verdicts": [*tables.VERDICTS, tables.UNTESTED],
        "marks": text.MARKS,
        "ops": sorted((run.family(op), op) for op in ops),
        "dtypes": [dtype for dtype in DTYPES if dtype in dtypes],
        "lanes": [
            {"label": lane_label(*lane), "backend": lane[0], "device": lane[1]}
            | {"version": run.info.versions.get(lane[0], "")}
            for lane in sorted(lanes)
        ],
        "cells": _columns(cells.drop(columns=["family", "total"]).rename(columns={"passed": "pass"})),
        "reasons": _columns(run.tally.reasons.drop(columns="cases")),
        "times": _columns(run.table(tables.times)),
        "differences": _columns(differing.drop(columns=["share", "typical_ulp"])),
        "curves": plots.ulp_curves(run),
        "findings": {
            f.id: {"op": row_of(f), "ops": f.ops, "lane": f.label, "dtypes": f.dtypes, "verdict": f.verdict}
            for f in run.findings
        },
    }


def _columns(table: pd.DataFrame) -> dict[str, Any]:
    """A table by column, with each distinct text once."""
    columns: dict[str, Any] = {}
    for name, column in table.items():
        if column.dtype.kind == "f":
            columns[str(name)] = plots.compact(column).tolist()
        elif column.dtype.kind in "iu" or name == "findings":
            columns[str(name)] = column.tolist()
        else:
            codes, texts = pd.factorize(column)
            columns[str(name)] = {"codes": codes.tolist(), "texts": [text.visible(t) for t in texts.tolist()]}
    return columns
