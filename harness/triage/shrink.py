"""Shrinks a failure, and finds by experiment which features of its input it needs."""

import time
from collections.abc import Collection, Iterator, Sequence
from functools import partial

import numpy as np

from ..dtypes import FLOATS, Array, dtype_name
from ..verdict import Verdict
from .moves import default_attributes, moves, stays_plain, structural_features
from .probe import Failure, Prober, Sketch, first_like
from .value_features import KINDS, VALUE_FEATURES, main_values, value_features, without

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
_VARIANTS = 4 * KINDS


class Shrinker:
    """Shrinks while the case fails as it first did; or `loosely`, while it `resembles` that."""

    def __init__(self, prober: Prober, failure: Failure, *, loosely: bool) -> None:
        self.prober = prober
        self.first = self.failure = self.faithful = failure
        """`faithful` is the latest that fails just as the first did."""
        self.loosely = loosely
        self.rng = np.random.default_rng(0)
        self.deadline = time.monotonic() + _SHRINK_SECONDS / (4 if failure.verdict is Verdict.HANG else 1)
        self._passing: dict[str, bool] = {}
        """For each program that has been proposed: whether it ran, and passed."""

    def needs(self) -> tuple[str, ...]:
        """Shrink, and return the features without which the failure goes, the most telling first."""
        self.shrink_structure()
        values: set[str] = set()
        structural: set[str] = set()
        for _ in range(3):
            before = self.failure
            values = self._needed_values()
            if self.failure is not before:
                # Moves that lost the failure may keep it on the new values.
                self._passing = {key: passed for key, passed in self._passing.items() if not passed}
            structural = self.shrink_structure()
            if self.failure.batch.program.id == before.batch.program.id:
                break
        structural |= {
            feature
            for sketch, feature in default_attributes(self.failure)
            if feature and self._passes(sketch)
        }
        # Had a program without the empty axis failed too, it would have been taken.
        structural |= structural_features(self.failure.batch.program) & {"empty"}
        attrs = [name for node in self.failure.batch.program.nodes for name in node.attrs]

        def place(feature: str) -> tuple[int, int]:
            group, colon, name = feature.partition(":")
            return _ORDER.index(group + colon), attrs.index(name) if name in attrs else 0

        return tuple(sorted(values | structural, key=place))

    def _passes(self, sketch: Sketch) -> bool:
        failures = self.prober.attempt(sketch)
        return failures is not None and not first_like(failures, self.first, loosely=self.loosely)

    def _adopt(self, failures: Sequence[Failure] | None) -> bool:
        found = first_like(failures, self.first, loosely=self.loosely)
        if found is not None:
            self.failure = found
            self.faithful = found if found.stands_for(self.first) else self.faithful
        return found is not None

    def shrink_structure(self) -> set[str]:
        """Take moves while one still fails. Returns the features that the last ones could not take away."""
        while True:
            needed: set[str] = set()
            for sketch, feature in moves(self.failure):
                if time.monotonic() > self.deadline:
                    return needed
                key = _outline(sketch)
                if key not in self._passing:
                    failures = self.prober.attempt(sketch, partial(stays_plain, self.failure.batch.program))
                    adopted = self._adopt(failures)
                    self._passing[key] = failures is not None and not adopted
                    if adopted:
                        break
                if feature and self._passing[key]:
                    needed.add(feature)
            else:
                return needed

    def _needed_values(self) -> set[str]:
        """Take each feature of the values away in turn. Those that cannot go are needed."""
        if not value_features(self.failure.case) or self._goes_on_without(set(VALUE_FEATURES)):
            return set()
        needed: set[str] = set()
        for place, feature in enumerate(VALUE_FEATURES):
            gone = set(VALUE_FEATURES[: place + 1]) - needed
            if feature in value_features(self.failure.case) and not self._goes_on_without(gone):
                needed.add(feature)
        return needed

    def _goes_on_without(self, features: Collection[str]) -> bool:
        case = self.failure.case
        variants = without(case, features, _VARIANTS if case.elements < 2000 else KINDS, self.rng)
        sketch = Sketch.of(self.failure)
        if self._adopt(self.prober.attempt(sketch.with_values(variants))):
            return True
        if self.failure.verdict is not Verdict.CRASH:
            return False
        # Whether a stray access kills depends on what else is on the heap, so try one case alone too.
        self.prober.runner.renew()
        return self._adopt(self.prober.attempt(sketch.with_values({n: v[:1] for n, v in variants.items()})))

    def tidy_values(self) -> None:
        """Fewer digits and fewer distinct values, for whoever reads the case."""
        for name in main_values(self.failure.case):
            array = self.failure.case.values[name]
            if array.size and time.monotonic() < self.deadline:
                rows = np.stack(list(_tidier(array, self.failure)))
                allowed = value_features(self.failure.case) | {"ties"}
                found = self.prober.attempt(Sketch.of(self.failure).with_values({name: rows})) or []
                self._adopt([failure for failure in found if value_features(failure.case) <= allowed])


def shrink(prober: Prober, failure: Failure) -> tuple[Failure, tuple[str, ...]]:
    """The minimal failure with the same verdict, and the features that the fault needs."""
    explorer = Shrinker(prober, failure, loosely=failure.verdict is Verdict.WRONG)
    needs = explorer.needs()
    finisher = Shrinker(prober, explorer.faithful, loosely=False)
    if explorer.faithful is not explorer.failure:
        finisher.shrink_structure()
    finisher.tidy_values()
    return finisher.failure, needs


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
            marks = [
                grade for grade in failure.judgement.grades if grade.shape == array.shape and grade.any()
            ]
            place = np.argmax(marks[0] if marks else np.abs(wide))
            yield from (np.full_like(array, values.flat[place]) for values in (*shortened, array))
            yield np.where(
                np.arange(array.size).reshape(array.shape) == place, shortened[0], np.ones_like(array)
            )
        yield from shortened
