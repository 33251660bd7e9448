"""The Markdown summary, for a CI job's page or a pull request."""

import re
from collections.abc import Iterable, Iterator, Sequence

from ..harness.findings import Finding
from ..harness.lanes import lane_label
from . import speed_sheets, tables
from .history import events
from .report import Comparison, Report
from .runs import Run
from .speed import Bench
from .text import MARKS, counted, duration, percent, visible, warnings

_MOST_ROWS = 1000
"""GitHub drops a job summary of over 1 MiB."""

# An underscore inside a word starts no emphasis. A colon or a dot can start a link.
_SYNTAX = re.compile(r"[\\`*\[\]|~$!#]|(?<![^\W_])_|_(?![^\W_])|:(?=\S)(?!\d)|(?<=www)\.", re.IGNORECASE)
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "@": "@\N{WORD JOINER}"})


def escaped(value: object) -> str:
    """One line that renders as the text itself: no markup, link or mention."""
    return _SYNTAX.sub(r"\\\g<0>", visible(" ".join(str(value).split()))).translate(_ENTITIES)


def table(heading: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [f"| {' | '.join(map(escaped, row))} |" for row in (heading, *rows)]
    cut = [f"\n{len(lines) - 1 - _MOST_ROWS:,} more rows are in the HTML report."] * (
        len(lines) > _MOST_ROWS + 1
    )
    return "\n".join([lines[0], "|" + " --- |" * len(heading), *lines[1 : _MOST_ROWS + 1], *cut])


def markdown(report: Report) -> str:
    return "\n\n".join(_blocks(report)) + "\n"


def _blocks(report: Report) -> Iterator[str]:
    run, info = report.run, report.run.info
    cells = tables.cells(run)
    passed, total = cells[["passed", "total"]].to_numpy().sum(axis=0).tolist()
    yield "# opconform report"
    yield escaped(
        f"{passed:,} of {counted(total, 'case')} pass, with "
        f"{counted(len(run.findings), 'finding')}. Started {run.name} UTC, took {duration(info.seconds)}, "
        f"seed {info.seed}, on {info.cpu}."
    )
    for heading, sentence in warnings(run):
        yield f"> **{escaped(heading)}.** {escaped(sentence)}"
    if untested := cells["verdict"].tolist().count(tables.UNTESTED):
        yield f"> **Untested.** No case ran in {untested:,} of {len(cells):,} cells (op, dtype, back end)."
    for comparison in report.comparisons:
        yield from _changes(report, comparison)
    if report.upgrades:
        yield table(["changed", "from", "to"], report.upgrades)
    yield "## Back ends"
    yield _backends(run)
    if run.findings:
        yield _folded(counted(len(run.findings), "finding"), _findings(run.findings))
    yield _folded("Passed/total by op", _matrix(run))
    if report.benches:
        yield from _speed(report.benches[-1])
    if len(report.runs) > 1:
        yield from _history(report)


def _changes(report: Report, comparison: Comparison) -> Iterator[str]:
    changes = comparison.changes
    yield f"## Changes against {escaped(comparison.against)}"
    yield ", ".join(f"{len(ids)} {name.replace('_', ' ')}" for name, ids in changes) + "."
    new = [finding for finding in report.run.findings if finding.id in changes.new]
    if new:
        rows = [(f.id, f.verdict, changes.new[f.id], f.summary) for f in new]
        yield table(["new finding", "verdict", "why it is new", "what happens"], rows)
    if changes.fixed:
        yield table(["fixed"], [[identifier] for identifier in changes.fixed])
    if changes.not_retested:
        yield _folded("Not retested", table(["finding"], [[key] for key in changes.not_retested]))


def _backends(run: Run) -> str:
    rows = [
        (
            lane_label(row["backend"], row["device"]),
            row["version"],
            f"{row['passed']:,}/{row['total']:,}",
            percent(row["passed"], row["total"]),
            ", ".join(f"{row[verdict]:,} {verdict}" for verdict in tables.FAILING if row[verdict]),
            f"{row['unsupported']:,}",
            row["findings"],
        )
        for row in tables.backends(run).to_dict("records")
    ]
    return table(["back end", "version", "passed/total", "share", "failed", "unsupported", "findings"], rows)


def _findings(findings: Sequence[Finding]) -> str:
    rows = [(f.id, f.verdict, ", ".join(f.dtypes), ", ".join(f.cause), f.summary) for f in findings]
    return table(["finding", "verdict", "dtypes", "cause", "what happens"], rows)


def _matrix(run: Run) -> str:
    by_op: dict[str, dict[str, str]] = {}
    for row in tables.matrix(run).to_dict("records"):
        count = f" {row['passed']}/{row['total']}" if row["total"] else ""
        lane = lane_label(row["backend"], row["device"])
        by_op.setdefault(row["op"], {})[lane] = f"{MARKS[row['verdict']]} {row['verdict']}{count}"
    lanes = sorted({lane for row in by_op.values() for lane in row})
    rows = [[op, *(row.get(lane, tables.UNTESTED) for lane in lanes)] for op, row in by_op.items()]
    return table(["op", *lanes], rows)


def bench_markdown(benches: Sequence[Bench]) -> str:
    return "\n\n".join(_speed(benches[-1])) + "\n"


def _speed(bench: Bench) -> Iterator[str]:
    yield "## Speed"
    yield escaped(speed_sheets.conditions(bench))
    yield from (f"> {escaped(caution)}" for caution in speed_sheets.cautions(bench))
    sheets = speed_sheets.summary_sheets(bench)
    for sheet in filter(None, (speed_sheets.slowdowns(bench), *sheets[:1])):
        yield f"### {escaped(sheet.title)}"
        yield escaped(sheet.note)
        if sheet.rows:
            yield table(sheet.headings, sheet.rows)
    for sheet in sheets[1:]:
        yield _folded(sheet.title, f"{escaped(sheet.note)}\n\n{table(sheet.headings, sheet.rows)}")


def _history(report: Report) -> Iterator[str]:
    runs = report.runs
    names = sorted({lane.name for run in runs for lane in run.info.lanes if lane.reason is None})
    yield "## History"
    yield table(
        ["run", "findings", *names],
        [
            [run.name + " (partial)" * bool(run.gaps), len(run.findings)]
            + [run.info.versions.get(name, "") for name in names]
            for run in runs
        ],
    )
    rows = [
        (life.finding.id, what, runs[place].name, runs[place].info.versions.get(life.finding.backend, ""))
        for life in report.lives
        if len(set(life.states)) > 1
        for place, what in events(life)
    ]
    if rows:
        yield _folded(
            "Findings that came, changed or went", table(["finding", "event", "run", "version"], rows)
        )


def _folded(summary: str, body: str) -> str:
    return f"<details><summary>{summary}</summary>\n\n{body}\n\n</details>"
