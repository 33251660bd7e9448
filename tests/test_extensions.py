"""Another package's ops and back ends, found through its entry points."""

import json
import os
from pathlib import Path

import pytest
from commands import findings, opconform, results, run_script

ACME = Path(__file__).with_name("third_party")


def having(*folders):
    return os.environ | {"PYTHONPATH": os.pathsep.join(map(str, folders))}


@pytest.fixture
def careless(tmp_path):
    """A package of which no entry point is usable."""
    info = tmp_path / "site" / "careless-1.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: careless\nVersion: 1\n")
    (info / "entry_points.txt").write_text(
        "[opconform.suites]\nraises = raises:catalogue\nnumber = math:pi\nclash = clash:catalogue\n"
        "[opconform.backends]\nraises = raises:backend\nnumber = math:pi\nnumpy = raises:numpy\n"
    )
    (info.parent / "raises.py").write_text("raise OSError('libcareless.so is missing')")
    (info.parent / "clash.py").write_text(
        "from dataclasses import replace\n"
        "from opconform.harness import Catalogue\n"
        "from opconform.suites import catalogue as ours\n"
        "catalogue = Catalogue([replace(op, family='stolen') for op in ours.ops if op.name == 'abs'])\n"
    )
    return info.parent


def test_its_op_and_back_end_run_beside_a_broken_package(tmp_path, careless):
    options = "--backend", "acme", "--dtype", "float32", "--examples", 4, "--jobs", 1, "--out", "run"
    done = opconform("run", *options, cwd=tmp_path, status=1, env=having(careless, ACME))
    assert "Traceback" not in done.stderr
    rows = results(tmp_path / "run")
    assert set(rows[rows.op == "acme_axpy"].verdict) - {"unchecked"} == {"pass"}
    assert json.loads((tmp_path / "run" / "run.json").read_text())["versions"]["acme"] == "1.0"
    [finding] = findings(tmp_path / "run")
    assert finding["ops"] == ["negative"]
    script = run_script(tmp_path / "run" / "findings" / finding["id"] / "repro.py")
    assert script.returncode == 1 and "actual:" in script.stdout, script.stderr


def test_a_broken_entry_point_is_reported_and_displaces_nothing(tmp_path, careless):
    environment = having(careless, ACME)
    done = opconform("ops", "--format", "json", cwd=tmp_path, status=0, env=environment)
    ops = {op["name"]: op for op in json.loads(done.stdout)}
    assert ops["abs"]["family"] == "elementwise" and "acme" in ops["acme_axpy"]["backends"]
    for cause in ("libcareless.so is missing", "not a Catalogue", "already an op called abs"):
        assert cause in done.stderr
    done = opconform("backends", "--format", "json", cwd=tmp_path, status=0, env=environment)
    backends = {entry["name"]: entry for entry in json.loads(done.stdout)}
    assert [backends[name]["available"] for name in ("acme", "numpy", "raises", "number")] == [1, 1, 0, 0]
    assert "libcareless.so is missing" in backends["raises"]["reason"]


def test_naming_a_broken_back_end_says_why(tmp_path, careless):
    done = opconform("run", "--backend", "raises", cwd=tmp_path, status=3, env=having(careless))
    assert "raises: raises could not be loaded: OSError: libcareless.so is missing" in done.stderr
