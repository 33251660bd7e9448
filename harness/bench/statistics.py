"""Statistics on a few rounds, which assume no distribution: timings have long tails."""

import math
from collections.abc import Sequence
from functools import cache


def median_interval(values: Sequence[float]) -> tuple[float, float, float]:
    """The narrowest pair of order statistics that holds the median 95 times in 100, and its confidence.

    Each value lies below the median with probability 1/2, so their count is binomial. Fewer than six values
    cannot reach 95%, and give their range.
    """
    ordered, count = sorted(values), len(values)

    def confidence(dropped: int) -> float:
        return 1 - 2 * sum(math.comb(count, below) for below in range(dropped + 1)) / 2**count

    dropped = max((k for k in range(count // 2) if confidence(k) >= 0.95), default=0)
    return ordered[dropped], ordered[-1 - dropped], confidence(dropped)


@cache
def _orders(old: int, new: int, inversions: int) -> int:
    """Ways to interleave two samples with at most that many pairs in which the new value is the smaller."""
    if inversions < 0:
        return 0
    if not old or not new:
        return 1
    return _orders(old, new - 1, inversions) + _orders(old - 1, new, inversions - new)


def chance_of_slower(old: Sequence[float], new: Sequence[float]) -> float:
    """The exact one-sided p-value of the Mann-Whitney test. A tie counts against a slowdown."""
    inversions = sum(after <= before for before in old for after in new)
    return _orders(len(old), len(new), inversions) / math.comb(len(old) + len(new), len(old))
