"""Functions that return something other than a plain array."""

import numpy as np
import pytest
from commands import kernels, opconform, run_script

from opconform.harness import Backend
from opconform.harness.errors import BadInput
from opconform.harness.lanes import lane_named
from opconform.harness.oracle import Expectation
from opconform.harness.program import Node
from opconform.harness.replay import try_case
from opconform.harness.targets import enrolled
from opconform.harness.typecheck import build_case


def trial_of(negative, times=1):
    nodes = [Node("negative", (f"x{i}",), {}, (f"x{i + 1}",)) for i in range(times)]
    case = build_case({"x0": np.float32([[1, 2], [3, 4]])}, nodes)
    with enrolled(Backend.from_functions("mine", {"negative": negative})) as spec:
        [trial], _ = try_case(case, Expectation(case.batch), [lane_named(spec)])
    return trial


@pytest.mark.parametrize(
    ("negative", "verdict", "said"),
    [
        (lambda x: None, "error", "returned NoneType"),
        (lambda x: (-x).astype(object), "error", "an array of object"),
        (lambda x: (-x).astype(str), "error", "not an array of numbers"),
        (lambda x: 1.0, "wrong", "float64[] instead of"),
        (lambda x: (-x, -x), "wrong", "2 outputs instead of 1"),
        (lambda x: (-x).astype(x.dtype.newbyteorder()), "pass", ""),
        (lambda x: np.asfortranarray(-x), "pass", ""),
    ],
)
def test_an_odd_result_gets_a_verdict(negative, verdict, said):
    judgement = trial_of(negative).judgement
    assert judgement.verdict == verdict and said in judgement.detail


def test_a_wrong_number_of_outputs_inside_a_graph_is_the_functions_error():
    judgement = trial_of(lambda x: (-x, -x), times=2).judgement
    assert judgement.verdict == "error" and "2 outputs instead of 1" in judgement.detail


def script_of(folder, source):
    options = "--examples", 2, "--jobs", 1, "--out", "run"
    opconform("run", *kernels(folder, source), *options, cwd=folder, status=1)
    [script] = folder.glob("run/findings/*/repro.py")
    assert run_script(script).returncode == 1
    return script


def test_the_script_passes_a_fixed_function_that_returns_a_tuple_of_one(tmp_path):
    script = script_of(tmp_path, "def negative(x): return (-x * 2,)")
    kernels(tmp_path, "def negative(x): return (-x,)")
    assert run_script(script).returncode == 0


def test_an_error_message_cannot_set_the_scripts_encoding(tmp_path):
    script = script_of(tmp_path, "def negative(x): raise LookupError('unknown encoding: packed')")
    kernels(tmp_path, "def negative(x): return -x")
    assert run_script(script).returncode == 0


@pytest.mark.parametrize("name", ["", None, 3])
def test_a_back_end_needs_a_name(name):
    with pytest.raises(BadInput, match="name is some text"):
        Backend.from_functions(name, {"negative": np.negative})


def test_what_a_file_prints_while_loading_stays_out_of_standard_output(tmp_path, capsys):
    kernels(tmp_path, "print('loaded')\ndef negative(x): return -x")
    lane_named(f"{tmp_path}/kernels.py:backend")
    assert capsys.readouterr() == ("", "loaded\n")
