"""`opconform bench`."""

import math
from pathlib import Path
from typing import Any

from ...reports import speed_sheets
from ...reports.page import bench_html
from ...reports.speed import Bench
from ...reports.text import duration
from ..bench.records import BenchDirectory, BenchRequest, Timing
from ..bench.session import Session
from ..errors import CannotRun
from ..files import validated, write_atomically
from ..lanes import lane_label
from ..settings import with_settings
from .terminal import console, printable, say, table

_RUN_ONLY = ("jobs", "nodes", "baseline", "shard")
_MOST_ROWS = 30


def bench_command(*, out: Path | None, compare: Path | None, **options: Any) -> int:
    given = {name: value for name, value in options.items() if value is not None and value != []}
    earlier = compare and BenchDirectory.open(compare)
    # A comparison repeats the earlier bench, except where the command line says otherwise.
    wanted = with_settings(given, earlier and earlier.info().request.model_dump(exclude_defaults=True))
    request = validated({name: wanted[name] for name in wanted if name not in _RUN_ONLY}, BenchRequest)
    session = Session(request, out, earlier)
    directory = session.directory
    labels = ", ".join(lane.label for lane in session.selection.lanes)
    say(f"Timing on {labels}, {request.threads} thread(s), seed {request.seed}, in {directory.path}")
    try:
        session.run(_print_progress)
    except KeyboardInterrupt:
        _write_report(directory)
        say(f"Interrupted. What was measured is in {directory.path}.")
        return 130
    _print_summary(_write_report(directory))
    if problems := session.shortfalls():
        raise CannotRun("\n  ".join(problems))
    comparison = session.info.comparison
    return int(bool(comparison and comparison.slowdowns))


def _write_report(directory: BenchDirectory) -> Bench:
    bench = Bench(directory.path)
    write_atomically(directory.report, bench_html([bench]))
    return bench


def _print_progress(timings: list[Timing]) -> None:
    results = []
    for timing in (timing for timing in timings if timing.verdict != "unsupported"):
        outcome = timing.verdict if math.isnan(timing.median_seconds) else duration(timing.median_seconds)
        results.append(f"{lane_label(timing.backend, timing.device)} {outcome}")
    if results:
        say(f"{timings[0].op} {timings[0].dtype} {timings[0].shapes}: {', '.join(results)}")


def _print_summary(bench: Bench) -> None:
    for sheet in filter(None, (*speed_sheets.summary_sheets(bench), speed_sheets.slowdowns(bench))):
        say(f"\n{sheet.title}", "bold")
        say(sheet.note)
        if sheet.rows:
            shown = table(*sheet.headings)
            for row in sheet.rows[:_MOST_ROWS]:
                shown.add_row(*map(printable, row))
            console.print(shown)
        if len(sheet.rows) > _MOST_ROWS:
            say(f"{len(sheet.rows) - _MOST_ROWS} more rows are in the report.")
    for caution in speed_sheets.cautions(bench):
        say(caution, "yellow")
    timed = bench.rows["median_seconds"].count()
    say(f"{timed:,} timings in {bench.info.seconds:.0f} s. Report: {bench.directory.report}")
