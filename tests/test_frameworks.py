"""The main job, briefly, on every framework that is installed."""

import json
import os
import re
import shutil
import subprocess

import pytest
from commands import COMMAND, findings, opconform, results, run_script

from opconform.harness.lanes import lanes_named, why_missing

INSTALLED = {lane.name for lane in lanes_named([]) if lane.backend.engine and not why_missing(lane)}
BRIEFLY = ["--op", "maximum", "--op", "matmul", "--dtype", "float32", "--examples", "2", "--jobs", "1"]

CALLS = "connect,bind,sendto,sendmsg,sendmmsg,execve,openat"


@pytest.fixture(scope="module")
def traced(tmp_path_factory):
    """A run with its own home and temporary folders, under strace if there is one."""
    root = tmp_path_factory.mktemp("traced")
    for name in ("work", "home", "temp"):
        (root / name).mkdir()
    environment = os.environ | {
        "HOME": str(root / "home"),
        "TMPDIR": str(root / "temp"),
        "PYTHONDONTWRITEBYTECODE": "1",
    }
    del environment["ORT_DISABLE_TELEMETRY"]  # opconform must see to that itself
    tracer = ["strace", "-f", "--seccomp-bpf", "-qq", "-y", "-e", f"trace={CALLS}", "-o", root / "trace"]
    command = [*(tracer if shutil.which("strace") else []), *COMMAND, "run", *BRIEFLY]
    done = subprocess.run(command, cwd=root / "work", env=environment, capture_output=True, text=True)
    assert done.returncode in (0, 1), done.stdout + done.stderr
    [run] = (root / "work" / "opconform-runs").iterdir()
    return root, run


def test_every_default_back_end_runs_and_the_run_directory_is_as_documented(traced):
    _, run = traced
    rows = results(run)
    assert set(rows[rows.verdict == "pass"].backend) == INSTALLED
    documented = (
        "program_id case_id op dtype backend lowering device verdict elements checked_elements max_ulp"
    )
    assert {*documented.split(), "compile_seconds", "run_seconds"} <= set(rows)
    info = json.loads((run / "run.json").read_text())
    assert (info["format"], info["seed"], info["status"]) == (1, 0, "complete")
    assert info["cpu"] and "cpu" in info["devices"] and set(info["versions"]) >= INSTALLED
    assert (run / "report.html").stat().st_size


def test_each_finding_is_reproduced_by_its_script_and_by_its_id(traced):
    root, run = traced
    for finding in {f["backend"]: f for f in findings(run) if "flaky" not in f["cause"]}.values():
        done = run_script(run / "findings" / finding["id"] / "repro.py")
        assert done.returncode != 0 and "expected:" in done.stdout, done.stderr
        listed = opconform("repro", finding["id"], "--format", "json", cwd=root / "work", status=1).stdout
        assert [(entry["backend"], entry["verdict"]) for entry in json.loads(listed)] == [
            (finding["backend"], finding["verdict"])
        ]


def test_a_run_leaves_nothing_outside_its_output(traced):
    root, _ = traced
    assert [path.name for name in ("work", "home", "temp") for path in (root / name).iterdir()] == [
        "opconform-runs"
    ]


@pytest.mark.skipif(not shutil.which("strace"), reason="strace is not installed")
def test_a_run_opens_no_connection_and_writes_only_in_its_own_folders(traced):
    root, run = traced
    calls = (root / "trace").read_text().splitlines()
    assert sum("execve(" in call for call in calls) > len(INSTALLED)
    assert [call for call in calls if "AF_INET" in call or re.search(r'execve\(.*"pip"', call)] == []
    opened = [re.search(r"O_(?:WRONLY|RDWR|CREAT).* = \d+<([^>]*)>", call) for call in calls]
    written = {match[1] for match in opened if match}
    assert any(path.startswith(str(run)) for path in written)
    assert {
        path for path in written if not path.startswith((str(run), str(root / "temp"), "/dev/", "/proc/"))
    } == set()


def test_a_missing_framework_is_listed_with_its_install_command_and_the_others_run(tmp_path):
    (tmp_path / "some.py").write_text(
        "from dataclasses import replace\n"
        "from opconform.harness import Backend\n"
        "here = Backend.from_functions('here', {'abs': abs}, dtypes=['float32'])\n"
        "gone = replace(here, name='gone', distributions=('no-such-framework',))\n"
    )
    options = "--backend", "some.py:here", "--backend", "some.py:gone", "--examples", 2, "--out", "run"
    done = opconform("run", *options, cwd=tmp_path, status=3)
    assert "gone is unavailable" in done.stdout and "pip install no-such-framework" in done.stderr
    assert set(results(tmp_path / "run").backend) == {"here"}


def test_the_listings(tmp_path):
    backends = json.loads(opconform("backends", "--format", "json", cwd=tmp_path, status=0).stdout)
    assert all(entry.keys() == {"name", "version", "devices", "available", "reason"} for entry in backends)
    assert {entry["name"] for entry in backends if entry["available"]} >= INSTALLED | {"numpy"}
    ops = json.loads(opconform("ops", "--format", "json", cwd=tmp_path, status=0).stdout)
    [fmod] = [op for op in ops if op["name"] == "fmod"]
    assert (fmod["family"], fmod["aliases"]) == ("elementwise", ["mod"]) and "torch" in fmod["backends"]
    assert "floor_mod" in opconform("ops", cwd=tmp_path, status=0).stdout


@pytest.mark.parametrize(
    ("options", "status", "said"),
    [
        (["--op", "sofmax"], 2, "Did you mean softmax"),
        (["--op", "TransData"], 2, "Ascend"),
        (["--backend", "pytorch"], 2, "Did you mean torch"),
        (["--backend", "absent.py:mine"], 2, "there is no file absent.py"),
        (["--dtype", "float"], 2, "unknown dtype"),
        (["--examples", "3", "--budget", "1m"], 2, "either examples or budget"),
        (["--shard", "3/2"], 2, "shard"),
        (["--op", "exp", "--dtype", "int8"], 2, "no selected op takes"),
        (["--backend", "numpy"], 3, "never scored against itself"),
        (["--backend", "mnn", "--device", "cuda"], 3, "does not run on cuda"),
        (["--out", "."], 2, "never overwrites"),
    ],
    ids=lambda value: " ".join(value) if isinstance(value, list) else "",
)
def test_a_request_that_cannot_be_served_gets_one_message(tmp_path, options, status, said):
    (tmp_path / "kept").touch()
    done = opconform("run", *options, cwd=tmp_path, status=status)
    assert said in done.stderr and "Traceback" not in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["kept"]
