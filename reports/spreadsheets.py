"""The tables as CSV."""

import pandas as pd

from . import tables
from .history import history, trends
from .report import Report
from .speed import speed_tables
from .text import visible

_TABLES = (
    tables.cells,
    tables.matrix,
    tables.backends,
    tables.findings,
    tables.checked_share,
    tables.worst_ulp,
    tables.ulp_by_input,
    tables.differences,
    tables.times,
    tables.reasons,
)


def all_tables(report: Report) -> dict[str, pd.DataFrame]:
    """Each under the name of the function that makes it."""
    found = {table.__name__: table(report.run) for table in _TABLES}
    if len(report.runs) > 1:
        found |= {"history": history(report.runs), "trends": trends(report.runs)}
    return found | speed_tables(report.benches)


def csv(table: pd.DataFrame) -> str:
    texts = {name: column.map(_inert) for name, column in table.items() if column.dtype.kind == "O"}
    return table.assign(**{str(name): column for name, column in texts.items()}).to_csv(
        index=False, lineterminator="\n"
    )


def _inert(value: object) -> object:
    """A spreadsheet runs a field that starts like a formula, unless an apostrophe comes first."""
    if isinstance(value, list):
        value = " ".join(value)
    if not isinstance(value, str):
        return value
    text = visible(value)
    return f"'{text}" if text.startswith("\t") or text.lstrip().startswith(("=", "+", "-", "@")) else text
