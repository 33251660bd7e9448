"""Sorts one lane's failures into faults, diagnosing only those that no known fault explains."""

import time
from collections.abc import Iterable, Sequence

import numpy as np

from ..findings import UNSTABLE, Fault
from ..program import Case
from ..registry import op_named
from ..verdict import RANK, Verdict
from .chains import shortest_chain
from .diagnose import Diagnosis, diagnose
from .explanations import LOOSE, UNDIAGNOSED, Explanation, Seen, identify, kind_of, needs_of
from .moves import structural_features
from .probe import Failure, Prober, Sketch, first_like, signature_of
from .spread import affected_dtypes
from .value_features import KINDS, VALUE_FEATURES, value_features, without

_MOST_DIAGNOSES = 12
"""For one op, lowering and kind of failure. Further failures go to the fault that fits them best."""


class Triage:
    def __init__(self, prober: Prober, dtypes: Iterable[str], deadline: float) -> None:
        self.prober = prober
        self.dtypes = list(dtypes)
        """Those in which a minimal case is retried."""
        self.deadline = deadline
        self.explanations: list[Explanation] = []
        self._rng = np.random.default_rng(0)
        self._diagnoses: dict[object, int] = {}
        self._fails_on_plain: dict[object, bool] = {}

    def presume(self, fault: Fault, message: str = "") -> None:
        """Know of a fault that an earlier task found. `message` is what the framework said."""
        route, signature = tuple(fault.lowering.split("+")), signature_of(kind_of(fault), message)
        known = Explanation(
            fault.id, tuple(fault.ops), route, signature, fault.verdict, needs_of(fault), set(fault.dtypes)
        )
        known.settled = True
        self.explanations.append(known)

    def replay(self, fault: Fault, case: Case) -> list[Failure] | None:
        """Run a baseline's case. Returns its failure if that is a new one; None if it could not run."""
        route = tuple(fault.lowering.split("+"))
        if not self.prober.runner.lane.backend.serves(case.program, route):
            return None
        failures = (
            self.prober.afresh(case, route) if case.previous else self.prober.failures(case.batch, route)
        )
        same = failures and failures[0].kind == kind_of(fault)
        if not failures or not same or RANK[failures[0].verdict] < RANK[fault.verdict]:
            if fault.flaky:
                self.presume(fault)
            return failures
        diagnosis = Diagnosis(failures[0], needs_of(fault), case.previous)
        known = self._add(fault.id, diagnosis)
        known.presumed.update(fault.dtypes)
        known.settled = True
        return []

    def sort(self, failures: Sequence[Seen]) -> None:
        """Give each failure to an explanation, simplest first, so that plain faults explain tangled cases."""
        groups: dict[object, list[Seen]] = {}
        features = {}
        failures = self._shortened(failures)
        for seen in failures:
            failure, program = seen.failure, seen.failure.batch.program
            has = structural_features(program) | value_features(failure.case)
            key = (program.ops, failure.route, failure.signature, failure.verdict, program.dtype, has)
            groups.setdefault(key, []).append(seen)
            features[id(seen)] = has

        def simplicity(seen: Seen) -> tuple[int, bool, int, int, int]:
            program = seen.failure.batch.program
            imprecise = seen.failure.verdict is Verdict.IMPRECISE
            dtype = op_named(program.ops[0]).dtypes.index(program.dtype)
            return len(program.nodes), imprecise, dtype, len(features[id(seen)]), seen.failure.case.elements

        for members in sorted(groups.values(), key=lambda members: min(map(simplicity, members))):
            first = min(members, key=simplicity)
            explanation = self._explain(first, features[id(first)])
            explanation.dtypes.add(first.failure.batch.program.dtype)
            explanation.presumed.add(first.failure.batch.program.dtype)
            explanation.seen += members
            for seen in members:
                seen.finding = explanation.id
        for explanation in list(self.explanations):
            self._fold(explanation)
            self._discount_luck(explanation)

    def _discount_luck(self, steady: Explanation) -> None:
        """Where the kernel uses stray memory any case may fail, so that is no sign of another fault."""
        if steady.diagnosis is None or set(steady.needs) & LOOSE:
            return
        own = steady.diagnosis.failure.batch.program.dtype
        for other in self.explanations:
            if (other.ops, other.route, other.needs) == (steady.ops, steady.route, (UNSTABLE,)):
                steady.dtypes -= other.presumed - {own}

    def _fold(self, narrow: Explanation) -> None:
        """A fault that plain values show now and then is shown more often by some other finite values."""
        if narrow.settled or narrow.value_feature in (None, "nan", "infinity") or narrow.diagnosis is None:
            return
        dtype = narrow.diagnosis.failure.batch.program.dtype
        for broad in self.explanations:
            same = (broad.ops, broad.route, broad.signature) == (narrow.ops, narrow.route, narrow.signature)
            if same and not broad.needs and broad.verdict is narrow.verdict and dtype in broad.presumed:
                self.explanations.remove(narrow)
                broad.dtypes |= narrow.dtypes
                broad.seen += narrow.seen
                for seen in narrow.seen:
                    seen.finding = broad.id
                return

    def _shortened(self, failures: Sequence[Seen]) -> list[Seen]:
        """Shrink each graph once for each way in which it fails. Returns the failures left to explain."""
        left: list[Seen] = []
        graphs: dict[object, list[Seen]] = {}
        for seen in failures:
            failure, program = seen.failure, seen.failure.batch.program
            key = (program.id, failure.route, failure.signature, failure.verdict)
            (graphs.setdefault(key, []) if len(program.nodes) > 1 else left).append(seen)
        suspects = {e.ops[0] for e in self.explanations if len(e.ops) == 1}
        for members in graphs.values():
            failure, late = members[0].failure, time.time() > self.deadline
            # An error's message tells which fault it is. Other failures take an experiment, if there is time.
            if (late or failure.verdict is Verdict.ERROR) and (known := self._contained(failure, late=late)):
                known.seen += members
                for seen in members:
                    seen.finding = known.id
                continue
            chain = failure if late else shortest_chain(self.prober, failure, suspects)
            if len(chain.batch.program.nodes) == 1:
                suspects.add(chain.batch.program.op)
            for seen in members:
                seen.failure = chain
            left += members
        return left

    def _contained(self, failure: Failure, *, late: bool = False) -> Explanation | None:
        """A known fault of the same signature, all of whose ops are in the graph."""
        program = failure.batch.program
        steps, features = set(zip(program.ops, failure.route)), structural_features(program)
        for known in self.explanations:
            inside = known.signature == failure.signature and steps.issuperset(zip(known.ops, known.route))
            fits = len(known.ops) > 1 or set(known.needs) <= features
            if inside and (late or (fits and program.dtype in known.presumed)):
                return known
        return None

    def _explain(self, seen: Seen, features: frozenset[str]) -> Explanation:
        failure = seen.failure
        ops, dtype = failure.batch.program.ops, failure.batch.program.dtype
        if len(ops) > 2 and failure.verdict is Verdict.ERROR and (known := self._contained(failure)):
            return known
        if known := self._explain_by_stray_memory(failure, features):
            return known
        related = [
            e
            for e in self.explanations
            if (e.ops, e.route, e.signature[0]) == (ops, failure.route, failure.kind)
        ]
        if failure.verdict is Verdict.IMPRECISE:
            known = self._explain_imprecision(related, features, dtype)
            if known is not None:
                return known
        else:
            related = [e for e in related if e.verdict is not Verdict.IMPRECISE]
            known, failure = self._explain_by_experiment(related, failure, features)
            if known is not None:
                return known
        key = (ops, failure.route, failure.kind, failure.verdict is Verdict.IMPRECISE)
        self._diagnoses[key] = self._diagnoses.get(key, 0) + 1
        late = time.time() > self.deadline
        earlier = seen.earlier and seen.earlier[0].case(seen.earlier[1])
        most = 2 if failure.verdict is Verdict.HANG else _MOST_DIAGNOSES
        if related and (late or self._diagnoses[key] > most):
            return max(related, key=lambda e: (set(e.needs) <= features, dtype in e.presumed, -len(e.needs)))
        diagnosis = Diagnosis(failure, (UNDIAGNOSED,)) if late else diagnose(self.prober, failure, earlier)
        return self._add(identify(self.prober.runner.lane, diagnosis), diagnosis)

    def _explain_by_stray_memory(self, failure: Failure, features: frozenset[str]) -> Explanation | None:
        """A kernel that uses stray memory can fail in any way, and no experiment on it is sound."""
        program = failure.batch.program
        for known in self.explanations:
            if (known.ops, known.route) == (program.ops, failure.route) and UNSTABLE in known.needs:
                where = "empty" in features if "empty" in known.needs else program.dtype in known.presumed
                if where and known.settled:
                    return known
        return None

    def _explain_imprecision(
        self, related: list[Explanation], features: frozenset[str], dtype: str
    ) -> Explanation | None:
        """A wrong kernel is merely imprecise on small values, and an imprecise one wrong on large ones."""
        for known in related:
            if known.verdict is Verdict.IMPRECISE or set(known.needs[:1]) & LOOSE:
                continue
            if dtype in known.presumed and set(known.needs[:1]) <= features | {"magnitude"}:
                return known
        return next((known for known in related if known.verdict is Verdict.IMPRECISE), None)

    def _explain_by_experiment(
        self, related: list[Explanation], failure: Failure, features: frozenset[str]
    ) -> tuple[Explanation | None, Failure]:
        """The fault without which the failure goes; else the failure, rid of the known faults' features."""
        dtype = failure.batch.program.dtype
        alike = [e for e in related if e.signature == failure.signature or set(e.needs) & LOOSE]
        for known in alike:
            if known.needs[:1] == ("empty",) and "empty" in features:
                return known, failure
        for known in alike:
            fits = known.value_feature is None and dtype in known.presumed and set(known.needs) <= features
            if fits and self._needs_no_value(failure, features):
                return known, failure
        gone: set[str] = set()
        for feature in VALUE_FEATURES:
            known = next((e for e in alike if e.value_feature == feature), None)
            if known is not None and feature in features:
                gone.add(feature)
                remaining = self._again_without(failure, gone)
                if remaining is None:
                    return known, failure
                failure = remaining
        for known in alike:
            if set(known.needs[:1]) & LOOSE and dtype in known.presumed:
                unstable = UNSTABLE in known.needs
                if unstable or not first_like(self.prober.afresh(failure.case, failure.route), failure):
                    return known, failure
                break
        return None, failure

    def _needs_no_value(self, failure: Failure, features: frozenset[str]) -> bool:
        """Whether the failure's program also fails on plain values."""
        key = (failure.batch.program.id, failure.route, failure.signature)
        if not features & set(VALUE_FEATURES):
            self._fails_on_plain[key] = True
        elif key not in self._fails_on_plain:
            self._fails_on_plain[key] = (
                self._again_without(failure, set(VALUE_FEATURES), loosely=True) is not None
            )
        return self._fails_on_plain[key]

    def _again_without(
        self, failure: Failure, features: set[str], *, loosely: bool = False
    ) -> Failure | None:
        if time.time() > self.deadline:
            return None
        variants = without(failure.case, features, KINDS, self._rng)
        failures = self.prober.attempt(Sketch.of(failure).with_values(variants))
        return first_like(failures, failure, loosely=loosely)

    def _add(self, identifier: str, diagnosis: Diagnosis) -> Explanation:
        failure, program = diagnosis.failure, diagnosis.failure.batch.program
        dtypes = {program.dtype}
        if not set(diagnosis.needs) & LOOSE and time.time() < self.deadline:
            covered = set().union(*(e.dtypes for e in self.explanations if e.id == identifier))
            dtypes = affected_dtypes(self.prober, failure, [d for d in self.dtypes if d not in covered])
        explanation = Explanation(
            identifier,
            program.ops,
            failure.route,
            failure.signature,
            failure.verdict,
            diagnosis.needs,
            set(dtypes),
            diagnosis,
            dtypes,
        )
        self.explanations.append(explanation)
        return explanation
