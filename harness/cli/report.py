"""`opconform report`."""

from collections.abc import Sequence
from pathlib import Path


def report_command(directories: Sequence[Path], format: str, out: Path | None) -> None:
    raise NotImplementedError
