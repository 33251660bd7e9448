"""What a runner says of one case."""

from enum import StrEnum
from typing import NamedTuple

from .program import Buffer


class Status(StrEnum):
    RETURNED = "returned"
    OVERWROTE = "overwrote"
    """It returned, but changed one of its inputs."""
    RAISED = "raised"
    UNSUPPORTED = "unsupported"
    CRASHED = "crashed"
    HUNG = "hung"
    SKIPPED = "skipped"
    BUG = "bug"
    """The exception came from opconform's own code."""


class Answer(NamedTuple):
    status: Status
    outputs: tuple[Buffer, ...] = ()
    message: str = ""
    seconds: float = float("nan")


class Reply(NamedTuple):
    """The answers to one batch."""

    compile_seconds: float
    answers: list[Answer]
