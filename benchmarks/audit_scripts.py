"""Run every `repro.py` of a run where opconform cannot be imported, and say which show their fault.

python benchmarks/audit_scripts.py RUN_DIR [--jobs N]
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

WITHOUT_OPCONFORM = "import runpy, sys; sys.modules['opconform'] = None; runpy.run_path(sys.argv[1])"
OUR_SLIPS = ("ImportError", "ModuleNotFoundError", "NameError", "SyntaxError", "UnboundLocalError")


def outcome(finding: dict[str, Any], script: Path) -> str:
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-c", WITHOUT_OPCONFORM, str(script.resolve())]
        environment = os.environ | {"HOME": folder, "OPENBLAS_NUM_THREADS": "1"}
        done = subprocess.run(
            command, cwd=folder, env=environment, capture_output=True, text=True, errors="replace"
        )
    last = done.stderr.strip().rpartition("\n")[2]
    if done.returncode == 0:
        return "exits 0"
    if last.startswith(OUR_SLIPS) or "expected:" not in done.stdout:
        return f"broken: {last[:150]}"
    met = {
        "crash": done.returncode < 0 or "MemoryError" in last,
        "hang": "Timeout" in done.stderr,
        "error": done.returncode == 1 and "Traceback" in done.stderr,
    }
    if met.get(finding["verdict"], "actual:" in done.stdout):
        return "shows it"
    return f"fails another way: status {done.returncode} {last[:150]}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--only", default="", help="a part of the ids to audit")
    asked = parser.parse_args()
    findings = [f for f in json.loads((asked.run / "findings.json").read_text()) if asked.only in f["id"]]
    scripts = [asked.run / "findings" / finding["id"] / "repro.py" for finding in findings]
    with ThreadPoolExecutor(asked.jobs) as pool:
        outcomes = list(pool.map(outcome, findings, scripts))
    for finding, result in zip(findings, outcomes):
        if result != "shows it":
            print(finding["id"], finding["verdict"], finding["cause"], result)
    print(dict(Counter(result.partition(":")[0] for result in outcomes)))
    print("median lines:", statistics.median(len(script.read_text().splitlines()) for script in scripts))
    print("median input elements:", statistics.median(finding["elements"] for finding in findings))


if __name__ == "__main__":
    main()
