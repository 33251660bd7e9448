"""A back end that dies, hangs or eats memory costs one case, and a run leaves nothing behind."""

import json
import os
import signal
import subprocess
import time

import numpy as np
import psutil
import pytest
from commands import COMMAND, findings, kernels, opconform, results

from opconform.harness.answer import Status
from opconform.harness.lanes import lane_named
from opconform.harness.program import Batch, Node, TensorType
from opconform.harness.runner.client import Runner
from opconform.harness.typecheck import build

MISHAPS = {
    "segfault": ("import ctypes; ctypes.string_at(0)", Status.CRASHED, "SIGSEGV"),
    "abort": ("import os; os.abort()", Status.CRASHED, "SIGABRT"),
    "exit": ("import os; os._exit(0)", Status.CRASHED, "status 0"),
    "hang": ("import time; time.sleep(1e6)", Status.HUNG, "time limit"),
    "memory": ("kept = [np.empty(2**27) for _ in range(10**6)]", Status.CRASHED, "MemoryError"),
    "misnomer": ("raise MemoryError('memcpy_s failed')", Status.RAISED, "memcpy_s"),
    "raise": ("raise SystemExit('no')", Status.RAISED, "SystemExit"),
}


def marked_processes(mark):
    found = []
    for process in psutil.process_iter(["environ", "status"]):
        if (process.info["environ"] or {}).get("TEST_MARK") == mark and process.info["status"] != "zombie":
            found.append(process)
    return found


def environment(tmp_path):
    (tmp_path / "temp").mkdir(exist_ok=True)
    return os.environ | {"TEST_MARK": str(tmp_path), "TMPDIR": str(tmp_path / "temp")}


@pytest.mark.parametrize("mishap", MISHAPS)
def test_a_mishap_is_charged_to_its_own_case(tmp_path, mishap):
    statement, status, said = MISHAPS[mishap]
    kernels(tmp_path, f"def negative(x):\n    if x[0] == 2:\n        {statement}\n    return -x")
    program = build({"x": TensorType("float32", (1,))}, [Node("negative", ("x",), {}, ())])
    batch = Batch(program, (np.arange(5, dtype=np.float32)[:, None],), 5)
    with Runner(lane_named(f"{tmp_path}/kernels.py:backend")) as runner:
        runner.start()
        runner.time_limit = 2
        answers = runner.run(batch, ("default",)).answers
    assert answers[2].status is status and said in answers[2].message
    assert [answer.outputs[0].array()[0] for answer in answers[:2] + answers[3:]] == [0, -1, -3, -4]


def test_a_run_goes_on_after_crashes_and_leaves_nothing_behind(tmp_path):
    source = """
    import os, subprocess
    def negative(x):
        if np.isnan(x).any():
            subprocess.Popen(["sleep", "1000"])
            os.abort()
        return -x
    """
    backend = kernels(tmp_path, source)
    opconform(
        "run", *backend, "--examples", 8, "--out", "run", cwd=tmp_path, env=environment(tmp_path), status=1
    )
    assert [(f["verdict"], f["cause"]) for f in findings(tmp_path / "run")] == [("crash", ["nan"])]
    counts = results(tmp_path / "run").verdict.value_counts()
    assert counts["crash"] == 7 and counts["pass"] > 90
    assert not marked_processes(str(tmp_path))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["kernels.py", "run", "temp"]
    assert not list((tmp_path / "temp").iterdir())


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda s: s.name)
def test_an_interrupted_run_opens_and_resumes(tmp_path, ending):
    source = f"""
    import os, time
    def abs_(x): return x
    def negative(x):
        while not os.path.exists({str(tmp_path / "go")!r}):
            time.sleep(0.05)
        return -x
    """
    options = [*kernels(tmp_path, source), "--examples", "4", "--jobs", "1"]
    run, journal = tmp_path / "run", tmp_path / "run" / "journal.jsonl"
    with subprocess.Popen(
        [*COMMAND, "run", *options, "--out", "run"], cwd=tmp_path, env=environment(tmp_path)
    ) as process:
        wait_until(lambda: journal.exists() and findings(run))
        assert "still going" in opconform("run", "--resume", run, cwd=tmp_path, status=2).stderr
        process.send_signal(ending)
    assert process.returncode == (-9 if ending is signal.SIGKILL else 130)
    wait_until(lambda: not marked_processes(str(tmp_path)))
    assert not list((tmp_path / "temp").iterdir())
    assert set(results(run).op) == {"abs"}
    assert (
        "partial" in opconform("report", "run", "--format", "markdown", cwd=tmp_path, status=0).stdout.lower()
    )
    with journal.open("a") as file:
        file.write('{"key": "cut sho')
    (tmp_path / "go").touch()
    opconform("run", "--resume", run, cwd=tmp_path / "temp", status=1)
    opconform("run", *options, "--out", "whole", cwd=tmp_path, status=1)
    assert sorted(results(run).case_id) == sorted(results(tmp_path / "whole").case_id)
    assert findings(run) == findings(tmp_path / "whole")


def test_a_full_disk_ends_the_run_with_a_message_and_it_resumes(tmp_path):
    source = "def abs_(x): return abs(x)\ndef add(x, y): return x + y"
    command = [*COMMAND, "run", *kernels(tmp_path, source), "--out", "run", "--jobs", "1"]
    # A limit on the size of files stands in for the full disk.
    done = subprocess.run(
        ["bash", "-c", 'ulimit -f 16; exec "$@"', "-", *command], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 3 and "--resume" in done.stderr and "Traceback" not in done.stderr
    assert results(tmp_path / "run").empty
    opconform("run", "--resume", "run", cwd=tmp_path, status=0)
    assert set(results(tmp_path / "run").op) == {"abs", "add"}


def test_a_run_does_not_resume_on_edited_kernels(tmp_path):
    backend = kernels(tmp_path, "def negative(x):\n    return -x")
    opconform("run", *backend, "--examples", 1, "--out", "run", cwd=tmp_path, status=0)
    kernels(tmp_path, "def negative(x):\n    return x")
    assert "began with mine file-" in opconform("run", "--resume", "run", cwd=tmp_path, status=2).stderr


def test_repro_goes_on_without_a_default_framework_that_does_not_start(tmp_path):
    pytest.importorskip("onnxruntime")
    for module in ("torch", "mindspore", "tvm", "MNN"):
        (tmp_path / f"{module}.py").write_text("raise ImportError('a broken build')")
    case = {
        "inputs": {"x": {"dtype": "float32", "data": [1]}},
        "nodes": [{"op": "abs", "args": ["x"], "out": ["y"]}],
    }
    (tmp_path / "case.json").write_text(json.dumps(case))
    said = opconform("repro", "case.json", cwd=tmp_path, status=0).stdout
    assert "onnxruntime: pass" in said and "torch is unavailable" in said
    opconform("repro", "case.json", "--backend", "torch", cwd=tmp_path, status=3)


def test_workers_share_one_import_of_a_framework(tmp_path):
    log = tmp_path / "imports"
    functions = "".join(f"def {op}(x):\n    return np.{op}(x)\n" for op in ("negative", "floor", "ceil"))
    backend = kernels(tmp_path, f"print('imported', file=open({str(log)!r}, 'a'), flush=True)\n{functions}")
    opconform("run", *backend, "--jobs", 3, "--out", "run", cwd=tmp_path, status=0)
    assert len(log.read_text().split()) == 2  # the coordinator reads the file too


@pytest.mark.parametrize("ending", ["os.abort()", "sys.exit('no AVX here')"])
def test_a_framework_that_dies_in_its_import_has_its_last_words_told(tmp_path, ending):
    pytest.importorskip("torch")
    (tmp_path / "torch.py").write_text(f"import os, sys\nprint('no AVX here', file=sys.stderr)\n{ending}")
    options = ["--backend", "torch", "--op", "abs", "--op", "exp", "--jobs", 2]
    assert (
        "no AVX here" in opconform("run", *options, cwd=tmp_path, status=3, env=environment(tmp_path)).stderr
    )
    assert not list((tmp_path / "temp").iterdir())
