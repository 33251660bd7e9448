"""Runs one case on several lanes."""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import NamedTuple

from .answer import Answer, Status
from .lanes import Lane
from .lowering import DEFAULT
from .oracle import Expectation, Judgement
from .program import Case
from .runner.client import Runner


class Trial(NamedTuple):
    lane: Lane
    lowering: str
    answer: Answer
    judgement: Judgement


def try_case(
    case: Case, expectation: Expectation, lanes: Sequence[Lane], lowering: str | None = None
) -> list[Trial]:
    """The case on each lane, through each of its lowerings, or through the named one where a lane has it."""
    with ExitStack() as stack:
        # All are made first, so that the frameworks are imported side by side.
        runners = [stack.enter_context(Runner(lane)) for lane in lanes]
        answers = [(runner.lane, *found) for runner in runners for found in _answers(runner, case, lowering)]
    return [Trial(lane, name, answer, expectation.judge([answer])[0]) for lane, name, answer in answers]


def reference_trial(lane: Lane, expectation: Expectation) -> Trial:
    """For a lane that stands for the reference."""
    answer = expectation.reference_answer(0)
    return Trial(lane, DEFAULT, answer, expectation.judge([answer])[0])


def _answers(runner: Runner, case: Case, lowering: str | None) -> list[tuple[str, Answer]]:
    backend = runner.lane.backend
    routes = backend.routes(case.program)
    if isinstance(routes, str):
        return [("", Answer(Status.UNSUPPORTED, message=routes))]
    if lowering is not None and backend.serves(case.program, lowering.split("+")):
        routes = [tuple(lowering.split("+"))]
    return [("+".join(route), runner.run_afresh(case, route)) for route in routes]
