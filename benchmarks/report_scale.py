"""Time `opconform report` on a synthetic run, and the opening of its page in Chromium.

python benchmarks/report_scale.py --rows 10_000_000
"""

import argparse
import itertools
import statistics
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path

import chromium
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from opconform.harness.accuracy import ACCURACY
from opconform.harness.differences import DIFFERENCES
from opconform.harness.dtypes import REALS
from opconform.harness.findings import Finding
from opconform.harness.machine import this_machine
from opconform.harness.request import Request
from opconform.harness.rows import RESULTS, parquet
from opconform.harness.store import LaneInfo, RunDirectory, RunInfo
from opconform.harness.verdict import FAILURES

OPS = [f"op_{number}" for number in range(180)]
LANES = ["mindspore", "mnn", "onnxruntime", "torch", "tvm"]
FINDINGS = 700
UNARY_OPS = 50
CASES_PER_PROGRAM = 12
ROWS_PER_PART = 20_000

# The peak is read in the process itself: a child's `ru_maxrss` starts from its parent's.
_MEASURED = """
import re, sys, time
from pathlib import Path
from opconform.harness.cli import main
sys.argv = ["opconform", "report", sys.argv[1]]
try:
    main()
finally:
    print(time.process_time(), re.search(r"VmHWM:\\s*(\\d+)", Path("/proc/self/status").read_text())[1])
"""


def synthesise(directory: RunDirectory, rows: int, seed: int = 0) -> None:
    """A run with as many ops, cells and findings as a default one, and any number of rows."""
    rng = np.random.default_rng(seed)
    findings = [_finding(rng, number) for number in range(FINDINGS)]
    directory.write_findings(findings)
    for finding in findings:
        directory.write_evidence(finding)
    parts = -(-rows // len(OPS) // ROWS_PER_PART)
    for place, op in enumerate(OPS):
        own = [finding for finding in findings if finding.op == op]
        for part in range(parts):
            results = _results(rng, op, -(-rows // len(OPS) // parts), own)
            accuracy = _accuracy(rng, op) if place < UNARY_OPS else b""
            directory.write_parts(f"{op}-{part}", results, _differences(rng, op), accuracy)
    info = RunInfo(
        seed=seed,
        status="complete",
        started=datetime.now(UTC),
        cpu=this_machine().cpu,
        versions=dict.fromkeys(LANES, "1.0"),
        devices=["cpu"],
        request=Request(seed=seed),
        ops=OPS,
        families={op: f"family_{place // 15}" for place, op in enumerate(OPS)},
        op_dtypes={op: list(REALS) for op in OPS},
        lanes=[LaneInfo(name=name, device="cpu", spec=name, version="1.0") for name in LANES],
    )
    directory.write_info(info)


def _finding(rng: np.random.Generator, number: int) -> Finding:
    op, lane = str(rng.choice(OPS)), str(rng.choice(LANES))
    inputs = {"x": {"dtype": "float32", "shape": [4], "data": rng.random(4).round(3).tolist()}}
    return Finding(
        id=f"{lane}-{op}-{number:08x}",
        backend=lane,
        ops=[op],
        dtypes=rng.choice(REALS, 2, replace=False).tolist(),
        verdict=sorted(FAILURES)[rng.integers(len(FAILURES))],
        cause=["magnitude"],
        case={"format": 1, "inputs": inputs, "nodes": [{"op": op, "args": ["x"], "out": ["y"]}]},
        count=10,
        summary="It gives 0.0 instead of 0.5 at [1].",
        expected=["float32[4] [1.0, 0.5, 0.25, 2.0]"],
        actual=["float32[4] [1.0, 0.0, 0.25, 2.0]"],
        script="".join(f"line_{line} = np.array({rng.random(2).tolist()})\n" for line in range(40)),
    )


def _results(rng: np.random.Generator, op: str, rows: int, findings: list[Finding]) -> bytes:
    program = np.arange(rows) // CASES_PER_PROGRAM
    programs = program[-1] + 1
    cell = program * len(REALS) * len(LANES) // programs
    dtype, lane = np.array(REALS, object)[cell // len(LANES)], np.array(LANES, object)[cell % len(LANES)]
    declined = (rng.random(len(REALS) * len(LANES)) < 0.2)[cell]
    verdict, charged = np.where(declined, "unsupported", "pass").astype(object), np.full(rows, None, object)
    for finding in findings:
        fails = (lane == finding.backend) & (dtype == finding.dtypes[0]) & (rng.random(rows) < 0.3)
        verdict[fails], charged[fails] = str(finding.verdict), finding.id
    elements = rng.integers(1, 500, programs)[program]

    def names(count: int) -> pa.Array:
        return pc.cast(pa.array(rng.integers(10**15, 10**16, count)), pa.string())

    columns = {
        "program_id": names(programs).take(program),
        "op": [op] * rows,
        "dtype": dtype,
        "shapes": pc.cast(pa.array(elements), pa.string()),
        "backend": lane,
        "lowering": ["default"] * rows,
        "device": ["cpu"] * rows,
        "compile_seconds": rng.lognormal(-6, 1, programs)[program],
        "case_id": names(rows),
        "verdict": verdict,
        "elements": elements,
        "checked_elements": elements * (verdict != "unsupported"),
        "max_ulp": np.where(verdict == "unsupported", np.nan, rng.random(rows) * 3),
        "run_seconds": rng.lognormal(-11 + cell % len(LANES) * rng.random(), 0.5),
        "detail": np.where(verdict == "unsupported", "no kernel for " + dtype, np.full(rows, None)),
        "finding": charged,
    }
    return parquet(columns, RESULTS)


def _differences(rng: np.random.Generator, op: str) -> bytes:
    rows = [
        (op, dtype, *pair, 100, int(rng.integers(5)), 1.0)
        for dtype in REALS
        for pair in itertools.combinations(LANES, 2)
    ]
    return parquet(dict(zip(DIFFERENCES.names, map(list, zip(*rows)))), DIFFERENCES)


def _accuracy(rng: np.random.Generator, op: str) -> bytes:
    keys = list(itertools.product([op], REALS[:3], LANES, (-1, 1), range(-120, 120, 3)))
    columns = [*map(list, zip(*keys)), rng.random(len(keys)) * 2, np.full(len(keys), 4.0)]
    return parquet(dict(zip(ACCURACY.names, columns)), ACCURACY)


def seconds_to_open(page: Path) -> tuple[float, float]:
    """Wall time until the first frame with the matrix, and the CPU time of the page's thread: medians."""
    painted = "requestAnimationFrame(() => setTimeout(() => arguments[0](performance.now())))"
    walls, cpus = [], []
    with chromium.start() as browser:
        chromium.emulate(browser, 1280, 900)
        for _ in range(5):
            browser.get("about:blank")
            browser.execute_cdp_cmd("Performance.disable", {})
            browser.execute_cdp_cmd("Performance.enable", {"timeDomain": "threadTicks"})
            browser.get(page.resolve().as_uri())
            walls.append(browser.execute_async_script(painted) / 1000)
            metrics = browser.execute_cdp_cmd("Performance.getMetrics", {})["metrics"]
            cpus += [metric["value"] for metric in metrics if metric["name"] == "TaskDuration"]
            assert browser.find_elements("css selector", "#matrix tbody tr:last-child")
    return statistics.median(walls), statistics.median(cpus)


def main() -> None:
    parser = argparse.ArgumentParser(description="Time the report of a synthetic run.")
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--keep", type=Path, help="a folder for the run, which is reused if it holds one")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        directory = RunDirectory(options.keep or Path(scratch))
        if not (directory.path / "run.json").exists():
            synthesise(directory, options.rows)
        began = time.perf_counter()
        command = [sys.executable, "-c", _MEASURED, str(directory.path)]
        cpu, kibibytes = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.split()
        wall = time.perf_counter() - began
        print(f"report: {wall:.1f} s, {float(cpu):.1f} CPU-s, {int(kibibytes) / 2**20:.2f} GiB at most")
        size = directory.report.stat().st_size / 1e6
        wall, busy = seconds_to_open(directory.report)
        print(f"page: {size:.1f} MB, opens in {wall:.2f} s, {busy:.2f} CPU-s")


if __name__ == "__main__":
    main()
