"""What can be said of one case on one back end."""

from collections.abc import Iterable
from enum import StrEnum


class Verdict(StrEnum):
    """Worst first."""

    CRASH = "crash"
    HANG = "hang"
    WRONG = "wrong"
    ERROR = "error"
    SPECIAL = "special"
    IMPRECISE = "imprecise"
    PASS = "pass"
    UNCHECKED = "unchecked"
    UNSUPPORTED = "unsupported"


RANK: dict[str, int] = {verdict: place for place, verdict in enumerate(Verdict)}
"""Lower is worse."""

FAILURES = frozenset(verdict for verdict in Verdict if RANK[verdict] < RANK[Verdict.PASS])


def worst(verdicts: Iterable[str]) -> Verdict:
    return Verdict(min(verdicts, key=RANK.__getitem__))
