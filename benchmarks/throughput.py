"""Distinct programs and checked cases per CPU-second, for each back end, with every process counted.

python benchmarks/throughput.py [--budget 60s] [--jobs 1] [--backend NAME]... [--family NAME]...
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

FAMILIES = ["elementwise", "comparison", "reduction", "shape"]
BACKENDS = ["onnxruntime", "torch", "mnn", "mindspore", "tvm"]

# The coordinator's own CPU time is told apart from that of the processes that it waited for.
LAUNCH = """
import atexit, os, time
atexit.register(lambda: print("coordinator", time.process_time()))
from opconform.harness.cli import main
main()
"""


def children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(backend: str, options: list[str], out: Path) -> dict[str, object]:
    cpu, started = children_cpu(), time.monotonic()
    command = [sys.executable, "-c", LAUNCH, "run", "--backend", backend, *options, "--out", str(out)]
    done = subprocess.run(command, capture_output=True, text=True)
    cpu, wall = children_cpu() - cpu, time.monotonic() - started
    if done.returncode not in (0, 1):
        raise SystemExit(done.stdout + done.stderr)
    columns = ["program_id", "case_id", "verdict", "elements"]
    rows = pd.read_parquet(out / "results.parquet", columns=columns)
    cases = rows[~rows.verdict.isin(["unsupported", "unchecked"])].drop_duplicates("case_id")
    found = json.loads((out / "findings.json").read_text())
    return {
        "back end": backend,
        "wall s": round(wall, 1),
        "CPU s": round(cpu, 1),
        "cases": len(cases),
        "cases/CPU-s": round(len(cases) / cpu),
        "programs/CPU-s": round(cases.program_id.nunique() / cpu),
        "output elements p50/p90/p99": "/".join(
            f"{n:.0f}" for n in cases.elements.quantile([0.5, 0.9, 0.99])
        ),
        "coordinator %": round(100 * float(done.stdout.rpartition("coordinator")[2]) / cpu, 1),
        "findings": len(found),
        "wrong, error or crash": sum(finding["verdict"] in ("wrong", "error", "crash") for finding in found),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--budget", default="60s")
    parser.add_argument("--jobs", default="1")
    parser.add_argument("--backend", action="append")
    parser.add_argument("--family", action="append")
    asked = parser.parse_args()
    options = ["--budget", asked.budget, "--jobs", asked.jobs]
    options += [f"--family={family}" for family in asked.family or FAMILIES]
    with tempfile.TemporaryDirectory() as folder:
        rows = [
            measure(name, options, Path(folder, str(i))) for i, name in enumerate(asked.backend or BACKENDS)
        ]
    print(pd.DataFrame(rows).to_string(index=False))


if __name__ == "__main__":
    main()
