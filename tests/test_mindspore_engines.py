"""MindSpore's two engines: their answers, their scripts, and that a graph is compiled."""

import subprocess
import sys

import numpy as np
import pytest
from cases import array, one_op

from opconform.harness.answer import Status
from opconform.harness.errors import CannotRun
from opconform.harness.lanes import hardware, lane_named, why_missing
from opconform.harness.oracle import Expectation
from opconform.harness.program import Batch, Node
from opconform.harness.runner.client import Runner
from opconform.harness.source import array_literal
from opconform.harness.typecheck import build_case

pytestmark = pytest.mark.skipif(
    bool(why_missing(lane_named("mindspore"))), reason="MindSpore is not installed"
)

CHAIN = build_case(
    {
        "x": array([[1, 2], [3, 4]]),
        "k": array(2),
        "rows": array([[-1]], "int64"),
        "updates": array([[8, 16]]),
        "flag": array(False, "bool"),
    },
    [
        Node("scatter_nd", ("x", "rows", "updates"), {"reduction": "add"}, ("s",)),
        Node("multiply", ("s", "k"), {}, ("m",)),
        Node("where", ("flag", "x", "m"), {}, ("w",)),
        Node("split", ("w",), {"indices_or_sections": 1}, ("whole",)),
        Node("astype", ("whole",), {"dtype": "bfloat16"}, ("y",)),
    ],
    outputs=["y", "s"],
    constants=["k"],
)
ROUTE = ("ScatterAdd", "scalar", "if", "default", "default")

ESCAPES = """
from dataclasses import replace
from opconform.adapters import mindspore
from opconform.adapters.mindspore.framework import ms, ops
from opconform.harness.lowering import Lowerings

table = Lowerings()

def negated(x):
    return -x

@table.lowers("negative", "python")
def python(x):
    return ms.Tensor(-x.asnumpy())

@table.lowers("negative", "callback")
def callback(x):
    return ops.operations.PyFunc(negated, (x.dtype,), (x.shape,), (x.dtype,), (x.shape,))(x)

@table.lowers("negative", "kernel")
def kernel(x):
    return -x

@table.lowers("take")
def unchecked(x, indices, *, axis):
    return ops.gather(x, indices, 0)

graph = replace(mindspore.graph, lowerings=table)
"""


@pytest.fixture(scope="module", params=["mindspore", "mindspore-graph"])
def runner(request):
    with Runner(lane_named(request.param)) as runner:
        yield runner


@pytest.fixture(scope="module")
def escaping(tmp_path_factory):
    path = tmp_path_factory.mktemp("backend") / "escapes.py"
    path.write_text(ESCAPES)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MS_JIT", "0")
        patch.setenv("MS_DEV_JIT_SYNTAX_LEVEL", "2")
        with Runner(lane_named(f"{path}:graph")) as runner:
            yield runner


def test_a_chain_is_right_and_leaves_its_inputs_alone(runner):
    answers = runner.run(CHAIN.batch, ROUTE).answers
    assert Expectation(CHAIN.batch).judge(answers)[0].verdict == "pass"
    assert answers[0].outputs[0].array().tolist() == [[2, 4], [22, 40]]


def test_a_script_gives_the_engines_outputs(runner, tmp_path):
    source = runner.script(CHAIN.program, ROUTE)
    arguments = ", ".join(array_literal(value, source) for value in CHAIN.inputs)
    report = f"print([(y.dtype.name, y.shape, y.tobytes()) for y in run({arguments})])"
    text = "\n".join(["import numpy as np", *source.imports, *source.blocks, report])
    assert "opconform" not in text
    assert ("ms.jit(" in text) == (runner.lane.name == "mindspore-graph")
    script = tmp_path / "script.py"
    script.write_text(text)
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, cwd=tmp_path, check=True)
    (answer,) = runner.run(CHAIN.batch, ROUTE).answers
    assert done.stdout.splitlines()[-1] == repr([tuple(output) for output in answer.outputs])


def test_a_dtype_that_would_be_cast_is_unsupported(runner):
    case = one_op("log_softmax", array([1, 2], "float64"))
    (answer,) = runner.run(case.batch, ("default",)).answers
    assert answer.status is Status.UNSUPPORTED
    assert "computes in float32" in answer.message


def test_a_graph_never_falls_back_to_python(escaping):
    batch = one_op("negative", array([1, 2])).batch
    kernel, python, callback = (
        escaping.run(batch, (name,)).answers[0] for name in ("kernel", "python", "callback")
    )
    assert kernel.outputs[0].array().tolist() == [-1, -2]
    assert python.status is not Status.RETURNED
    assert "Python interpreter" in callback.message


@pytest.mark.parametrize(("dtype", "value"), [("float64", 0.5), ("float64", 38.4), ("int64", -(2**63))])
def test_a_fill_value_arrives_unchanged_or_is_declined(runner, dtype, value):
    case = one_op("full_like", array([1], dtype), fill_value=value)
    (answer,) = runner.run(case.batch, ("default",)).answers
    if value == 0.5 or answer.status is not Status.UNSUPPORTED:
        assert answer.outputs[0].array().tolist() == [value]


def test_an_error_in_a_graph_costs_one_case(escaping):
    program = one_op("take", array([1, 2]), array([0], "int32")).program
    batch = Batch(program, (np.ones((3, 2), "float32"), array([[0], [5], [0]], "int32")), 3)
    statuses = [answer.status for answer in escaping.run(batch, ("default",)).answers]
    assert statuses == [Status.RETURNED, Status.RAISED, Status.RETURNED]
    statuses = [answer.status for answer in escaping.run(batch.select([1, 1, 1]), ("default",)).answers]
    assert statuses == [Status.RAISED, Status.SKIPPED, Status.SKIPPED]  # each would take 3 s


@pytest.mark.skipif("cuda" in hardware(), reason="this machine has a GPU")
def test_a_missing_gpu_is_named():
    with (
        Runner(lane_named("mindspore")._replace(device="cuda")) as runner,
        pytest.raises(CannotRun, match="GPU"),
    ):
        runner.start()
