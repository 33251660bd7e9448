"""Confirms a failure, shrinks it, and finds by experiment which features of its input it needs."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ..dtypes import FLOATS, Array, dtype_name
from ..findings import FLAKY
from ..program import Case
from ..verdict import Verdict
from .moves import Move, default_attributes, moves
from .probe import Failure, Prober, Sketch, first_like
from .value_features import VALUE_FEATURES, main_values, value_features, without

PREVIOUS_CALL = "previous-call"
ANY_INPUT = "any-input"

_ORDER = (
    "empty",
    *VALUE_FEATURES,
    "rank-0",
    "negative:",
    "attribute:",
    "operand:",
    "constant",
    "broadcast",
    "length",
    "rank",
)
"""Causes, the most telling first."""

_SHRINK_SECONDS = 20
_VARIANTS = 32


@dataclass(frozen=True)
class Diagnosis:
    failure: Failure
    """The minimal one."""
    needs: tuple[str, ...]
    """The features without which it goes, in the order of `_ORDER`."""
    previous: Case | None = None

    @property
    def case(self) -> Case:
        return replace(self.failure.case, previous=self.previous)


def diagnose(prober: Prober, failure: Failure, earlier: Case | None) -> Diagnosis:
    """`earlier` is the case that the runner had run just before."""
    minimal = Shrinker(prober, failure).run()
    for candidate in (minimal, Diagnosis(failure, minimal.needs)):
        if _recurs(prober, candidate):
            return candidate
    # It needs something that the runner has done before.
    small = minimal.failure
    histories = [(small, other) for other in _neighbours(small)] + [(failure, earlier)] * (
        earlier is not None
    )
    for later, previous in histories:
        if _recurs(prober, candidate := Diagnosis(later, (PREVIOUS_CALL,), previous)):
            return candidate
    return Diagnosis(small, (FLAKY,))


def _recurs(prober: Prober, diagnosis: Diagnosis) -> bool:
    """Whether it fails in a fresh runner, and does so every time."""
    failure = diagnosis.failure
    if not first_like(prober.afresh(diagnosis.case, failure.route), failure):
        return False
    if diagnosis.previous is not None:
        return bool(first_like(prober.afresh(diagnosis.case, failure.route), failure))
    if failure.verdict in (Verdict.HANG, Verdict.CRASH):
        return True
    repeats = prober.failures(failure.case.batch.select([0] * 6), failure.route) or []
    # What overwrites an input, or caches an answer, may rightly pass when the same call comes again.
    return len(repeats) == 6 or all(
        first_like(prober.afresh(diagnosis.case, failure.route), failure) for _ in range(3)
    )


def _neighbours(failure: Failure) -> Iterator[Case]:
    """Cases of the same program to run first: one with other values, and the case itself."""
    others = without(failure.case, VALUE_FEATURES, 2, np.random.default_rng(0))
    inputs = zip(failure.batch.program.inputs, failure.case.inputs)
    changed = [
        (others[name][1, ...] + 1).astype(value.dtype) if name in others else value for name, value in inputs
    ]
    yield Case(failure.batch.program, tuple(np.asarray(value) for value in changed))
    yield failure.case


class Shrinker:
    def __init__(self, prober: Prober, failure: Failure) -> None:
        self.prober = prober
        self.failure = failure
        self.rng = np.random.default_rng(0)
        self.deadline = time.monotonic() + _SHRINK_SECONDS
        self._passing: dict[str, bool] = {}
        """By the first case's id, the moves that have been tried: whether they ran, and passed."""

    def run(self) -> Diagnosis:
        self._shrink_structure()
        before = self.failure
        needs = self._needed_values()
        structural = self._shrink_structure()
        if self.failure.batch.program.id != before.batch.program.id:
            needs = self._needed_values()
        structural |= {
            move.feature for move in default_attributes(self.failure) if move.feature and self._passes(move)
        }
        self._tidy_values()
        attrs = [name for node in self.failure.batch.program.nodes for name in node.attrs]

        def place(feature: str) -> tuple[int, int]:
            group, colon, name = feature.partition(":")
            return _ORDER.index(group + colon), attrs.index(name) if name in attrs else 0

        return Diagnosis(self.failure, tuple(sorted(needs | structural, key=place)))

    def _passes(self, move: Move) -> bool:
        failures = self.prober.attempt(move.sketch)
        return failures is not None and not first_like(failures, self.failure)

    def _shrink_structure(self) -> set[str]:
        """Take moves while one still fails. Returns the features that the last ones could not take away."""
        while True:
            needed: set[str] = set()
            for sketch, feature in moves(self.failure):
                if time.monotonic() > self.deadline:
                    return needed
                key = _outline(sketch)
                if key not in self._passing:
                    failures = self.prober.attempt(sketch)
                    if simpler := first_like(failures, self.failure):
                        self.failure = simpler
                        self._passing[key] = False
                        break
                    self._passing[key] = failures is not None
                if feature and self._passing[key]:
                    needed.add(feature)
            else:
                return needed

    def _needed_values(self) -> set[str]:
        """Take each feature of the values away in turn. Those that cannot go are needed."""
        present = value_features(self.failure.case)
        if self._adopt(self._without(set(VALUE_FEATURES))) if present else True:
            return set()
        needed: set[str] = set()
        for feature in VALUE_FEATURES:
            present = value_features(self.failure.case)
            gone = {*VALUE_FEATURES[: VALUE_FEATURES.index(feature)]} - needed | {feature}
            if feature in present and not self._adopt(self._without(gone)):
                needed.add(feature)
        return needed

    def _without(self, features: set[str]) -> Sketch:
        count = _VARIANTS if self.failure.case.elements < 2000 else 4
        return Sketch.of(self.failure).with_values(without(self.failure.case, features, count, self.rng))

    def _adopt(self, sketch: Sketch) -> bool:
        found = self.prober.again(sketch, self.failure)
        self.failure = found or self.failure
        return found is not None

    def _tidy_values(self) -> None:
        """Fewer digits and fewer distinct values, for whoever reads the case."""
        for name in main_values(self.failure.case):
            array = self.failure.case.values[name]
            if array.size and time.monotonic() < self.deadline:
                rows = np.stack(list(_tidier(array, self.failure)))
                allowed = value_features(self.failure.case) | {"ties"}
                found = self.prober.attempt(Sketch.of(self.failure).with_values({name: rows})) or []
                fitting = [failure for failure in found if value_features(failure.case) <= allowed]
                self.failure = first_like(fitting, self.failure) or self.failure


def _outline(sketch: Sketch) -> str:
    """What tells one proposed program from another, short of its values."""
    shapes = [(name, stack.shape[1:]) for name, stack in sketch.stacks.items()]
    return repr(
        (shapes, [(op, args, attrs) for op, args, attrs, _ in sketch.nodes], sorted(sketch.constants))
    )


def _tidier(array: Array, failure: Failure) -> Iterator[Array]:
    wide = array.astype(np.float64)
    is_float = dtype_name(array.dtype) in FLOATS
    with np.errstate(all="ignore"):
        shortened = [array]
        if is_float:
            rounded = (np.char.mod(f"%.{digits}g", wide).astype(np.float64) for digits in (1, 2, 3, 5))
            shortened = [values.astype(array.dtype) for values in rounded]
        if array.size > 4:
            marks = [miss for miss in failure.judgement.misses if miss.shape == array.shape and miss.any()]
            place = np.argmax(marks[0] if marks else np.abs(wide))
            yield from (np.full_like(array, values.flat[place]) for values in (*shortened, array))
            yield np.where(
                np.arange(array.size).reshape(array.shape) == place, shortened[0], np.ones_like(array)
            )
        yield from shortened
