"""`opconform report`."""

import sys
from collections.abc import Sequence
from pathlib import Path

from ...reports import tables
from ...reports.junit import junit
from ...reports.markdown import markdown
from ...reports.page import html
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


def report_command(directories: Sequence[Path], format: str, out: Path | None) -> None:
    report = Report.open(directories)
    render, name = _RENDERINGS[format]
    if out is None and format != "html":
        # As bytes, since the XML declares UTF-8 whatever the locale is.
        sys.stdout.buffer.write(render(report).encode())
        return
    out = out or report.run.directories[-1].report
    if format == "csv" and (out.is_dir() or out.suffix.lower() != ".csv"):
        for title, table in all_tables(report).items():
            _write(out / f"{title}.csv", csv(table))
    else:
        out = out / name if out.is_dir() else out
        _write(out, render(report))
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
