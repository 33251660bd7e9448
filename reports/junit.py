"""JUnit XML: a test for each op and back end, which fails only on a finding that the baseline lacks."""

from collections.abc import Mapping, Sequence
from typing import Any
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from ..harness.findings import Finding
from ..harness.lanes import lane_label
from . import tables
from .report import Report
from .runs import Run
from .text import case_lines, visible


def junit(report: Report) -> str:
    run = report.run
    by_id = {finding.id: finding for finding in run.findings}
    known = set(run.info.changes.known if run.info.changes else ())
    keys = ["op", "backend", "device"]
    seconds = tables.times(run).set_index(keys)[["total_compile_seconds", "total_run_seconds"]].sum(axis=1)
    spent = dict(seconds.items())
    reasons = {
        tuple(row[key] for key in keys): row["detail"] for row in tables.reasons(run).to_dict("records")
    }
    root = Element("testsuites", name="opconform", time=f"{run.info.seconds:.3f}")
    suites: dict[str, Element] = {}
    for row in tables.matrix(run).to_dict("records"):
        key, lane = tuple(row[name] for name in keys), lane_label(row["backend"], row["device"])
        if lane not in suites:
            suites[lane] = _suite(root, run, lane, run.info.versions.get(row["backend"], ""))
        test = SubElement(
            suites[lane], "testcase", classname=lane, name=row["op"], time=f"{spent.get(key, 0):.3f}"
        )
        _judge(test, row, [by_id[identifier] for identifier in row["findings"]], known, reasons.get(key, ""))
    _add_shortfalls(root, run)
    for element in (root, *root):
        for name, tag in (
            ("tests", "testcase"),
            ("failures", "failure"),
            ("errors", "error"),
            ("skipped",) * 2,
        ):
            element.set(name, str(sum(1 for _ in element.iter(tag))))
    indent(root)
    return visible(f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, "unicode")}\n')


def _suite(root: Element, run: Run, name: str, version: str) -> Element:
    suite = SubElement(root, "testsuite", name=name, timestamp=f"{run.info.started:%Y-%m-%dT%H:%M:%S}")
    properties = SubElement(suite, "properties")
    for key, value in {"version": version, "seed": str(run.info.seed), "cpu": run.info.cpu}.items():
        SubElement(properties, "property", name=key, value=value)
    return suite


def _judge(
    test: Element, row: Mapping[Any, Any], found: Sequence[Finding], known: set[str], reason: str
) -> None:
    verdict = row["verdict"]
    if new := [finding for finding in found if finding.id not in known]:
        message = "; ".join(f"{finding.id}: {finding.summary}" for finding in new)
        SubElement(test, "failure", type=verdict, message=message).text = "\n\n".join(map(_account, new))
    elif found:
        SubElement(test, "skipped", message=f"known: {', '.join(finding.id for finding in found)}")
    elif verdict in tables.FAILING:
        SubElement(test, "skipped", message=f"{verdict}, but the run made no finding of it")
    elif verdict != "pass":
        SubElement(test, "skipped", message=f"{verdict}: {reason}" if reason else verdict)


def _account(finding: Finding) -> str:
    return "\n".join(
        [
            f"{finding.id}: {finding.verdict} in {', '.join(finding.dtypes)}",
            f"cause: {', '.join(finding.cause)}",
            *case_lines(finding.case),
            *(f"expected: {text}" for text in finding.expected),
            *(f"actual:   {text}" for text in finding.actual),
            f"To reproduce it: opconform repro {finding.id}",
        ]
    )


def _add_shortfalls(root: Element, run: Run) -> None:
    """A run that is cut short, or meets a bug of ours, must not look green."""
    # One shard by itself is partial too, but its CI job has done all that it should.
    severity = "skipped" if run.info.status == "complete" else "error"
    problems = [("complete run", severity, " ".join(run.gaps))] * bool(run.gaps)
    problems += [(f"own bug {number}", "error", bug) for number, bug in enumerate(run.info.bugs, 1)]
    problems += [
        (f"{lane.label} is available", "skipped", lane.reason) for lane in run.info.lanes if lane.reason
    ]
    if problems:
        suite = _suite(root, run, "opconform", run.info.versions.get("opconform", ""))
        for name, tag, text in problems:
            test = SubElement(suite, "testcase", classname="opconform", name=name, time="0")
            SubElement(test, tag, message=text.partition("\n")[0]).text = text
