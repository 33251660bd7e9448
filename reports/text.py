"""Wording and text handling that the renderings share."""

import math
import re
from collections.abc import Iterator, Mapping
from typing import Any

from .runs import Run

# Controls, which XML forbids and terminals obey; marks that reorder text; and what UTF-8 or XML cannot hold.
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")

_SHOWN_CHARACTERS = 600

MARKS = {
    "crash": "‼",
    "hang": "…",
    "wrong": "✕",
    "error": "!",
    "special": "∞",
    "imprecise": "≈",
    "pass": "✓",
    "unchecked": "?",
    "unsupported": "\N{EN DASH}",
    "untested": "○",
}
"""What tells verdicts apart without colour."""


def visible(text: str) -> str:
    """With each unprintable character spelt as its escape."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def percent(part: float, whole: float) -> str:
    """Rounded so that only all is 100% and only none is 0%."""
    if not whole:
        return "\N{EN DASH}"
    if 0 < part < whole / 1000:
        return "<0.1%"
    return f"{math.floor(1000 * part / whole) / 10:g}%"


def duration(seconds: float) -> str:
    if not 0 < seconds < math.inf:
        return "\N{EN DASH}"
    units = (("h", 3600, 2), ("min", 60, 2), ("s", 1, 1), ("ms", 1e-3, 1))
    unit, size = next(((unit, size) for unit, size, least in units if seconds >= least * size), ("µs", 1e-6))
    return f"{float(f'{seconds / size:.3g}'):g} {unit}"


def warnings(run: Run) -> Iterator[tuple[str, str]]:
    """What a reader must know before trusting the figures, as a heading and a sentence."""
    if run.gaps:
        yield "Partial run", " ".join([*run.gaps, "The figures cover only what had finished."])
    if run.info.bugs:
        yield (
            "A bug in opconform",
            f"run.json holds {counted(len(run.info.bugs), 'traceback')}. No framework is charged for that.",
        )
    for lane in run.info.lanes:
        if lane.reason is not None:
            yield f"{lane.label} was unavailable", lane.reason
    for sentence in run.info.model.summary() if run.info.model else ():
        yield "Model", sentence
    for note in run.info.notes:
        yield "Note", note


def case_lines(case: Mapping[str, Any]) -> list[str]:
    """A case file's content as a few lines of pseudocode."""
    try:
        previous = (
            ["# after a call with", *case_lines(case["previous"]), "# then"] if case.get("previous") else []
        )
        return [*previous, *(_input(*item) for item in case["inputs"].items()), *map(_node, case["nodes"])]
    except (AttributeError, KeyError, TypeError):
        return [_shortened(str(case))] if case else []


def _input(name: str, tensor: Mapping[str, Any]) -> str:
    data = _shortened(str(tensor["data"]).replace("'", ""))
    constant = "  # constant" * bool(tensor.get("constant"))
    return f"{name}: {tensor['dtype']}{tensor.get('shape', '')} = {data}{constant}"


def _node(node: Mapping[str, Any]) -> str:
    arguments = [*node["args"], *(f"{name}={value!r}" for name, value in node.get("attrs", {}).items())]
    return f"{', '.join(node['out'])} = {node['op']}({', '.join(arguments)})"


def _shortened(text: str) -> str:
    return text if len(text) <= _SHOWN_CHARACTERS else f"{text[:_SHOWN_CHARACTERS]} ..."
