"""MNN's two routes. Its ops run only in runners and scripts, because many of them corrupt the heap."""

import pickle
import subprocess
import sys

import numpy as np
import pytest
from cases import array, one_op

from opconform.adapters import mnn
from opconform.adapters.mnn import tensors
from opconform.adapters.mnn.onnx_table import BAKED
from opconform.harness.answer import Status
from opconform.harness.lanes import lane_named, why_missing
from opconform.harness.oracle import Expectation
from opconform.harness.program import Buffer, Node
from opconform.harness.registry import all_ops
from opconform.harness.runner.client import Runner
from opconform.harness.typecheck import build_case
from opconform.harness.verdict import Verdict

BACKENDS = [mnn.converter, mnn.expressions]

MATRIX = array([[1, -2, 3], [4, 5, -6]])
IMAGE = array(np.arange(60).reshape(1, 3, 4, 5) % 7)

CASES = {
    "bool out": one_op("greater", MATRIX, array([2, 2, 2])),
    "bool in": one_op("where", array([True, False, True], "bool"), MATRIX, -MATRIX),
    "index out": one_op("argmax", MATRIX, axis=1),
    "index in": one_op("take", MATRIX, array([2, -3], "int64"), axis=1),
    "int8": one_op("permute_dims", array([[-128, 127, -1]], "int8"), axes=(1, 0)),
    "uint8": one_op("permute_dims", array([[0, 255, 128]], "uint8"), axes=(1, 0)),
    "rank 0": one_op("add", array(1.5), array(2)),
    "empty": one_op("negative", array(np.zeros((2, 0)), "int32")),
    "two outputs": one_op("topk", MATRIX, k=2),
    "packed layout": one_op(
        "conv2d", IMAGE, array(np.arange(36).reshape(2, 3, 2, 3) % 5), stride=(1, 2), padding=(1, 0, 1, 0)
    ),
    "graph with a constant": build_case(
        {"x": MATRIX, "k": array([1, 2, 3])},
        [Node("multiply", ("x", "k"), {}, ("m",)), Node("sum", ("m",), {"axis": (1,)}, ("y",))],
        constants=["k"],
    ),
}


@pytest.fixture(scope="module", params=["mnn", "mnn-expr"])
def runner(request):
    lane = lane_named(request.param)
    if reason := why_missing(lane):
        pytest.skip(reason)
    with Runner(lane) as runner:
        yield runner


def answers(runner, case):
    return {
        route: runner.run(case.batch, route).answers[0] for route in runner.lane.backend.routes(case.program)
    }


@pytest.mark.parametrize("backend", BACKENDS, ids=lambda backend: backend.name)
def test_every_op_has_a_lowering_or_a_reason(backend):
    assert {*backend.lowerings.by_op, *backend.lowerings.gaps} == set(all_ops())


def test_reading_the_tables_imports_no_framework():
    code = "import sys, opconform.adapters.mnn; assert not {'MNN', '_tools', 'onnx'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("name", CASES)
def test_tensors_cross_in_both_directions(runner, name):
    case = CASES[name]
    for answer in answers(runner, case).values():
        assert Expectation(case.batch).judge([answer])[0].verdict is Verdict.PASS, answer.message


def test_values_that_are_no_truth_values_are_not_repaired():
    assert tensors.as_bool(array([0, 1], "int32")).dtype == bool
    assert tensors.as_bool(array([0, 2], "int32")).dtype == np.int32
    assert tensors.as_bool(array([0, 1])).dtype == tensors.as_index(array([0, 1])).dtype == np.float32


@pytest.mark.parametrize(
    "case",
    [
        one_op("astype", MATRIX, dtype="float16"),
        one_op("astype", MATRIX, dtype="int64"),
        one_op("lut", array([1, 2], "int32"), array([2**40], "int64")),
    ],
    ids=["float16", "int64", "wide index"],
)
def test_what_mnn_would_narrow_is_unsupported(runner, case):
    (answer,) = answers(runner, case).values()
    assert answer.status is Status.UNSUPPORTED
    assert "MNN stores" in answer.message


@pytest.mark.parametrize(
    ("message", "declined"),
    [
        ("These Op Not Support: ONNX::Mish", True),
        ("CpuBinary: unsupported data type (bits: 8, code: 1)", True),
        ("ValueError: MNN.expr.bitwise_or just support int32", True),
        ("The device supports: i8sdot:0\nCompute Shape Error for out", False),
        ("TypeError: '>' not supported between instances of 'NoneType' and 'NoneType'", False),
    ],
)
def test_only_mnns_own_refusal_is_unsupported(message, declined):
    assert mnn.converter.engine("cpu", 1).declines(RuntimeError(), message) is declined


def test_baked_weights_follow_each_input_set(runner):
    if runner.lane.name != "mnn":
        pytest.skip("only the converter bakes weights")
    for scale in (1, 2):
        case = one_op("linear", MATRIX, MATRIX * scale)
        (output,) = runner.run(case.batch, (BAKED,)).answers[0].outputs
        np.testing.assert_array_equal(output.array(), MATRIX @ MATRIX.T * scale)


_RUN_SCRIPTS = """
import pickle, sys
import numpy as np
sys.modules["opconform"] = sys.modules["MNN.tools"] = None  # importing either fails
results = []
for code, inputs in pickle.load(sys.stdin.buffer):
    exec(code, namespace := {"np": np})
    results.append(namespace["run"](*inputs))
with open(sys.argv[1], "wb") as file:
    pickle.dump(results, file)
"""


def test_scripts_stand_alone_and_give_what_the_engine_gives(runner, tmp_path):
    scripts, expected = [], []
    for case in CASES.values():
        for route, answer in answers(runner, case).items():
            source = runner.script(case.program, route)
            scripts.append(("\n".join([*source.imports, *source.blocks]), case.inputs))
            expected.append(answer.outputs)
    results = tmp_path / "results"
    subprocess.run(
        [sys.executable, "-c", _RUN_SCRIPTS, results], input=pickle.dumps(scripts), cwd=tmp_path, check=True
    )
    assert [tuple(map(Buffer.of, outputs)) for outputs in pickle.loads(results.read_bytes())] == expected
    assert list(tmp_path.iterdir()) == [results]


def test_the_engines_never_import_mnn_tools(runner, tmp_path):
    code = f"""
import importlib, pickle, sys
sys.modules["MNN.tools"] = None  # importing it fails
from opconform.harness.lanes import lane_named
backend = lane_named({runner.lane.name!r}).backend
for module in backend.modules:
    importlib.import_module(module)
case = pickle.load(sys.stdin.buffer)
feed, call, fetch = backend.engine("cpu", 1).compile(case.program, backend.lowerings.by_op["add"])
assert fetch(call(feed(list(case.inputs)))) == [3.5]
"""
    subprocess.run(
        [sys.executable, "-c", code], input=pickle.dumps(CASES["rank 0"]), cwd=tmp_path, check=True
    )
