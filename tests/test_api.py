"""The Python API, used as its page describes."""

import os
import pkgutil
import signal
import subprocess
import sys

import numpy as np
import pytest
from commands import opconform, run_script
from hypothesis import Phase, find, given, settings
from hypothesis import strategies as st

from opconform import harness
from opconform.harness import (
    Backend,
    BadInput,
    CannotRun,
    Example,
    assert_allowed,
    check,
    examples_of,
    load_run,
    run,
)
from opconform.harness.registry import all_ops

X = np.array([[1, -2, 3]], np.float32)
SEEDED = settings(derandomize=True, database=None, deadline=None, phases=[Phase.generate, Phase.shrink])

forgets_the_sign = Backend.from_functions("signless", {"abs": lambda x: x}, dtypes=["float32"])


def adding(offset):
    def negative(x):
        return offset - x

    return Backend.from_functions("shifted", {"negative": negative}, dtypes=["float32"])


def script_fails_by_its_values(results):
    script = run_script(results.path.absolute() / "findings" / results.findings.id[0] / "repro.py")
    assert script.returncode == 1 and "actual:" in script.stdout, script.stderr


def test_every_public_name_is_there_and_none_is_imported_early():
    modules = {module.name for module in pkgutil.iter_modules(harness.__path__)}
    assert not modules & set(harness.__all__), "importing the module would replace the name"
    assert set(harness.__all__) == set(harness._HOMES)
    assert all(getattr(harness, name) is not None for name in harness.__all__)
    code = (
        "import sys, opconform.harness as api; assert 'numpy' not in sys.modules;"
        "api.Backend, api.Conformance, api.Op;"
        "assert not {'pandas', 'hypothesis', 'pytest'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_check_judges_objects_and_survives_their_crashes(capfd):
    def crash(x):
        print("going down")
        os.kill(os.getpid(), signal.SIGSEGV)

    crashing = Backend.from_functions("crashing", {"negative": crash})
    table = check("negative", X, backends=["numpy", adding(1), crashing, forgets_the_sign])
    verdicts = {"numpy": "pass", "shifted": "wrong", "crashing": "crash", "signless": "unsupported"}
    assert dict(zip(table.backend, table.verdict)) == verdicts
    assert (table.outputs[1][0] == 1 - X).all() and (table.expected[1][0] == -X).all()
    assert "going down" in table.detail[2] and capfd.readouterr() == ("", "")
    assert list(check("negative", X, backends=adding(0)).verdict) == ["pass"]


def test_check_takes_arrays_and_attributes_as_numpy_users_write_them():
    mine = Backend.from_functions("mine", {"sum": np.sum})
    strided = X.astype(">f4").T[::-1]
    [row] = check("sum", strided, axis=np.int64(0), keepdims=np.True_, backends=mine).itertuples()
    assert row.verdict == "pass" and row.outputs[0].tolist() == [[2]]
    assert Example.of("cast", X, dtype=np.int8).expected[0].dtype == np.int8


@pytest.mark.parametrize(
    ("call", "said"),
    [
        (lambda: check("sofmax", X), "Did you mean softmax"),
        (lambda: check("softmax", X, dim=1), "no attribute 'dim'"),
        (lambda: check("add", X), "but got 1"),
        (lambda: check("add", X, X.astype(int)), "one dtype"),
        (lambda: check("abs", ["a"]), "has dtype"),
        (lambda: check("abs", X, backends=[np.abs]), "a name, a spec or a Backend"),
        (lambda: check("negative", X, backends=[adding(0), adding(1)]), "two back ends are called"),
        (lambda: examples_of("exp", "int8"), "not defined for int8"),
        (lambda: run(examples=2, budget=3), "either examples or budget"),
        (lambda: load_run("nowhere"), "not a run directory"),
    ],
)
def test_bad_input_gets_a_plain_message(call, said):
    with pytest.raises(BadInput, match=said):
        call()


def test_a_named_device_that_is_missing_raises():
    with pytest.raises(CannotRun, match="does not run on cuda"):
        check("negative", X, backends=adding(0), devices="cuda")


def test_a_run_of_a_closure_gives_tables_and_a_script_that_stands_alone(tmp_path):
    results = run(backends=adding(1), examples=2, jobs=1, out=tmp_path / "run")
    assert list(results.findings.op) == ["negative"] and results.findings.new.all()
    again = load_run(str(tmp_path / "run"))
    assert again.info.status == "complete" and (again.path / "report.html").exists()
    assert (again.results.verdict == "wrong").sum() == again.tables["cells"].wrong.sum() > 0
    script_fails_by_its_values(results)
    done = opconform("repro", results.findings.id[0], "--run", results.path, cwd=tmp_path, status=2)
    assert "name it with --backend" in done.stderr


def test_an_object_of_a_module_is_found_again_after_the_run(tmp_path):
    results = run(backends=forgets_the_sign, examples=2, jobs=1, out=tmp_path / "run")
    assert results.info.request.backends == (f"{__file__}:forgets_the_sign",)
    opconform("accept", results.path, "--baseline", "known.json", cwd=tmp_path, status=0)
    gated = run(
        backends=forgets_the_sign, examples=2, baseline=tmp_path / "known.json", out=tmp_path / "gated"
    )
    assert list(gated.findings.new) == [False]


def test_a_script_tests_its_own_torch_kernel_after_using_threads(tmp_path):
    pytest.importorskip("torch")
    (tmp_path / "main.py").write_text(
        "import numpy as np, torch\n"
        "from opconform.harness import Backend, check\n"
        "torch.set_num_threads(2)\n"
        "x = np.ones(2**18, np.float32)\n"
        "negative = lambda x: (-torch.from_numpy(x)).numpy()\n"
        "negative(x)\n"
        "print(*check('negative', x, backends=Backend.from_functions('t', {'negative': negative})).verdict)\n"
    )
    done = subprocess.run([sys.executable, "main.py"], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout == "pass\n", done.stderr


KERNELS = """
from __future__ import annotations
from dataclasses import dataclass, replace
{statement}
import sibling

@dataclass
class Scaled:
    factor: float

    def __call__(self, x):
        return sibling.negative(x) * self.factor

mine = replace({spelt}.from_functions("mine", {{"negative": Scaled(1.0)}}, dtypes=["float32"]), time_limit=20)
"""


def write_kernels(folder, body, statement="from opconform.harness import Backend", spelt="Backend"):
    folder.mkdir()
    (folder / "kernels.py").write_text(KERNELS.format(statement=statement, spelt=spelt))
    (folder / "sibling.py").write_text(f"def negative(x):\n    return {body}\n")
    return f"{folder}/kernels.py:mine"


@pytest.mark.parametrize(
    ("statement", "spelt"),
    [
        ("from opconform.harness import FLOATS, Backend, Conformance", "Backend"),
        ("import opconform.harness", "opconform.harness.Backend"),
        ("from opconform import harness", "harness.Backend"),
    ],
)
def test_a_script_loads_the_kernels_however_they_import_us(tmp_path, statement, spelt):
    spec = write_kernels(tmp_path / "code", "x", statement, spelt)
    results = run(backends=spec, examples=1, out=tmp_path / "run")
    script_fails_by_its_values(results)
    (tmp_path / "code" / "sibling.py").write_text("from numpy import negative\n")
    assert run_script(next(results.path.glob("findings/*/repro.py"))).returncode == 0


def test_a_module_on_a_path_of_our_own_reaches_the_runner_and_the_script(tmp_path, monkeypatch):
    write_kernels(tmp_path / "code", "x")
    (tmp_path / "code" / "kernels.py").rename(tmp_path / "code" / "kernels_on_the_path.py")
    monkeypatch.syspath_prepend(tmp_path / "code")
    script_fails_by_its_values(run(backends="kernels_on_the_path:mine", examples=1, out=tmp_path / "run"))


def test_two_versions_of_a_file_each_get_their_own_sibling(tmp_path):
    old, new = write_kernels(tmp_path / "old", "x"), write_kernels(tmp_path / "new", "-x")
    with (tmp_path / "new" / "sibling.py").open("a") as sibling, open(new.removesuffix(":mine"), "a") as file:
        sibling.write("ADDED = 1\n")
        file.write("sibling.ADDED\n")
    assert list(check("negative", X, backends=[f"old={old}", f"new={new}"]).verdict) == ["wrong", "pass"]


@pytest.mark.parametrize(
    ("actual", "said"),
    [
        (-X.astype(float), "wrong dtype: float64 instead of float32"),
        (-X[0], r"wrong shape: \(3,\) instead of \(1, 3\)"),
        ((-X, -X), "wrong number of outputs: 2 instead of 1"),
        (-abs(X), r"wrong values .*1 of 3 not allowed. At \[0, 1\] it gives -2.0, allowed is 2.0"),
    ],
)
def test_dtype_shape_and_values_each_have_their_message(actual, said):
    assert assert_allowed(-X, "negative", X) == "pass"
    with pytest.raises(AssertionError, match=said):
        assert_allowed(actual, "negative", X)


def test_a_verdict_can_be_tolerated_and_an_example_is_safe_from_its_kernel():
    example = Example.of("exp", X)
    example.arrays[0].fill(0)
    nearly = np.exp(X) * np.float32(1.00001)
    assert example.assert_allowed(nearly, tolerate=["imprecise"]) == "imprecise"
    with pytest.raises(AssertionError, match="verdict: imprecise"):
        example.assert_allowed(nearly)
    assert eval(repr(example)).case.id == example.case.id


@pytest.mark.parametrize("family", sorted({op.family for op in all_ops().values()}))
@settings(SEEDED, max_examples=40)
@given(data=st.data())
def test_examples_are_valid_calls(family, data):
    op = data.draw(st.sampled_from([op.name for op in all_ops().values() if op.family == family]))
    example = data.draw(examples_of(op, finite=True))
    assert all(np.isfinite(array).all() for array in example.arrays)
    assert_allowed(example.expected, op, *example.arrays, **example.attrs)


def test_examples_shrink_in_shape_and_values():
    past_one_vector = find(
        examples_of("abs"),
        lambda e: max(e.arrays[0].shape, default=0) > 16 and e.arrays[0].size,
        settings=SEEDED,
    )
    assert past_one_vector.arrays[0].ravel().tolist() == [1.0] * 17
    overflowing = find(examples_of("softmax", "float32"), lambda e: (e.arrays[0] > 89).any(), settings=SEEDED)
    assert overflowing.arrays[0].size <= 8
