"""Baselines: the known findings, each with its minimal case, in a sorted text file."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from .casefile import case_from
from .errors import BadInput
from .files import FORMAT, Format, Record, read_json, write_json
from .findings import Fault, Finding, in_order
from .oracle import Expectation
from .store import Changes
from .verdict import FAILURES, RANK, worst


class Entry(Fault):
    summary: str = ""
    note: str = ""
    upstream: str = ""
    """A link to the fault in the framework's bug tracker."""


class _BaselineFile(Record):
    format: Format = FORMAT
    findings: list[Entry]


def read_baseline(path: Path) -> list[Entry]:
    entries = read_json(path, _BaselineFile).findings
    check_faults(entries, f"{path}: findings")
    return entries


def check_faults(faults: Sequence[Fault], where: str) -> None:
    """Refuse those that a run could not replay. `where` names their list."""
    seen: set[str] = set()
    for place, fault in enumerate(faults):
        try:
            if fault.id in seen:
                raise BadInput(f"id: {fault.id} appears twice")
            seen.add(fault.id)
            _check(fault)
        except BadInput as error:
            raise BadInput(f"{where}[{place}].{error}") from None


def _check(fault: Fault) -> None:
    if unknown := set(fault.dtypes) - set(in_order(fault.dtypes)):
        raise BadInput(f"dtypes: unknown dtype {unknown.pop()!r}")
    if not fault.dtypes:
        raise BadInput("dtypes: name at least one")
    if fault.verdict not in FAILURES:
        raise BadInput(f"verdict: {fault.verdict} is not a failure")
    try:
        case = case_from(fault.case)
        Expectation(case.batch)  # the reference refuses values on which an op is not defined
    except BadInput as error:
        raise BadInput(f"case: {error}") from None
    if list(case.program.ops) != fault.ops:
        raise BadInput(f"ops: {fault.ops} are not the ops of its case, {list(case.program.ops)}")
    if len(fault.lowering.split("+")) != len(fault.ops):
        raise BadInput(f"lowering: {fault.lowering!r} should name one for each op, joined by +")


def write_baseline(path: Path, entries: Sequence[Entry]) -> None:
    ordered = sorted(entries, key=lambda entry: (entry.backend, entry.device, entry.ops, entry.id))
    records = [entry.model_dump(mode="json", exclude={"case"}) | {"case": entry.case} for entry in ordered]
    write_json(path.resolve(), {"format": FORMAT, "findings": records}, depth=3)


def compare(old: Sequence[Fault], findings: Sequence[Finding], still_fails: Mapping[str, bool]) -> Changes:
    """A fault is fixed only if its case ran and passed. One that spreads or worsens is new."""
    before = {fault.id: fault for fault in old}
    reasons = {finding.id: _why_new(finding, before.get(finding.id)) for finding in findings}
    absent = sorted(before.keys() - reasons.keys())
    return Changes(
        new={identifier: reason for identifier, reason in reasons.items() if reason},
        known=[identifier for identifier, reason in reasons.items() if not reason],
        fixed=[identifier for identifier in absent if still_fails.get(identifier) is False],
        not_retested=[identifier for identifier in absent if still_fails.get(identifier) is not False],
    )


def _why_new(finding: Finding, known: Fault | None) -> str:
    if known is None:
        return "not seen before"
    if known.flaky or finding.flaky:  # luck decides how, and in which dtypes, such a fault shows
        return ""
    if RANK[finding.verdict] < RANK[known.verdict]:
        return f"was {known.verdict}, is {finding.verdict}"
    spread = in_order(set(finding.dtypes) - set(known.dtypes))
    return f"spread to {', '.join(spread)}" if spread else ""


def accepted(old: Sequence[Entry], findings: Sequence[Finding], fixed: Sequence[str]) -> list[Entry]:
    """The baseline with a run's findings in it. Notes and links stay, and so does what was not retested."""
    entries = {entry.id: entry for entry in old if entry.id not in fixed}
    for finding in findings:
        entry = Entry(**finding.model_dump(include=set(Entry.model_fields)))
        if (known := entries.get(finding.id)) is not None:
            kept = {
                "note": known.note,
                "upstream": known.upstream,
                "dtypes": in_order([*known.dtypes, *finding.dtypes]),
                "verdict": worst([known.verdict, finding.verdict]),
            }
            entry = entry.model_copy(update=kept)
        entries[finding.id] = entry
    return list(entries.values())
