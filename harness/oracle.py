"""Judges a back end's answers against the allowed sets."""

import itertools
import math
from collections.abc import Iterator, Sequence
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .allowed import Allowed, distance
from .answer import Answer, Status
from .dtypes import FLOATS, Array, numpy_dtype, ulp
from .membership import grossness, max_ulp, outside
from .program import DYNAMIC, Batch, Buffer, Shape, TensorType
from .readings import (
    flushed_answer,
    flushings,
    imprecisely,
    outputs_if_valid,
    special_in,
    taint,
    undefined_inside,
)
from .reference import evaluate_batch
from .registry import op_named
from .verdict import Verdict


class Symptom(StrEnum):
    """How an answer that came back is at fault."""

    VALUE = "value"
    SHAPE = "output-shape"
    DTYPE = "output-dtype"
    OVERWRITE = "input-overwritten"
    ACCEPTS = "accepts-bad-input"


class Judgement(NamedTuple):
    verdict: Verdict
    max_ulp: float = math.nan
    """The largest distance of a checked element from the reference; in whole units for integers."""
    symptom: Symptom | None = None
    detail: str = ""
    misses: Sequence[Array] = ()
    """For a fault in the values, a mask of the elements outside their sets, per output."""
    grades: Sequence[Array] = ()
    """How far each of those is out, where 1 divides `imprecise` from `wrong`; zero for the others."""


class Output:
    """One output's allowed sets for all cases of a batch, flat and end to end."""

    def __init__(self, allowed: Allowed, shapes: list[Shape]) -> None:
        self.allowed = allowed
        self.shapes = shapes
        self.sizes = [math.prod(shape) for shape in shapes]
        self.starts = [0, *itertools.accumulate(self.sizes)]
        self.free = None if allowed.radius is None else allowed.radius == np.inf
        if self.free is not None and not self.free.any():
            self.free = None

    def span(self, index: int) -> slice:
        return slice(self.starts[index], self.starts[index + 1])

    def of_case(self, index: int) -> Allowed:
        return self.allowed[self.span(index)].reshape(self.shapes[index])

    def per_case(self, combine: np.ufunc, flat: Array) -> Array:
        """Reduce a flat array within each case. A case without elements gives zero."""
        if min(self.sizes) == max(self.sizes):
            return combine.reduce(flat.reshape(len(self.sizes), self.sizes[0]), axis=1, initial=0)
        return np.array([combine.reduce(flat[self.span(i)], initial=0) for i in range(len(self.sizes))])

    @cached_property
    def rounded(self) -> Array:
        """The reference in the output's dtype."""
        with np.errstate(all="ignore"):
            return self.allowed.narrowed()

    @cached_property
    def unit(self) -> Array | float:
        return ulp(self.allowed.value, self.allowed.dtype) if self.allowed.dtype in FLOATS else 1.0

    def joined(self, buffers: Sequence[Buffer | None]) -> bytes:
        """The cases' answers end to end, with the reference standing in for missing ones."""
        if not any(buffers):
            return self.rounded.tobytes()
        return b"".join(
            [b.data if b else self.rounded[self.span(i)].tobytes() for i, b in enumerate(buffers)]
        )


class Expectation:
    """What is allowed for every case of a batch. It is computed once and judges every back end."""

    def __init__(self, batch: Batch) -> None:
        self.batch = batch
        program = batch.program
        with np.errstate(all="ignore"):
            self.outputs = [Output(allowed, shapes) for allowed, shapes in evaluate_batch(batch)]
        op = op_named(program.nodes[0].op)
        alone = len(program.nodes) == 1
        self._check = op.check if alone and program.outputs == program.nodes[0].out else None
        self.rejected = [False] * batch.size
        if alone and op.rejects is not None:
            attrs = program.nodes[0].attrs
            self.rejected = [op.rejects(*self._operands(i), **attrs) for i in range(batch.size)]
        self.elements = [sum(sizes) for sizes in zip(*(output.sizes for output in self.outputs))]
        self._open = sum(
            (output.per_case(np.add, output.free) for output in self.outputs if output.free is not None),
            np.zeros(batch.size, int),
        ).tolist()
        self.checked = self.elements if self._check else [n - k for n, k in zip(self.elements, self._open)]
        self._readings: dict[int, list[list[Allowed]]] = {}
        self._taints: dict[int, list[Array] | None] = {}

    def allowed(self, index: int) -> list[Allowed]:
        return [output.of_case(index) for output in self.outputs]

    def reference_answer(self, index: int) -> Answer:
        with np.errstate(all="ignore"):
            return Answer(Status.RETURNED, tuple(Buffer.of(part.narrowed()) for part in self.allowed(index)))

    def needs_check(self, index: int) -> bool:
        """Whether the case has several right answers, which the op's own check tells from wrong ones."""
        return self._check is not None and self._open[index] > 0

    def judge(self, answers: Sequence[Answer]) -> list[Judgement]:
        """A judgement for each case of the batch."""
        early = [self._without_values(index, answer) for index, answer in enumerate(answers)]
        if None not in early:
            return [judgement for judgement in early if judgement]
        worst = np.zeros(len(answers))
        suspect = np.zeros(len(answers), bool)
        with np.errstate(all="ignore"):
            for place, output in enumerate(self.outputs):
                data = output.joined([None if done else a.outputs[place] for done, a in zip(early, answers)])
                got = np.frombuffer(data, numpy_dtype(output.allowed.dtype))
                errors, outside = screen(output, got)
                worst = np.maximum(worst, output.per_case(np.maximum, errors))
                if outside.any():
                    suspect |= output.per_case(np.logical_or, outside)
            return [
                done or self._by_values(index, answers[index], ulps, closer)
                for index, (done, ulps, closer) in enumerate(zip(early, worst.tolist(), suspect.tolist()))
            ]

    def _without_values(self, index: int, answer: Answer) -> Judgement | None:
        """The judgement, if it takes no look at the output's values."""
        status = answer.status
        if status is Status.RETURNED and not self.rejected[index]:
            return self._by_type(index, answer.outputs)
        if status is Status.UNSUPPORTED:
            return Judgement(Verdict.UNSUPPORTED, detail=answer.message)
        if status in (Status.BUG, Status.SKIPPED):
            return Judgement(Verdict.UNCHECKED, detail=answer.message)
        if status is Status.OVERWROTE:
            return Judgement(Verdict.WRONG, symptom=Symptom.OVERWRITE, detail=answer.message)
        if status is Status.RETURNED:
            return Judgement(Verdict.SPECIAL, symptom=Symptom.ACCEPTS, detail="it returned, but must raise")
        if status is Status.RAISED and self.rejected[index]:
            return Judgement(Verdict.PASS)
        if status is not Status.HUNG and self._may_trap(index):
            return Judgement(Verdict.UNCHECKED, detail=answer.message)
        verdict = {Status.RAISED: Verdict.ERROR, Status.CRASHED: Verdict.CRASH, Status.HUNG: Verdict.HANG}
        return Judgement(verdict[status], detail=answer.message)

    def _may_trap(self, index: int) -> bool:
        """Undefined integer arithmetic, such as division by zero, may raise or kill the process."""
        if len(self.batch.program.nodes) > 1:
            with np.errstate(all="ignore"):
                return undefined_inside(self.batch.case(index))
        return not self._check and any(
            output.free is not None
            and output.allowed.dtype not in FLOATS
            and output.free[output.span(index)].any()
            for output in self.outputs
        )

    def _by_type(self, index: int, buffers: Sequence[Buffer]) -> Judgement | None:
        if len(buffers) != len(self.outputs):
            detail = f"{len(buffers)} outputs instead of {len(self.outputs)}"
            return Judgement(Verdict.WRONG, symptom=Symptom.SHAPE, detail=detail)
        for name, output, buffer in zip(self.batch.program.outputs, self.outputs, buffers):
            dtype, shape = output.allowed.dtype, output.shapes[index]
            if buffer.dtype == dtype and buffer.shape == shape:
                continue
            detail = f"{name} is {TensorType(*buffer[:2])} instead of {TensorType(dtype, shape)}"
            if buffer.dtype != dtype:
                return Judgement(Verdict.WRONG, symptom=Symptom.DTYPE, detail=detail)
            if DYNAMIC in self.batch.program.types[name].shape:
                return self._by_data_dependent_shape(index, buffers, detail)
            return Judgement(Verdict.WRONG, symptom=Symptom.SHAPE, detail=detail)
        return None

    def _by_data_dependent_shape(self, index: int, buffers: Sequence[Buffer], detail: str) -> Judgement:
        """Such a shape is part of the value: flushing may change it, and NaN may be to blame."""
        if self.elements[index] and not self.checked[index]:
            return Judgement(Verdict.UNCHECKED)
        with np.errstate(all="ignore"):
            for reading in self.other_readings(index):
                if all(
                    part.shape == buffer.shape and not outside(part, buffer.array()).any()
                    for part, buffer in zip(reading, buffers)
                ):
                    return Judgement(Verdict.PASS, 0.0)
        special = any(special_in(value).any() for value in self.batch.case(index).values.values())
        return Judgement(Verdict.SPECIAL if special else Verdict.WRONG, symptom=Symptom.VALUE, detail=detail)

    def _by_values(self, index: int, answer: Answer, ulps: float, suspect: bool) -> Judgement:
        if not suspect and not self.needs_check(index):
            return Judgement(
                Verdict.PASS if self.checked[index] or not self.elements[index] else Verdict.UNCHECKED, ulps
            )
        got = [buffer.array() for buffer in answer.outputs]
        allowed = self.allowed(index)
        misses = self._misses(allowed, got, self._operands(index) if self._check else [])
        judged_by = [np.asarray(part.error < np.inf) for part in allowed]
        if any(miss.any() for miss in misses):
            for reading, operands in zip(self.other_readings(index), self._other_operands(index)):
                if all(part.shape == array.shape for part, array in zip(reading, got)):
                    either = (
                        self._misses(reading, read, operands)
                        for read in (got, list(map(flushed_answer, got)))
                    )
                    still = [a & b & c for a, b, c in zip(misses, *either)]
                    judged_by = [
                        kept & (before == after) for kept, before, after in zip(judged_by, misses, still)
                    ]
                    misses = still
        ulps = max(max_ulp(part, array, kept) for part, array, kept in zip(allowed, got, judged_by))
        if not any(miss.any() for miss in misses):
            return Judgement(Verdict.PASS, ulps)
        grades = [
            np.where(miss, grossness(part, array), 0) for miss, part, array in zip(misses, allowed, got)
        ]
        if len(self.batch.program.nodes) > 1 and any((grade > 1).any() for grade in grades):
            loose = zip(grades, imprecisely(self.batch.case(index)), got)
            grades = [
                np.where(outside(part, array), grade, np.fmin(grade, 1)) for grade, part, array in loose
            ]
        gross = [grade > 1 for grade in grades]
        verdict = Verdict.IMPRECISE
        if any(miss.any() for miss in gross):
            taints = self._tainted(index)
            excused = taints is not None and not any(
                # A NaN that has spread to where it does not belong is excused too.
                (miss & ~mask & np.isfinite(array)).any()
                for miss, mask, array in zip(gross, taints, got)
            )
            verdict = Verdict.SPECIAL if excused else Verdict.WRONG
        return Judgement(verdict, ulps, Symptom.VALUE, misses=misses, grades=grades)

    def _misses(self, allowed: list[Allowed], got: list[Array], operands: list[Array]) -> list[Array]:
        misses = [outside(part, array) for part, array in zip(allowed, got)]
        if self._check is None or not any(np.any(part.error == np.inf) for part in allowed):
            return misses
        right = self._check(got, *operands, **self.batch.program.nodes[0].attrs)
        return [miss | ((part.error == np.inf) & ~ok) for miss, part, ok in zip(misses, allowed, right)]

    def _operands(self, index: int) -> list[Array]:
        values = self.batch.case(index).values
        return [values[name] for name in self.batch.program.nodes[0].args]

    def _other_operands(self, index: int) -> Iterator[list[Array]]:
        if self._check is None:
            return itertools.repeat([])
        case = self.batch.case(index)
        return ([given[name].narrowed() for name in case.program.nodes[0].args] for given in flushings(case))

    def other_readings(self, index: int) -> list[list[Allowed]]:
        """What is allowed if the kernel reads subnormal inputs, or -0, as zero."""
        if index not in self._readings:
            readings = (
                outputs_if_valid(self.batch.program, given) for given in flushings(self.batch.case(index))
            )
            self._readings[index] = [reading or self.allowed(index) for reading in readings]
        return self._readings[index]

    def _tainted(self, index: int) -> list[Array] | None:
        if index not in self._taints:
            self._taints[index] = taint(self.batch.case(index), self.allowed(index))
        return self._taints[index]


def screen(output: Output, got: Array) -> tuple[Array, Array]:
    """Each element's error in ULPs, and a mask that covers every element outside its set."""
    allowed = output.allowed
    if allowed.radius is None and got.tobytes() == output.rounded.tobytes():
        return np.zeros(got.size), np.zeros(got.size, bool)
    gap = distance(got.astype(allowed.value.dtype), allowed.value)
    beyond = gap > allowed.error
    errors = gap / output.unit
    if beyond.any():
        places = np.flatnonzero(beyond)
        beyond[places] = missed = outside(allowed[places], got[places])
        errors[places[~missed]] = 0
    if output.free is not None:
        errors[output.free] = 0
    return errors.astype(np.float64), beyond
