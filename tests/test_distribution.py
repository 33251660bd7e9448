"""A run gives the same verdicts however its tasks are spread: over workers, shards or a Dask cluster."""

import json
import os
import signal
import subprocess
import time

import pandas as pd
import pytest
from commands import COMMAND, findings, kernels, opconform, results

SOURCE = """
import os, time
def _gate():
    while os.path.exists({hold!r}):
        time.sleep(0.05)
def abs_(x): return x
def add(x, y): return x + y
def maximum(x, y): _gate(); return np.fmax(x, y)
def minimum(x, y): _gate(); return np.minimum(x, y)
def negative(x): return -x
"""


def verdicts(*runs):
    rows = pd.concat([results(run) for run in runs])
    return sorted(zip(rows.case_id, rows.backend, rows.verdict))


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    folder = tmp_path_factory.mktemp("spread")
    backend = kernels(folder, SOURCE.format(hold=str(folder / "hold")), ["float32", "int32"])
    options = [*backend, "--seed", "3", "--examples", "6"]
    opconform("run", *options, "--jobs", 1, "--out", "local", cwd=folder, status=1)
    return folder, options


def test_the_number_of_jobs_changes_no_verdict(local):
    folder, options = local
    opconform("run", *options, "--jobs", 3, "--out", "three", cwd=folder, status=1)
    assert verdicts(folder / "three") == verdicts(folder / "local")


def test_shards_add_up_to_the_whole_run(local):
    folder, options = local
    for shard in (1, 2):
        opconform("run", *options, "--shard", f"{shard}/2", "--out", f"shard{shard}", cwd=folder)
    assert verdicts(folder / "shard1", folder / "shard2") == verdicts(folder / "local")
    merged = opconform("report", "shard1", "shard2", "--format", "csv", cwd=folder, status=0).stdout
    whole = opconform("report", "local", "--format", "csv", cwd=folder, status=0).stdout
    assert [line.split(",")[:6] for line in merged.splitlines()] == [
        line.split(",")[:6] for line in whole.splitlines()
    ]


def test_a_dask_cluster_gives_the_same_verdicts_though_a_worker_is_killed(local):
    distributed = pytest.importorskip("distributed")
    folder, options = local
    cluster = distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    )
    with cluster, distributed.Client(cluster) as client:
        (folder / "hold").touch()
        command = [*COMMAND, "run", *options, "--scheduler", cluster.scheduler_address, "--out", "dask"]
        with subprocess.Popen(command, cwd=folder) as process:
            journal, deadline = folder / "dask" / "journal.jsonl", time.monotonic() + 120
            while not (
                journal.exists()
                and journal.read_text().count("\n") >= 2
                and any(client.processing().values())
            ):
                assert time.monotonic() < deadline and process.poll() is None
                time.sleep(0.05)
            busy = next(worker for worker, tasks in client.processing().items() if tasks)
            os.kill(client.run(os.getpid)[busy], signal.SIGKILL)
            (folder / "hold").unlink()
    assert process.returncode == 1
    assert verdicts(folder / "dask") == verdicts(folder / "local")
    assert [f["id"] for f in findings(folder / "dask")] == [f["id"] for f in findings(folder / "local")]
    [host] = json.loads((folder / "dask" / "run.json").read_text())["hosts"]
    assert host["machine"]["cpu"] and "mine" in host["backends"]


PICKY = """
import os
from dataclasses import replace
from opconform.harness import Backend
from opconform.harness.errors import CannotRun
from opconform.harness.functions import FunctionEngine

class Picky(FunctionEngine):
    def __init__(self, device, threads):
        if device == "cuda" and "HAS_CARD" not in os.environ:
            raise CannotRun("no card")
        super().__init__(device, threads)

functions = dict.fromkeys(["abs"], abs) | {"negative": lambda x: -x, "add": lambda x, y: x + y}
plain = Backend.from_functions("picky", functions, dtypes=["float32"])
backend = replace(plain, engine=Picky, devices=("cpu", "cuda"))
"""


def test_tasks_for_a_device_go_only_to_the_workers_that_have_it(tmp_path):
    distributed = pytest.importorskip("distributed")
    (tmp_path / "picky.py").write_text(PICKY)
    cluster = distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    )
    with cluster, distributed.Client(cluster) as client:
        client.run(exec, "import os; os.environ['HAS_CARD'] = '1'", workers=list(client.nthreads())[:1])
        options = "--backend", "picky.py:backend", "--device", "cpu", "--device", "cuda", "--examples", 2
        opconform(
            "run", *options, "--scheduler", cluster.scheduler_address, "--out", "run", cwd=tmp_path, status=0
        )
    rows = results(tmp_path / "run")
    assert sorted(rows[rows.device == "cuda"].case_id) == sorted(rows[rows.device == "cpu"].case_id) != []
