"""Runs on ONNX models, which the tests build themselves."""

import json
import pickle

import numpy as np
import pytest
from cases import reference
from commands import findings, kernels, opconform, results

from opconform.harness.campaign import Campaign
from opconform.harness.errors import BadInput
from opconform.harness.files import validated
from opconform.harness.model import ModelSpec, load_model, model_cases
from opconform.harness.request import Request

onnx = pytest.importorskip("onnx")

KERNELS = """
def take(x, indices, *, axis): return np.take(x, indices, axis)
def matmul(x, y): return x @ y
def negative(x): return -x
def relu(x): return np.clip(x, 0, 6)
"""


def weights(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


def save(folder, signature, body, opset=17, external=False, **tensors):
    text = f'<ir_version: 8, opset_import: ["": {opset}, "custom": 1]> model {signature} {{ {body} }}'
    model = onnx.parser.parse_model(text)
    model.graph.initializer.extend(onnx.numpy_helper.from_array(a, name) for name, a in tensors.items())
    for node in model.graph.node:
        node.name = f"to_{node.output[0]}"
    path = folder / "model.onnx"
    onnx.save(model, path, save_as_external_data=external, location="weights.bin", size_threshold=0)
    return path


@pytest.fixture
def encoder(tmp_path):
    """Only `to_large` gets values past 6."""
    body = """rows = Gather(table, ids)  small = Relu(rows)  scores = MatMul(small, w)  large = Relu(scores)
              bent = Atan(large)  y = Neg(bent)  z = Neg(bent)"""
    signature = "(int64[batch, sequence] ids) => (float y, float z)"
    return save(tmp_path, signature, body, external=True, table=weights(50, 4), w=40 * weights(4, 4))


def test_a_planted_fault_is_traced_to_its_node(encoder, tmp_path):
    backend = kernels(tmp_path, KERNELS)
    done = opconform("run", "--model", encoder, *backend, "--out", "run", cwd=tmp_path, status=1)
    run = tmp_path / "run"
    assert [(finding["ops"], finding["nodes"]) for finding in findings(run)] == [(["relu"], ["to_large"])]
    model = json.loads((run / "run.json").read_text())["model"]
    assert model["untested"] == [{"name": "to_bent", "kind": "Atan", "reason": "it has no canonical op"}]
    assert model["tested"] == {"mine": ["to_large", "to_rows", "to_scores", "to_small", "to_y", "to_z"]}
    assert len(results(run)) == 5
    for text in (done.stdout, (run / "report.html").read_text()):
        assert "mine tested 6 of 7" in text and "to_bent" in text and "to_large" in text
    opconform("accept", "run", "--baseline", "known.json", cwd=tmp_path, status=0)
    opconform("run", "--model", encoder, *backend, "--baseline", "known.json", cwd=tmp_path, status=0)


def test_a_dask_cluster_traces_it_to_the_same_node(encoder, tmp_path):
    distributed = pytest.importorskip("distributed")
    options = "--model", encoder.name, *kernels(tmp_path, KERNELS), "--out", "run"
    with distributed.LocalCluster(
        n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as cluster:
        opconform("run", *options, "--scheduler", cluster.scheduler_address, cwd=tmp_path, status=1)
    assert [(f["ops"], f["nodes"]) for f in findings(tmp_path / "run")] == [(["relu"], ["to_large"])]


def test_a_fault_in_a_large_table_is_shrunk(tmp_path):
    path = save(tmp_path, "(int64[32] ids) => (float y)", "y = Gather(table, ids)", table=weights(3000, 64))
    source = (
        "def take(x, indices, *, axis): return x.take(np.int8(indices) if len(x) > 200 else indices, axis)"
    )
    opconform("run", "--model", path, *kernels(tmp_path, source), "--out", "run", cwd=tmp_path, status=1)
    (finding,) = findings(tmp_path / "run")
    assert finding["nodes"] == ["to_y"] and finding["elements"] < 1000


def test_a_filtered_run_resumes_unless_the_model_has_changed(encoder, tmp_path):
    backend = kernels(tmp_path, "def negative(x): return -x")
    options = "--model", encoder.name, "--op", "negative", "--op", "matmul", "--out", "run"
    opconform("run", *options, *backend, cwd=tmp_path, status=0)
    run = tmp_path / "run"
    journal = run / "journal.jsonl"
    journal.write_text(journal.read_text().splitlines(keepends=True)[0])
    opconform("run", "--resume", ".", cwd=run, status=0)
    model = json.loads((run / "run.json").read_text())["model"]
    assert (model["tested"], model["missed"]) == ({"mine": ["to_y", "to_z"]}, {"mine": ["to_scores"]})
    (tmp_path / "weights.bin").write_bytes((tmp_path / "weights.bin").read_bytes()[:-4] + bytes(4))
    assert "changed" in opconform("run", "--resume", ".", cwd=run, status=2).stderr


def test_shards_add_up(encoder, tmp_path):
    options = "--model", encoder, *kernels(tmp_path, KERNELS)
    for shard in "12":
        opconform("run", *options, "--shard", f"{shard}/2", "--out", shard, cwd=tmp_path)
    done = opconform("report", "1", "2", "--format", "markdown", cwd=tmp_path, status=0)
    assert "mine tested 6 of 7" in done.stdout and "No verdict" not in done.stdout


def test_a_model_without_canonical_ops_is_no_success(tmp_path):
    path = save(tmp_path, "(float[2] x) => (float y)", "y = Atan(x)")
    done = opconform("run", "--model", path, *kernels(tmp_path, KERNELS), cwd=tmp_path, status=3)
    assert "Not tested: Atan at to_y" in done.stdout and "nothing was tested" in done.stderr


def test_cases_have_the_real_weights_and_activations(encoder):
    cases = {tuple(nodes): case for case, nodes in model_cases(encoder, dims={"sequence": 200})}
    (ids,) = cases["to_rows",].inputs
    assert ids.shape == (1, 200) and 0 <= ids.min() < 5 and 45 < ids.max() < 50
    scores = cases["to_scores",]
    assert list(scores.program.constants) == ["y"]
    np.testing.assert_array_equal(scores.values["y"], 40 * weights(4, 4))
    activations = np.maximum(weights(50, 4)[ids], 0)
    np.testing.assert_array_equal(scores.inputs[0], activations)
    bent = np.arctan(np.maximum(activations @ scores.values["y"], 0))
    np.testing.assert_allclose(cases["to_y", "to_z"].inputs[0], bent, atol=1e-4)


def test_tasks_name_the_model_instead_of_holding_it(tmp_path, monkeypatch):
    path = save(tmp_path, "(float[1, 300] x) => (float y)", "y = MatMul(x, w)", w=weights(300, 300))
    monkeypatch.chdir(tmp_path)
    campaign = Campaign(Request(model=str(path), backends=kernels(tmp_path, KERNELS)[1:]))
    (task,) = campaign.schedule.tasks()
    assert len(pickle.dumps(task)) < 5000


@pytest.mark.parametrize(
    ("opset", "shape", "body", "tensors"),
    [
        (11, "2, 3, 4", "y = Softmax<axis=1>(x)", {}),
        (11, "2, 3, 4", "y = ReduceMean<axes=[-1]>(x)", {}),
        (11, "2, 3", "y = Unsqueeze<axes=[0, 3]>(x)", {}),
        (9, "2, 3", "y = Clip<min=-0.5, max=0.25>(x)", {}),
        (9, "4, 5", "y = Slice<starts=[1], ends=[100], axes=[1]>(x)", {}),
        (10, "2, 3", "y = Pad<pads=[0, 1, 2, 0], value=3.0>(x)", {}),
        (11, "2, 5", "a, y = Split<axis=1, split=[2, 3]>(x)", {}),
        (13, "1, 2, 9", "y = Conv<pads=[2, 1], strides=[2]>(x, w)", {"w": weights(3, 2, 3)}),
        (13, "1, 2, 6, 7", 'y = Conv<auto_pad="SAME_LOWER">(x, w)', {"w": weights(3, 2, 2, 4)}),
        (13, "3, 2", "y = Gemm<transA=1, alpha=0.5>(x, w, c)", {"w": weights(3, 4), "c": weights(2, 1)}),
        (13, "4, 5", "y = GatherElements<axis=1>(x, i)", {"i": np.array([[4, 0], [-1, 2]])}),
        (13, "2, 3", "s = Shape(x)  r = Concat<axis=0>(s, one)  y = Reshape(x, r)", {"one": np.array([1])}),
        (
            14,
            "3, 2, 4",
            "y = GRU<hidden_size=2, linear_before_reset=1>(x, w, r, b)",
            {"w": weights(1, 6, 4), "r": weights(1, 6, 2), "b": weights(1, 12)},
        ),
        (
            14,
            "3, 2, 4",
            "y = LSTM<hidden_size=2>(x, w, r, b)",
            {"w": weights(1, 8, 4), "r": weights(1, 8, 2), "b": weights(1, 16)},
        ),
        (
            17,
            "2",
            """c = If(yes) <then_branch = a() => (float[2] p) { p = Neg(x) },
                            else_branch = b() => (float[2] q) { q = Abs(x) }>  y = Exp(c)""",
            {"yes": np.array(True)},
        ),
    ],
)
def test_programs_compute_what_onnx_runtime_makes_of_the_model(tmp_path, opset, shape, body, tensors):
    runtime = pytest.importorskip("onnxruntime")
    path = save(tmp_path, f"(float[{shape}] x) => (float[] y)", body, opset, **tensors)
    x = weights(*map(int, shape.split(",")))
    np.savez(tmp_path / "inputs.npz", x=x)
    (expected,) = runtime.InferenceSession(path, providers=["CPUExecutionProvider"]).run(None, {"x": x})
    outputs = reference(load_model(ModelSpec(str(path), str(tmp_path / "inputs.npz"))).nodes[-1].case)
    np.testing.assert_allclose(outputs[-1], expected, rtol=1e-4, atol=1e-5, strict=True)


def test_nodes_after_an_unknown_op_get_stand_ins_if_shapes_are_known(tmp_path):
    body = "a = custom.Known(x)  b = Relu(a)  y = Neg(b)  c = custom.Unknown(x)  z = Neg(c)"
    path = save(tmp_path, "(float[batch, 3] x) => (float y, float z) <float[batch, 3] a>", body)
    nodes = {node.name: node for node in load_model(ModelSpec(str(path), dims=(("batch", 2),))).nodes}
    assert [name for name, node in nodes.items() if node.stand_in] == ["to_b", "to_y"]
    assert nodes["to_y"].case.inputs[0].shape == (2, 3)
    assert "custom" in nodes["to_a"].case and "could not be computed" in nodes["to_z"].case


def test_generated_masks_end_in_padding(tmp_path):
    path = save(tmp_path, "(int64[2, 8] attention_mask) => (int64 y)", "y = Neg(attention_mask)")
    ((case, _),) = model_cases(path)
    assert case.inputs[0].tolist() == [[1, 1, 1, 1, 1, 1, 0, 0]] * 2


@pytest.mark.parametrize(
    ("arrays", "dims", "message"),
    [
        ({}, {}, "lacks the input 'ids'"),
        ({"ids": [[1]], "other": [1]}, {}, "no input 'other'"),
        ({"ids": [1, 2]}, {}, r"shape \[2\]"),
        ({"ids": [[1, 2]]}, {"sequence": 3}, "sequence=3"),
        ({"ids": [[1.5]]}, {}, "does not fit int64"),
        ({"ids": [[50]]}, {}, "table of 50 rows"),
        ({"ids": np.array([{}])}, {}, "pickled"),
        ({"ids": [["a"]]}, {}, "not numbers"),
        (None, {"sequense": 3}, "Did you mean sequence"),
        (None, {"sequence": 10**9}, "past the limit"),
    ],
)
def test_bad_inputs_are_refused(encoder, tmp_path, arrays, dims, message):
    if arrays is not None:
        np.savez(tmp_path / "inputs.npz", **arrays)
    with pytest.raises(BadInput, match=message):
        list(model_cases(encoder, None if arrays is None else tmp_path / "inputs.npz", dims))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("model.onnx", b"not a model", "not an ONNX model"),
        ("model.onnx", b"", "not an ONNX model"),
        ("weights.bin", b"cut short", "cannot read the tensor"),
        ("weights.bin", None, "cannot read the tensor"),
        ("model.onnx", None, "no such file"),
        ("inputs.npz", b"not an archive", "not an .npz file"),
    ],
)
def test_bad_files_are_refused(encoder, tmp_path, name, content, message):
    np.savez(tmp_path / "inputs.npz", ids=[[1]])
    (tmp_path / name).unlink()
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(BadInput, match=message):
        list(model_cases(encoder, tmp_path / "inputs.npz"))


@pytest.mark.parametrize(
    "options", [{"dims": ["n=2"]}, {"model": "m", "dims": ["n=0"]}, {"model": "m", "budget": "1m"}]
)
def test_options_that_make_no_sense_are_refused(options):
    with pytest.raises(BadInput):
        validated(options, Request)


def test_an_open_size_gets_one_message(tmp_path):
    path = save(tmp_path, "(float[batch, width] x) => (float y)", "y = Neg(x)")
    done = opconform("run", "--model", path, *kernels(tmp_path, KERNELS), cwd=tmp_path, status=2)
    assert "--dim 'width=N'" in done.stderr and len(done.stderr.splitlines()) == 1
    assert not (tmp_path / "opconform-runs").exists()
