"""The pytest plug-in, in pytest runs of another project."""

import subprocess
import sys
from xml.etree import ElementTree

import pytest
from commands import opconform

MODULE = """
import numpy as np
from opconform.harness import Backend, Conformance

def sign(x):
    raise NotImplementedError("no signs yet")

functions = {{"negative": np.negative, "abs": {absolute}, "sign": sign}}
mine = Backend.from_functions("mine", functions, dtypes=["float32", "int8"])
test_mine = Conformance(mine, dtypes=["float32", "int8", "float16"], examples=3{more})
"""
FAULTY = "lambda x: x if x.dtype == 'float32' else np.abs(x)"


def run_pytest(folder, *options, status):
    """What it printed, and from its JUnit file each test's outcome and message."""
    command = [sys.executable, "-B", "-m", "pytest", "--junitxml", "junit.xml", "-rX", *options]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == status, done.stdout + done.stderr
    outcomes = {
        test.get("name"): f"{test[0].get('type', test[0].tag)}: {test[0].get('message')}"
        if len(test)
        else "pass"
        for test in ElementTree.parse(folder / "junit.xml").iter("testcase")
    }
    return done.stdout, outcomes


def test_each_op_and_dtype_is_a_test_also_under_xdist(tmp_path):
    pytest.importorskip("xdist")
    (tmp_path / "test_kernels.py").write_text(MODULE.format(absolute=FAULTY, more=""))
    printed, outcomes = run_pytest(tmp_path, "-n", "2", status=1)
    assert len(outcomes) == 9
    assert {outcomes[name] for name in ("abs[int8]", "negative[int8]", "negative[float32]")} == {"pass"}
    assert outcomes["abs[float32]"].startswith("failure") and "It gives" in outcomes["abs[float32]"]
    assert outcomes["abs[float16]"] == "pytest.skip: mine does not list float16"
    assert outcomes["sign[int8]"].startswith("pytest.skip") and "no signs yet" in outcomes["sign[int8]"]
    assert '"op": "abs"' in printed and "kernels['abs'](" in printed


def test_findings_of_the_baseline_are_expected_failures_until_they_spread_or_go(tmp_path):
    module = tmp_path / "tests" / "test_kernels.py"
    module.parent.mkdir()
    module.write_text(MODULE.format(absolute=FAULTY, more=""))
    opconform("run", "--backend", f"{module}:mine", "--examples", 3, "--out", "run", cwd=tmp_path, status=1)
    opconform("accept", "run", "--baseline", "tests/known.json", cwd=tmp_path, status=0)

    module.write_text(MODULE.format(absolute="lambda x: x", more=", baseline='known.json'"))
    _, outcomes = run_pytest(tmp_path, "-k", "abs and not float16", status=1)
    assert outcomes.keys() == {"abs[float32]", "abs[int8]"}
    assert outcomes["abs[float32]"].startswith("pytest.xfail: known: mine-abs-")
    assert outcomes["abs[int8]"].startswith("failure")

    module.write_text(MODULE.format(absolute="np.abs", more=", baseline='known.json'"))
    printed, _ = run_pytest(tmp_path, "-k", "abs", status=0)
    assert "1 xpassed" in printed and "fixed: mine-abs-" in printed


def test_a_back_end_named_on_the_command_line_needs_no_test_module(tmp_path):
    (tmp_path / "kernels.py").write_text(MODULE.format(absolute=FAULTY, more=""))
    options = "--opconform", "kernels.py:mine", "--opconform-examples", "2", "-k", "negative and float32"
    _, outcomes = run_pytest(tmp_path, *options, status=0)
    assert outcomes == {"negative[float32]": "pass"}


def test_a_back_end_that_cannot_be_had_is_an_error_without_a_traceback(tmp_path):
    (tmp_path / "test_it.py").write_text(
        "from opconform.harness import Conformance\nit = Conformance('pytorch')"
    )
    printed, _ = run_pytest(tmp_path, status=2)
    assert "Did you mean torch" in printed and "Traceback" not in printed


def test_it_imports_nothing_when_unused(tmp_path):
    (tmp_path / "test_other.py").write_text(
        "import sys\n"
        "def test_other():\n"
        "    ours = {name for name in sys.modules if name.startswith('opconform.')}\n"
        "    assert ours == {'opconform.harness', 'opconform.harness.pytest_plugin'}\n"
        "    assert 'numpy' not in sys.modules\n"
    )
    run_pytest(tmp_path, status=0)
