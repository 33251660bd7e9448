"""From planted faults to findings: their number, causes, ids and scripts."""

import json

import pytest
from commands import findings, kernels, opconform, results, run_script

from opconform.harness.dtypes import FLOATS, NUMBERS

FAULTY = """
_last = {}

def maximum(x, y):
    return np.fmax(x, y)

def exp(x):
    y = np.exp(x.astype(np.float64)).astype(x.dtype).reshape(-1)
    if y.size > 8:
        y[y.size // 8 * 8 :] = 0
    return y.reshape(x.shape)

def sum_(x, *, axis, keepdims):
    axis = axis and tuple({max(a, 0) for a in axis})
    return x.astype(np.float64).sum(axis, keepdims=keepdims).astype(x.dtype)

def negative(x):
    return np.negative(x, out=x)

def sqrt(x):
    return np.sqrt(x).astype(np.float64)

def abs_(x):
    y = np.array(np.abs(x))
    if x.size and x.shape in _last:
        y.flat[0] = _last[x.shape]
    _last[x.shape] = np.abs(x).flat[0] if x.size else 0
    return y

def log(x):
    if x.size == 0:
        raise ValueError("nothing to do")
    return np.log(x.astype(np.float64)).astype(x.dtype)

def tanh(x):
    return (np.tanh(x.astype(np.float64)) * (1 + 2e-6)).astype(x.dtype)

def topk(x, *, k, axis, largest, sorted):
    order = np.argsort(x, axis, kind="stable")
    values = np.take_along_axis(x, np.flip(order, axis) if largest else order, axis).take(range(k), axis)
    x, found = np.moveaxis(x, axis, -1), np.moveaxis(values, axis, -1)
    if x.shape[-1] > 100 or not x.size or np.isnan(x).any():
        raise NotImplementedError
    return values, np.moveaxis((x[..., None, :] == found[..., None]).argmax(-1), -1, axis)
"""

RIGHT = """
def maximum(x, y): return np.maximum(x, y)
def exp(x): return np.exp(x.astype(np.float64)).astype(x.dtype)
def sum_(x, *, axis, keepdims): return x.astype(np.float64).sum(axis, keepdims=keepdims).astype(x.dtype)
def negative(x): return -x
def sqrt(x): return np.sqrt(x)
def abs_(x): return np.abs(x)
def log(x): return np.log(x.astype(np.float64)).astype(x.dtype)
def tanh(x): return np.tanh(x.astype(np.float64)).astype(x.dtype)
def topk(x, *, k, axis, largest, sorted):
    order = np.argsort(x, axis, kind="stable")
    order = (np.flip(order, axis) if largest else order).take(range(k), axis)
    return np.take_along_axis(x, order, axis), order
"""

EXPECTED = {
    "maximum": ("special", ["nan"]),
    "exp": ("wrong", ["length"]),
    "negative": ("wrong", ["input-overwritten"]),
    "sqrt": ("wrong", ["output-dtype"]),
    "abs": ("wrong", ["previous-call"]),
    "log": ("error", ["empty"]),
    "tanh": ("imprecise", ["any-input"]),
    "topk": ("wrong", ["ties"]),
}


@pytest.fixture(scope="module")
def faulty(tmp_path_factory):
    folder = tmp_path_factory.mktemp("faulty")
    opconform("run", *kernels(folder, FAULTY), "--examples", 32, "--out", "run", cwd=folder, status=1)
    return folder


@pytest.mark.parametrize("op", EXPECTED)
def test_one_fault_is_one_finding_with_its_cause(faulty, op):
    found = [(f["verdict"], f["cause"]) for f in findings(faulty / "run") if f["ops"] == [op]]
    assert found == [EXPECTED[op]]


def test_a_mishandled_negative_axis_is_named(faulty):
    causes = [f["cause"] for f in findings(faulty / "run") if f["ops"] == ["sum"]]
    assert causes and all("negative:axis" in cause for cause in causes)


def test_every_failing_row_belongs_to_a_finding(faulty):
    rows = results(faulty / "run")
    failing = rows[~rows.verdict.isin(["pass", "unchecked", "unsupported"])]
    assert failing.finding.value_counts(dropna=False).to_dict() == {
        f["id"]: f["count"] for f in findings(faulty / "run")
    }


def test_another_seed_gives_the_same_ids(faulty):
    options = "--backend", "kernels.py:backend", "--examples", 32, "--seed", 5, "--jobs", 1
    opconform("run", *options, "--out", "other", cwd=faulty, status=1)
    assert {f["id"] for f in findings(faulty / "other")} == {f["id"] for f in findings(faulty / "run")}


def test_scripts_fail_while_the_fault_is_there_and_pass_once_it_is_gone(faulty):
    scripts = sorted(faulty.glob("run/findings/*/repro.py"))
    assert len(scripts) > len(EXPECTED)
    for script in scripts:
        done = run_script(script)
        assert done.returncode == 1 and "expected:" in done.stdout, done.stderr
        assert "actual:" in done.stdout or "nothing to do" in done.stderr, done.stderr
    try:
        kernels(faulty, RIGHT)
        for script in scripts:
            assert run_script(script).returncode == 0, script.read_text()
    finally:
        kernels(faulty, FAULTY)


def test_repro_finds_a_finding_by_id_or_by_its_case_file(faulty):
    [finding] = [f for f in findings(faulty / "run") if f["ops"] == ["exp"]]
    shown = opconform("repro", finding["id"], "--run", "run", cwd=faulty, status=1).stdout
    assert "allowed" in shown and "0.0 *" in shown and "mine: wrong" in shown
    case = f"run/findings/{finding['id']}/case.json"
    listed = opconform(
        "repro", case, "--backend", "kernels.py:backend", "--format", "json", cwd=faulty, status=1
    )
    assert [(entry["backend"], entry["verdict"]) for entry in json.loads(listed.stdout)] == [
        ("mine", "wrong")
    ]


def test_right_kernels_have_no_finding(tmp_path):
    opconform("run", *kernels(tmp_path, RIGHT), "--examples", 16, "--out", "run", cwd=tmp_path, status=0)
    assert findings(tmp_path / "run") == []


def test_one_fault_across_dtypes_is_one_finding(tmp_path):
    backend = kernels(tmp_path, "def greater(x, y): return x >= y", NUMBERS)
    opconform("run", *backend, "--examples", 8, "--out", "run", cwd=tmp_path, status=1)
    ties = [f for f in findings(tmp_path / "run") if f["verdict"] == "wrong"]
    assert [(f["cause"], f["dtypes"]) for f in ties] == [(["ties"], list(NUMBERS))]


def test_a_common_fault_does_not_hide_a_rare_one(tmp_path):
    source = """
    def abs_(x):
        y = np.where(x < 0, x, np.abs(x))
        return y + (x.shape[-1:] == (257,))
    """
    opconform("run", *kernels(tmp_path, source, FLOATS[:2]), "--out", "run", cwd=tmp_path, status=1)
    assert sorted(f["cause"] for f in findings(tmp_path / "run")) == [["length"], ["negative"]]


def test_imprecise_on_some_inputs_and_wrong_on_others_is_one_finding(tmp_path):
    source = "def multiply(x, y): return (x.astype(np.float16) * y.astype(np.float16)).astype(x.dtype)"
    opconform("run", *kernels(tmp_path, source), "--examples", 16, "--out", "run", cwd=tmp_path, status=1)
    assert [f["verdict"] for f in findings(tmp_path / "run")] == ["wrong"]


def test_a_failure_that_does_not_recur_is_kept_as_flaky(tmp_path):
    source = """
    import os
    def negative(x):
        return -x + np.float32(os.urandom(1)[0] < 6)
    """
    opconform("run", *kernels(tmp_path, source), "--examples", 64, "--out", "run", cwd=tmp_path, status=1)
    [finding] = findings(tmp_path / "run")
    assert finding["cause"] == ["flaky"]
    assert run_script(tmp_path / "run" / "findings" / finding["id"] / "repro.py").returncode == 1


SPOILT_BY_EMPTY = """
spoilt = []

def negative(x):
    spoilt.extend([True] * (x.size == 0))
    if spoilt:
        raise RuntimeError("bad state")
    return -x
"""


def test_an_empty_input_that_spoils_later_calls_is_still_the_cause(tmp_path):
    opconform("run", *kernels(tmp_path, SPOILT_BY_EMPTY), "--out", "run", cwd=tmp_path, status=1)
    assert [finding["cause"] for finding in findings(tmp_path / "run") if not finding["elements"]] == [
        ["empty"]
    ]


def test_a_summary_calls_an_output_what_the_case_does(tmp_path):
    backend = kernels(
        tmp_path, "def topk(x, **attrs):\n    return np.zeros((9,) * 6, np.float32), np.zeros(1, np.int64)"
    )
    opconform("run", *backend, "--examples", 1, "--out", "run", cwd=tmp_path, status=1)
    [finding] = findings(tmp_path / "run")
    assert finding["summary"].split()[0] == finding["case"]["nodes"][0]["out"][0]
