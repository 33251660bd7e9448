"""Writes run directories by hand, for the tests of what reads them."""

import itertools
from datetime import UTC, datetime

from opconform.harness.differences import DIFFERENCES
from opconform.harness.findings import Finding
from opconform.harness.request import Request
from opconform.harness.rows import RESULTS, parquet
from opconform.harness.store import LaneInfo, RunDirectory, RunInfo

FAMILIES = {"exp": "elementwise", "abs": "elementwise", "sum": "reduction"}

HOSTILE = "</script></pre><img src=x onerror=alert(1)> ]]> | [a](http://b) @c\x00\x1b[31m\u202e\n# d"

_numbers = itertools.count()


def row(op="exp", verdict="pass", **fields):
    judged = verdict not in ("unsupported", "unchecked")
    return {
        "program_id": f"p{next(_numbers)}",
        "case_id": f"c{next(_numbers)}",
        "op": op,
        "dtype": "float32",
        "shapes": "[10]",
        "backend": "one",
        "lowering": "default",
        "device": "cpu",
        "compile_seconds": 0.5,
        "verdict": verdict,
        "elements": 10,
        "checked_elements": 10 * judged,
        "max_ulp": 0.5 if judged else float("nan"),
        "run_seconds": 0.001,
    } | fields


def finding(name, op="exp", **fields):
    case = {
        "inputs": {"x": {"dtype": "float32", "shape": [2], "data": [1.0, "inf"]}},
        "nodes": [{"op": op, "args": ["x"], "out": ["y"]}],
    }
    defaults = {
        "backend": "one",
        "dtypes": ["float32"],
        "verdict": "wrong",
        "cause": ["magnitude"],
        "case": case,
        "count": 1,
        "summary": "It gives 7.0 instead of inf.",
        "expected": ["float32[2] [2.5, inf]"],
        "actual": ["float32[2] [2.5, 7.0]"],
        "script": f"print('{name}' < 'z')\n",
    }
    return Finding(id=name, ops=op.split("+"), **defaults | fields)


def part(schema, rows):
    return parquet({name: [each.get(name) for each in rows] for name in schema.names}, schema)


def stored(path, rows=(), findings=(), *, day=1, differences=(), accuracy=b"", request=None, **fields):
    """A run of these rows, in two parts. It selected the ops and lanes that they name."""
    directory = RunDirectory(path)
    gaps = [dict(zip(DIFFERENCES.names, each)) for each in differences]
    half = len(rows) // 2
    directory.write_parts("first", part(RESULTS, rows[:half]), part(DIFFERENCES, gaps), accuracy)
    directory.write_parts("second", part(RESULTS, rows[half:]), part(DIFFERENCES, []))
    directory.write_findings(findings)
    for each in findings:
        directory.write_evidence(each)
    lanes = dict.fromkeys((each["backend"], each["device"]) for each in rows)
    defaults = {
        "seed": 7,
        "status": "complete",
        "started": datetime(2026, 1, day, tzinfo=UTC),
        "cpu": "Test CPU",
        "versions": {name: f"1.{day}" for name, _ in lanes},
        "devices": ["cpu"],
        "request": Request(**request or {}),
        "ops": sorted({each["op"] for each in rows if "+" not in each["op"]}),
        "families": FAMILIES,
        "lanes": [LaneInfo(name=name, device=device, spec=name) for name, device in lanes],
    }
    directory.write_info(RunInfo(**defaults | fields))
    return path


def hostile_run(path):
    """Every text that a framework or a user can choose is an attack on some format."""
    rows = [
        row(verdict="error", detail=HOSTILE, finding="f", backend="=cmd|<b>"),
        row("abs", "unsupported", detail=f"=1+1 {HOSTILE}", backend="=cmd|<b>"),
    ]
    case = {"inputs": {HOSTILE: {"dtype": "float32", "data": HOSTILE}}, "nodes": []}
    texts = {"summary": HOSTILE, "script": HOSTILE, "case": case}
    lists = {name: [HOSTILE] for name in ("cause", "expected", "actual", "nodes")}
    return stored(
        path,
        rows,
        [finding("f", backend="=cmd|<b>", verdict="error", **texts, **lists)],
        cpu=HOSTILE,
        versions={"=cmd|<b>": HOSTILE},
        notes=[HOSTILE],
        bugs=[HOSTILE],
        lanes=[LaneInfo(name="gone", device="cpu", spec="gone", reason=HOSTILE, facts={HOSTILE: HOSTILE})],
    )
