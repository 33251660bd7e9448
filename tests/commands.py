"""Runs the `opconform` command as a user would, on kernels written for the test."""

import json
import subprocess
import sys
import textwrap

import pandas as pd

COMMAND = [sys.executable, "-m", "opconform.harness"]


def opconform(*arguments, cwd, status=None, **options):
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)], cwd=cwd, capture_output=True, text=True, **options
    )
    assert status is None or done.returncode == status, done.stdout + done.stderr
    return done


def kernels(folder, source, dtypes=("float32",), name="mine"):
    """Write the functions, each named after its op, as a back end. Returns the option that names it."""
    source = textwrap.dedent(source)
    ops = [line[4:].partition("(")[0] for line in source.splitlines() if line.startswith("def ")]
    table = ", ".join(f"{op.rstrip('_')!r}: {op}" for op in ops if not op.startswith("_"))
    (folder / "kernels.py").write_text(
        f"import numpy as np\nfrom opconform.harness import Backend\n{source}\n"
        f"backend = Backend.from_functions({name!r}, {{{table}}}, dtypes={list(dtypes)})\n"
    )
    return "--backend", "kernels.py:backend"


def findings(run):
    return json.loads((run / "findings.json").read_text())


def results(run):
    return pd.read_parquet(run / "results.parquet")


def run_script(path):
    """Run a finding's script where opconform cannot be imported."""
    code = f"import runpy, sys; sys.modules['opconform'] = None; runpy.run_path({str(path)!r})"
    return subprocess.run([sys.executable, "-B", "-c", code], cwd=path.parent, capture_output=True, text=True)
