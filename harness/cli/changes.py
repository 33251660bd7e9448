"""`opconform diff` and `opconform accept`."""

from pathlib import Path

from ..baseline import accepted, check_faults, compare, read_baseline, write_baseline
from ..store import Changes, RunDirectory
from .terminal import say


def print_changes(changes: Changes, *, list_known: bool) -> None:
    for identifier, reason in changes.new.items():
        say(f"new           {identifier}: {reason}", "red")
    for identifier in changes.fixed:
        say(f"fixed         {identifier}", "green")
    for heading, identifiers in (("known", changes.known), ("not retested", changes.not_retested)):
        for identifier in identifiers if list_known else ():
            say(f"{heading:14}{identifier}")
    counts = (f"{len(identifiers)} {name.replace('_', ' ')}" for name, identifiers in changes)
    say(f"Findings: {', '.join(counts)}.")


def diff_command(old: Path, new: Path, *, as_json: bool) -> int:
    import json

    from ..changes import changes_between

    changes = changes_between([RunDirectory.open(old)], [RunDirectory.open(new)])
    if as_json:
        print(json.dumps({name: list(identifiers) for name, identifiers in changes}, indent=2))
    else:
        print_changes(changes, list_known=True)
    return int(bool(changes.new))


def accept_command(directory: Path, baseline: Path) -> None:
    run = RunDirectory.open(directory)
    old = read_baseline(baseline) if baseline.exists() else []
    findings = run.findings()
    check_faults(findings, f"{directory / 'findings.json'}: ")
    changes = compare(old, findings, run.info().replayed)
    entries = accepted(old, findings, changes.fixed)
    write_baseline(baseline, entries)
    for entry in old:
        if entry.id in changes.fixed:
            remarks = "".join(f"; {text}" for text in (entry.note, entry.upstream) if text)
            say(f"dropped {entry.id}, which is fixed{remarks}", "green")
    say(
        f"{baseline} has {len(entries)} finding(s): {len(changes.new)} new, "
        f"{len(changes.not_retested)} not retested."
    )
