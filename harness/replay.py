"""Runs one case on several lanes."""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import NamedTuple

from .answer import Answer, Status
from .errors import CannotRun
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
) -> tuple[list[Trial], dict[Lane, str]]:
    """The case on each lane, through each of its lowerings, or through the named one where a lane has it.

    Also returns the lanes that did not start, each with the reason.
    """
    trials: list[Trial] = []
    stalled: dict[Lane, str] = {}
    with ExitStack() as stack:
        # All are made first, so that the frameworks are imported side by side.
        for runner in [stack.enter_context(Runner(lane)) for lane in lanes]:
            try:
                answers = _answers(runner, case, lowering)
            except CannotRun as error:
                stalled[runner.lane] = str(error)
            else:
                trials += [Trial(runner.lane, name, a, expectation.judge([a])[0]) for name, a in answers]
    return trials, stalled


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
