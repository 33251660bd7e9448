"""Turns a lane's explanations into findings, each with its case, script and summary."""

from collections.abc import Callable, Sequence

import numpy as np

from ..answer import Answer, Status
from ..casefile import case_data, case_from
from ..findings import FLAKY, Fault, Finding, in_order
from ..oracle import Expectation, Judgement, Symptom
from ..program import Case
from ..runner.client import Runner
from ..source import plain
from ..verdict import RANK, Verdict
from .diagnose import ANY_INPUT
from .explanations import Explanation, kind_of
from .probe import Failure
from .script import renamed, write_script

_SHOWN = 64
"""Elements of an output that a finding quotes."""


def write_up(
    runner: Runner, explanations: Sequence[Explanation], on_plain_route: Callable[[Case], dict[str, Verdict]]
) -> list[Finding]:
    """A finding for each fault that this task met. One that an earlier task showed has only a count."""
    findings = []
    for identifier in dict.fromkeys(explanation.id for explanation in explanations):
        same = [e for e in explanations if e.id == identifier and (e.seen or e.diagnosis)]
        if not same:
            continue
        best = min(
            same,
            key=lambda e: (
                not e.diagnosis,
                FLAKY in e.needs,
                RANK[e.verdict],
                e.diagnosis.case.elements if e.diagnosis else 0,
            ),
        )
        seen = [member for explanation in same for member in explanation.seen]
        symptom = [best.signature[0]] if best.signature[0] in set(Symptom) - {Symptom.VALUE} else []
        finding = Finding(
            id=identifier,
            backend=runner.lane.name,
            device=runner.lane.device,
            ops=list(best.ops),
            lowering="+".join(best.route),
            dtypes=in_order(dtype for explanation in same for dtype in explanation.dtypes),
            verdict=best.verdict,
            cause=[*symptom, *best.needs] or [ANY_INPUT],
            case={},
            count=len(seen),
            nodes=sorted({name for member in seen for name in member.nodes}),
        )
        if best.diagnosis is not None:
            finding = _with_evidence(finding, runner, renamed(best.diagnosis.case), best.diagnosis.failure)
            finding = finding.model_copy(update={"plain_route": on_plain_route(best.diagnosis.failure.case)})
        findings.append(finding)
    return findings


def with_recorded_evidence(finding: Finding, runner: Runner, fault: Fault) -> Finding:
    """For a baseline's flaky fault that passed its replay and then showed on other cases."""
    case = case_from(fault.case)
    symptom = next((symptom for symptom in Symptom if symptom == kind_of(fault)), None)
    detail = "It fails now and then. This case comes from the baseline, and passed this time."
    judgement = Judgement(fault.verdict, symptom=symptom, detail=detail)
    failure = Failure(case.batch, 0, tuple(fault.lowering.split("+")), judgement, Answer(Status.SKIPPED))
    return _with_evidence(finding, runner, renamed(case), failure)


def _with_evidence(finding: Finding, runner: Runner, case: Case, failure: Failure) -> Finding:
    expectation = Expectation(case.batch)
    expected = [buffer.array() for buffer in expectation.reference_answer(0).outputs]
    actual = [buffer.array() for buffer in failure.answer.outputs]
    summary = describe(failure, expected)
    if failure.judgement.symptom in (Symptom.SHAPE, Symptom.DTYPE):  # it begins with the output's former name
        names = dict(zip(failure.batch.program.outputs, case.program.outputs))
        name, space, rest = summary.partition(" ")
        summary = names.get(name, name) + space + rest
    heading = [
        f"{finding.op} on {finding.label} {runner.hello.version}".rstrip()
        + f", {case.program.dtype}: {finding.verdict}.",
        summary,
    ]
    evidence = {
        "case": case_data(case),
        "summary": summary,
        "expected": [_text(array) for array in expected],
        "actual": [_text(array) for array in actual] or [failure.judgement.detail],
        "elements": case.elements,
        "script": write_script(runner, case, failure, heading, flaky=finding.flaky),
    }
    return finding.model_copy(update=evidence)


def describe(failure: Failure, expected: Sequence[np.ndarray]) -> str:
    judgement = failure.judgement
    for grade, wanted, buffer in zip(judgement.grades, expected, failure.answer.outputs):
        if grade.any() and grade.max() == failure.grade:
            place = tuple(map(int, np.unravel_index(grade.argmax(), grade.shape)))
            got, right = (plain(np.asarray(array[place])) for array in (buffer.array(), wanted))
            if got == right:
                return f"It gives {_text(buffer.array()):.120}, which is none of the right answers."
            where = f" at {list(place)}" if grade.size > 1 else ""
            off = f", up to {judgement.max_ulp:.3g} ULP off" if failure.verdict is Verdict.IMPRECISE else ""
            return f"It gives {got} instead of {right}{where}{off}."
    return " ".join(judgement.detail.split())[:200]


def _text(array: np.ndarray) -> str:
    shown = plain(array) if array.size <= _SHOWN else f"{plain(array.reshape(-1)[:_SHOWN])} ..."
    return f"{array.dtype.name}{list(array.shape)} {shown}"
