"""Runs on each GPU device that is present as hardware, or that `OPCONFORM_TEST_DEVICES` names."""

import json
import os

import pandas as pd
import pytest
from commands import opconform, results

from opconform.harness.lanes import hardware

NAMED = os.environ.get("OPCONFORM_TEST_DEVICES", "").split()
BRIEFLY = [
    "--op=add",
    "--op=relu",
    "--op=sum",
    "--op=matmul",
    "--op=softmax",
    "--dtype=float32",
    "--examples=6",
]


@pytest.mark.parametrize(("backend", "device"), [("torch", "cuda"), ("onnxruntime", "webgpu")])
def test_a_device_runs_beside_the_cpu(tmp_path, backend, device):
    if device not in NAMED + hardware():
        pytest.skip(f"there is no {device} device")
    devices = "--device", "cpu", "--device", device
    done = opconform("run", "--backend", backend, *devices, *BRIEFLY, "--out", "run", cwd=tmp_path)
    if done.returncode == 3 and device not in NAMED and "is unavailable" in done.stdout:
        pytest.skip(f"this build of {backend} cannot use the {device} device")
    assert done.returncode in (0, 1), done.stdout + done.stderr
    rows = results(tmp_path / "run").query("device == @device")
    assert (rows.verdict == "pass").groupby(rows.op).mean().min() > 0.5
    differences = pd.read_parquet(tmp_path / "run" / "differences.parquet")
    assert differences[differences.second == f"{backend}/{device}"].shared_cases.sum() > 200
    lanes = json.loads((tmp_path / "run" / "run.json").read_text())["lanes"]
    assert lanes[0]["facts"] != lanes[1]["facts"]


@pytest.mark.skipif("cuda" in hardware(), reason="there is a CUDA device")
def test_a_device_that_is_not_there_gives_the_reason(tmp_path):
    done = opconform("run", "--backend", "torch", "--device", "cuda", cwd=tmp_path, status=3)
    assert "torch/cuda" in done.stderr and "CUDA" in done.stderr
    assert not list(tmp_path.iterdir())
