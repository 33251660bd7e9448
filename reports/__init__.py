"""Tables of stored runs, and their renderings."""

from ..harness.store import RunDirectory


def write_run_report(directory: RunDirectory) -> None:
    """Write the run's `report.html`."""
