"""Whether a timing has become slower: by much, significantly, and again when measured anew."""

import math
from collections.abc import Callable, Mapping, Sequence
from statistics import median

from .records import Comparison, Slowdown, Timing
from .statistics import chance_of_slower

LARGE = 1.25
"""About half-way, on a log scale, from no change to the 1.5 times that must be caught."""

_RETAKES = 2


def _control_ratio(old: Timing, new: Timing) -> float:
    ratio = median(new.control_seconds) / median(old.control_seconds)
    return ratio if new.device == "cpu" else 1  # the control says nothing of a GPU's speed


def slowdown(old: Timing, new: Timing, significance: float) -> float | None:
    """The ratio, corrected for the machine's speed, if it is both large and significant."""
    if math.isnan(new.median_seconds):
        return None
    machine = _control_ratio(old, new)
    ratio = new.median_seconds / old.median_seconds / machine
    corrected = [seconds / machine for seconds in new.round_seconds]
    return (
        ratio if ratio >= LARGE and chance_of_slower(old.round_seconds, corrected) <= significance else None
    )


def compare(
    against: str, old: Sequence[Timing], new: Sequence[Timing], retake: Callable[[Timing], Timing]
) -> Comparison:
    """`retake` measures one timing again, in a new process."""
    before = {timing.key: timing for timing in old if timing.median_seconds > 0}
    shared = [timing for timing in new if timing.key in before]
    timed = [timing for timing in shared if timing.median_seconds > 0]
    # Three rounds against three can reach no less than 0.05.
    suspects = {timing: ratio for timing in timed if (ratio := slowdown(before[timing.key], timing, 0.05))}
    confirmed = suspects
    for _ in range(_RETAKES):
        again = {timing: slowdown(before[timing.key], retake(timing), 0.01) for timing in confirmed}
        confirmed = {timing: min(ratio, confirmed[timing]) for timing, ratio in again.items() if ratio}
    controls = [_control_ratio(before[timing.key], timing) for timing in timed if timing.device == "cpu"]
    return Comparison(
        against=against,
        compared=len(timed),
        slowdowns=_records(confirmed, before),
        dismissed=len(suspects) - len(confirmed),
        lost=[f"{timing.label}: {timing.verdict}" for timing in shared if math.isnan(timing.median_seconds)],
        machine_ratio=median(controls or [1]),
    )


def _records(ratios: Mapping[Timing, float], before: Mapping[tuple[str, ...], Timing]) -> list[Slowdown]:
    """The worst first."""
    return [
        Slowdown(
            **dict(zip(Timing._fields, timing.key)),
            old_seconds=before[timing.key].median_seconds,
            new_seconds=timing.median_seconds,
            ratio=ratio,
        )
        for timing, ratio in sorted(ratios.items(), key=lambda item: -item[1])
    ]
