"""Runs experiments on a failure: does this other case still fail, and in the same way?"""

import contextlib
import re
import traceback
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from pydantic import ValidationError

from ..answer import Answer, Status
from ..casefile import attribute_adapter
from ..dtypes import Array
from ..errors import InvalidProgram
from ..generate import distinct, domains_of
from ..oracle import Expectation, Judgement
from ..program import Batch, Case, Node, Program
from ..registry import op_named
from ..runner.client import Runner
from ..runner.wire import Job
from ..typecheck import build_case
from ..verdict import FAILURES, RANK, Verdict

Route = tuple[str, ...]

_NEARLY_WRONG = 1 / 16

_PARTICULARS = re.compile(
    r"0x\w+|\[[^\[\]]*\]|\([^()]*\)|\{[^{}]*\}|u?int\d*|b?float\d*|double|half|bool|[^a-z]"
)


def signature_of(kind: str, message: str) -> tuple[str, str]:
    """The kind of failure, and for an error its message without the particulars of the case."""
    return kind, _PARTICULARS.sub("", message[:400].lower().partition("\n")[0])[
        :70
    ] if kind == Verdict.ERROR else ""


@dataclass(frozen=True, eq=False)
class Failure:
    batch: Batch
    index: int
    route: Route
    judgement: Judgement
    answer: Answer

    @cached_property
    def case(self) -> Case:
        return self.batch.case(self.index)

    @property
    def verdict(self) -> Verdict:
        return self.judgement.verdict

    @property
    def kind(self) -> str:
        """How it fails: a symptom of the answer, or `error`, `crash` or `hang`."""
        return str(self.judgement.symptom or self.verdict)

    @cached_property
    def signature(self) -> tuple[str, str]:
        return signature_of(self.kind, self.judgement.detail)

    @cached_property
    def grade(self) -> float:
        """How far its worst element is out, where 1 divides `imprecise` from `wrong`."""
        return max((float(grade.max(initial=0)) for grade in self.judgement.grades), default=np.inf)

    def resembles(self, other: "Failure") -> bool:
        """Like `stands_for`, but an error just short of `wrong` will do: luck decides which side it is on."""
        near = self.verdict is Verdict.IMPRECISE and self.grade > _NEARLY_WRONG
        return self.stands_for(other) or (near and self.signature == other.signature)

    def stands_for(self, other: "Failure") -> bool:
        """Whether it fails as the other does, so that an experiment has not slipped to another fault."""
        if self.signature != other.signature:
            return False
        if other.verdict is Verdict.IMPRECISE:
            return self.verdict is Verdict.IMPRECISE
        return RANK[self.verdict] <= RANK[other.verdict]


@dataclass(frozen=True)
class Sketch:
    """Cases of one program that may or may not be valid. Constants take their first row."""

    stacks: Mapping[str, Array]
    nodes: Sequence[Node]
    outputs: Sequence[str] | None
    constants: frozenset[str]
    route: Route

    @classmethod
    def of(cls, failure: Failure) -> "Sketch":
        program = failure.batch.program
        stacks = {name: value[None] for name, value in failure.case.values.items()}
        outputs = None if program.outputs == program.nodes[-1].out else program.outputs
        return cls(stacks, program.nodes, outputs, frozenset(program.constants), failure.route)

    def with_values(self, stacks: Mapping[str, Array]) -> "Sketch":
        return replace(self, stacks={**self.stacks, **stacks})

    def batch(self) -> Batch:
        first = {name: stack[0, ...] for name, stack in self.stacks.items()}
        nodes = list(self.nodes)
        for node in nodes:
            for name, value in node.attrs.items():
                try:
                    attribute_adapter(node.op, name).validate_python(value, strict=True)
                except ValidationError as error:
                    raise InvalidProgram(str(error)) from None
        if self.outputs is None:
            nodes[-1] = nodes[-1]._replace(out=())  # their number may have changed
        program = build_case(first, nodes, self.outputs, self.constants).program
        size = max((len(self.stacks[name]) for name in program.inputs), default=1)
        stacks = [self.stacks[name][np.arange(size) % len(self.stacks[name])] for name in program.inputs]
        return distinct(Batch(program, tuple(stacks), size))


class Prober:
    def __init__(self, runner: Runner) -> None:
        self.runner = runner
        self.bugs: list[str] = []
        """Tracebacks of exceptions in our own code."""

    def failures(
        self, batch: Batch, route: Route, expectation: Expectation | None = None
    ) -> list[Failure] | None:
        """The batch's failures; None if no case of it could be checked."""
        expectation = expectation or Expectation(batch)
        return self._judged(batch, route, self.runner.run(batch, route, brief=True).answers, expectation)

    def _judged(
        self, batch: Batch, route: Route, answers: list[Answer], expectation: Expectation
    ) -> list[Failure] | None:
        self.bugs += {answer.message for answer in answers if answer.status is Status.BUG}
        judgements = expectation.judge(answers)
        if all(RANK[judgement.verdict] > RANK[Verdict.PASS] for judgement in judgements):
            return None
        return [
            Failure(batch, index, route, judgement, answer)
            for index, (judgement, answer) in enumerate(zip(judgements, answers))
            if judgement.verdict in FAILURES
        ]

    def attempt(
        self, sketch: Sketch, wanted: Callable[[Program], bool] = lambda _: True
    ) -> list[Failure] | None:
        """The sketch's failures; None if it is not valid, not wanted, or not run by this route."""
        try:
            batch = sketch.batch()
            if not (self.runner.lane.backend.serves(batch.program, sketch.route) and wanted(batch.program)):
                return None
            try:
                expectation = Expectation(batch)
            except InvalidProgram:
                batch = _refitted(sketch, batch).batch()
                expectation = Expectation(batch)
        except InvalidProgram:
            return None
        except Exception:
            self.bugs.append(f"{traceback.format_exc()}while shrinking to {list(sketch.nodes)}")
            return None
        return self.failures(batch, sketch.route, expectation)

    def prepare(self, sketches: Iterable[Sketch]) -> None:
        """Say that all of these are about to be attempted."""
        backend, jobs = self.runner.lane.backend, []
        for sketch in sketches if backend.together > 1 else ():
            with contextlib.suppress(InvalidProgram):
                jobs.append(Job(sketch.batch().program, sketch.route))
        self.runner.prepare([job for job in jobs if backend.serves(*job)])

    def again(self, sketch: Sketch, like: Failure) -> Failure | None:
        """The first of the sketch's cases that fails as `like` does."""
        return first_like(self.attempt(sketch), like)

    def afresh(self, case: Case, route: Route) -> list[Failure] | None:
        return self._judged(case.batch, route, [self.runner.run_afresh(case, route)], Expectation(case.batch))


def first_like(failures: Sequence[Failure] | None, like: Failure, *, loosely: bool = False) -> Failure | None:
    tests = (Failure.stands_for, Failure.resembles)[: 1 + loosely]
    return next((failure for test in tests for failure in failures or () if test(failure, like)), None)


def _refitted(sketch: Sketch, batch: Batch) -> Sketch:
    """With values brought back into their operands' domains, as indices must be when an axis has shrunk."""
    rng, stacks = np.random.default_rng(0), dict(sketch.stacks)
    size = max(map(len, stacks.values()), default=1)
    for node in batch.program.nodes:
        operands = [batch.program.types[name] for name in node.args]
        for name, domain in zip(node.args, domains_of(op_named(node.op), operands, dict(node.attrs))):
            if name in stacks and domain is not None and domain.strict:
                rows = np.resize(stacks[name], (size if size > 1 else 8, *stacks[name].shape[1:]))
                with np.errstate(all="ignore"):
                    stacks[name] = np.array(domain.fit(rows, rng), rows.dtype)
    return sketch.with_values(stacks)
