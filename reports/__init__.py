"""Tables of stored runs, and their renderings."""

from ..harness.files import write_atomically
from ..harness.store import RunDirectory


def write_run_report(directory: RunDirectory) -> None:
    """Write the run's `report.html`."""
    # Imported here, so that a run need not wait for pandas before its first task.
    from .page import html
    from .report import Report

    write_atomically(directory.report, html(Report.open([directory.path])))
