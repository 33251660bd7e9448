"""`opconform report`."""

import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from ...reports import speed, tables
from ...reports.junit import junit
from ...reports.markdown import bench_markdown, markdown
from ...reports.page import bench_html, html
from ...reports.report import Report
from ...reports.spreadsheets import all_tables, csv
from ..errors import BadInput
from ..files import write_atomically

_RENDERINGS = {
    "html": (html, "report.html"),
    "markdown": (markdown, "report.md"),
    "junit": (junit, "junit.xml"),
    "csv": (lambda report: csv(tables.cells(report.run)), "cells.csv"),
}
"""Each with its file's name in a folder."""

_OF_BENCHES = {
    "html": bench_html,
    "markdown": bench_markdown,
    "csv": lambda benches: csv(speed.timings(benches[-1])),
}


def report_command(directories: Sequence[Path], format: str, out: Path | None) -> None:
    render, name = _RENDERINGS[format]
    if format in _OF_BENCHES and all(map(speed.is_bench, directories)):
        benches = speed.benches_in(directories)
        content, named_tables = partial(_OF_BENCHES[format], benches), partial(speed.speed_tables, benches)
        default = benches[-1].directory.report
    else:
        report = Report.open(directories)
        content, named_tables = partial(render, report), partial(all_tables, report)
        default = report.run.directories[-1].report
    if out is None and format != "html":
        # As bytes, since the XML declares UTF-8 whatever the locale is.
        sys.stdout.buffer.write(content().encode())
        return
    out = out or default
    if format == "csv" and (out.is_dir() or out.suffix.lower() != ".csv"):
        for title, table in named_tables().items():
            _write(out / f"{title}.csv", csv(table))
    else:
        out = out / name if out.is_dir() else out
        _write(out, content())
    print(f"Report: {out}", file=sys.stderr)


def _write(path: Path, content: str) -> None:
    try:
        if path.is_symlink() or (path.exists() and not path.is_file()):
            # Replacing a link or a pipe, such as /dev/stdout, would not write where it leads.
            path.write_bytes(content.encode())
        else:
            write_atomically(path, content)
    except (FileExistsError, NotADirectoryError):
        raise BadInput(f"cannot write {path}: a file is where its folder should be") from None
    except OSError as error:
        raise BadInput(f"cannot write {path}: {error.strerror}") from None
