"""`opconform repro`."""

import json
import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from rich.text import Text

from ..allowed import Allowed
from ..answer import Status
from ..casefile import case_from, jsonable, read_case
from ..dtypes import FLOATS, Array
from ..errors import BadInput, CannotRun, InvalidProgram
from ..findings import Finding
from ..lanes import lanes_named
from ..lowering import DEFAULT
from ..membership import representable_range
from ..oracle import Expectation
from ..program import Case
from ..registry import op_named, suggestion
from ..replay import Trial, reference_trial, try_case
from ..request import place
from ..source import literal, plain
from ..store import RunDirectory
from ..verdict import FAILURES, Verdict
from .terminal import console, printable, say, table, verdict_text

_ROWS = 16
"""Elements shown per output."""


def repro_command(
    name: str, backends: Sequence[str], devices: Sequence[str], run: Path | None, *, as_json: bool
) -> int:
    lowering = None
    if name.endswith(".json") or Path(name).is_file():
        case = read_case(Path(name))
    else:
        directory = RunDirectory.open(run) if run else RunDirectory.newest()
        finding = _finding(directory, name)
        case, lowering = case_from(finding.case), finding.lowering
        if not backends:
            backends = [lane.spec for lane in directory.info().lanes if lane.label == finding.label]
            devices = devices or [finding.device]
    try:
        expectation = Expectation(case.batch)
    except InvalidProgram as error:
        raise BadInput(f"{name}: {case.program.op} is not defined on these values: {error}") from None
    named = lanes_named(backends)
    lanes, unavailable, unmet = place(
        [lane for lane in named if lane.backend.engine], devices, by_name=bool(backends)
    )
    trials, stalled = try_case(case, expectation, lanes, lowering)
    unavailable |= stalled
    if backends or devices:
        unmet += [f"{lane.label}: {reason}" for lane, reason in stalled.items()]
    if as_json:
        asked = [reference_trial(lane, expectation) for lane in named if backends and not lane.backend.engine]
        print(json.dumps([_record(trial) for trial in [*asked, *trials]], indent=2, default=str))
    else:
        _print(case, expectation, trials)
        for lane, reason in unavailable.items():
            say(f"{lane.label} is unavailable: {reason}", "yellow")
    problems = unmet + [
        f"this is a bug in opconform.\n{t.answer.message}" for t in trials if t.answer.status is Status.BUG
    ]
    if lanes or unavailable:
        problems += ["nothing was tested"] * all(
            trial.judgement.verdict is Verdict.UNSUPPORTED for trial in trials
        )
    if problems:
        raise CannotRun("\n  ".join(problems))
    return int(any(trial.judgement.verdict in FAILURES for trial in trials))


def _finding(directory: RunDirectory, identifier: str) -> Finding:
    findings = {finding.id: finding for finding in directory.findings()}
    if identifier not in findings:
        raise BadInput(
            f"{identifier!r} is neither a case file nor a finding of {directory.path}."
            + suggestion(identifier, findings)
        )
    return findings[identifier]


def _record(trial: Trial) -> dict[str, object]:
    judgement = trial.judgement
    return {
        "backend": trial.lane.name,
        "verdict": judgement.verdict,
        "device": trial.lane.device,
        "lowering": trial.lowering,
        "max_ulp": None if math.isnan(judgement.max_ulp) else jsonable(judgement.max_ulp),
        "detail": judgement.detail,
        "outputs": [jsonable(buffer.array().tolist()) for buffer in trial.answer.outputs],
    }


def _heading(trial: Trial) -> str:
    named = set(trial.lowering.split("+")) - {DEFAULT, ""}
    return f"{trial.lane.label} ({trial.lowering})" if named else trial.lane.label


def _print(case: Case, expectation: Expectation, trials: Sequence[Trial]) -> None:
    program = case.program
    for node in program.nodes:
        arguments = [*node.args, *(f"{name}={literal(value)}" for name, value in node.attrs.items())]
        say(f"{', '.join(node.out)} = {node.op}({', '.join(arguments)})", "bold")
    for name, value in case.values.items():
        text = np.array2string(
            value, threshold=64, separator=", ", formatter={"all": _number, "numpystr": _number}
        )
        say(f"{name}: {program.types[name]}{' constant' * (name in program.constants)} = {text}")
    for output, allowed in enumerate(expectation.allowed(0)):
        _print_output(case, output, allowed, trials)
    for trial in trials:
        detail = f"  {trial.judgement.detail:.600}" if trial.judgement.detail else ""
        console.print(
            Text.assemble(
                printable(f"{_heading(trial)}: "), verdict_text(trial.judgement.verdict), printable(detail)
            ),
            soft_wrap=True,
        )


def _print_output(case: Case, output: int, allowed: Allowed, trials: Sequence[Trial]) -> None:
    """A row per element, the ones that some back end got wrong first."""
    shape = allowed.shape
    answered = [
        t for t in trials if len(t.answer.outputs) > output and t.answer.outputs[output].shape == shape
    ]
    misses = [t.judgement.misses[output] if t.judgement.misses else np.zeros(shape, bool) for t in answered]
    anywhere = np.logical_or.reduce([np.zeros(shape, bool), *misses])
    rows = np.sort(np.argsort(~anywhere, axis=None, kind="stable")[:_ROWS])
    inputs: dict[str, Array] = {}
    if all(op_named(op).elementwise for op in case.program.ops) and len(case.program.outputs) == 1:
        used = set(case.program.outputs)
        for node in reversed(case.program.nodes):
            used.update(node.args if used.intersection(node.out) else ())
        inputs = {name: np.broadcast_to(value, shape) for name, value in case.values.items() if name in used}
    shown = table(case.program.outputs[output], *inputs, "allowed", "numpy", *map(_heading, answered))
    with np.errstate(all="ignore"):
        reference = allowed.narrowed()
        for row in rows:
            index = np.unravel_index(row, shape)
            cells = [
                Text(f"{_number(trial.answer.outputs[output].array()[index])} *", "bold red")
                if miss[index]
                else _number(trial.answer.outputs[output].array()[index])
                for trial, miss in zip(answered, misses)
            ]
            operands = (_number(value[index]) for value in inputs.values())
            shown.add_row(
                str(list(map(int, index))),
                *operands,
                _range(allowed[index]),
                _number(reference[index]),
                *cells,
            )
    if len(rows) < anywhere.size or anywhere.any():
        shown.caption = f"* marks what is not allowed: {anywhere.sum()} of {anywhere.size} elements"
    console.print(shown)


def _number(value: object) -> str:
    return str(plain(np.asarray(value)))


def _range(element: Allowed) -> str:
    if element.error == np.inf or (element.dtype not in FLOATS and element.error > 0):
        return "open"
    if element.dtype not in FLOATS:
        return _number(element.value)
    low, high = map(_number, representable_range(element))
    return low if low == high else f"{low} .. {high}"
