"""The TVM back ends. TVM itself runs only in runners and subprocesses."""

import json
import pickle
import shutil
import subprocess
import sys

import numpy as np
import pytest
from cases import array, one_op

from opconform.adapters.tvm import relax_ops, topi_ops
from opconform.adapters.tvm.refusals import is_refusal
from opconform.adapters.tvm.topi_lowerings import SCALAR_FORMS
from opconform.harness.answer import Status
from opconform.harness.errors import CannotRun
from opconform.harness.generate import batches
from opconform.harness.lanes import hardware, installed_version, lane_named
from opconform.harness.oracle import Expectation
from opconform.harness.program import Buffer, Node
from opconform.harness.registry import all_ops, op_named
from opconform.harness.runner.client import Runner
from opconform.harness.runner.wire import Job
from opconform.harness.typecheck import build_case
from opconform.harness.verdict import Verdict

needs_tvm = pytest.mark.skipif(installed_version(relax_ops) is None, reason="TVM is not installed")

MATRIX = array([[1, -2, 3], [-4, 5, 0]])


def node(op, args, out, **attrs):
    return Node(op, tuple(args.split()), attrs, tuple(out.split()))


def chain(dtype="float32"):
    """Three ops that fuse, with a constant scalar and a constant vector."""
    values = {"x": array(MATRIX, dtype), "k": array(2, dtype), "v": array([1, 0, -1], dtype)}
    nodes = [node("multiply", "x k", "a"), node("add", "a v", "b"), node("abs", "b", "y")]
    return build_case(values, nodes, constants=["k", "v"])


def halves_and_found():
    """An op with two outputs, then one whose shape depends on the data."""
    nodes = [
        node("split", "x", "top bottom", indices_or_sections=2),
        node("argwhere", "bottom", "found"),
    ]
    return build_case({"x": MATRIX}, nodes, ["top", "found"])


@pytest.fixture(scope="module")
def runners():
    started = {name: Runner(lane_named(name)) for name in ("tvm", "tvm-topi", "tvm-onnx")}
    yield started
    for runner in started.values():
        runner.close()


def verdicts(runner, case, route):
    answers = runner.run(case.batch, route).answers
    return [judgement.verdict for judgement in Expectation(case.batch).judge(answers)], answers[0]


def in_tvm(code, payload):
    """Run the code in a new interpreter with `payload` at hand, and return the JSON that it prints last."""
    prelude = "import json, pickle, sys\nimport numpy as np\nimport opconform.adapters.tvm.preload\n"
    script = f"{prelude}payload = pickle.load(sys.stdin.buffer)\n{code}"
    done = subprocess.run(
        [sys.executable, "-c", script], input=pickle.dumps(payload), capture_output=True, timeout=300
    )
    assert done.returncode == 0, done.stderr.decode()
    return json.loads(done.stdout.splitlines()[-1])


def test_every_op_has_a_lowering_or_a_reason():
    table = relax_ops.lowerings
    assert set(table.by_op) | set(table.gaps) == set(all_ops())
    assert set(topi_ops.lowerings.by_op) <= set(all_ops())


def test_reading_the_tables_imports_no_framework():
    code = "import sys, opconform.adapters.tvm; sys.exit(bool({'tvm', 'onnx'} & set(sys.modules)))"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    ("op", "forms"),
    [("subtract", {"tensor-tensor", *SCALAR_FORMS}), ("astype", {"tensor", "element", "scalar"})],
)
def test_the_generator_reaches_every_topi_form(op, forms):
    record = op_named(op)
    programs = [b.program for dtype in record.dtypes for b in batches(record, dtype, 0, 0, 48)]
    assert {name for program in programs for (name,) in topi_ops.routes(program)} == forms


@pytest.mark.parametrize(
    ("error", "refused"),
    [
        (RuntimeError("Check failed: (IsFloatType(x.ty())) is false: power only applies to float"), True),
        (RuntimeError("Unsupported input dtype: uint8"), True),
        (NotImplementedError("The following operators are not supported for frontend ONNX: DFT"), True),
        (RuntimeError("Check failed: pb->value != 0 (0 vs. 0) : Divide by zero"), False),
        (RuntimeError("LLVM module verification failed with the following errors"), False),
        (RuntimeError("CodeGenVM cannot handle this intrinsic now"), False),
    ],
)
def test_only_a_statement_of_tvms_is_a_refusal(error, refused):
    assert is_refusal(error) is refused


@needs_tvm
@pytest.mark.parametrize(
    ("backend", "case"),
    [
        ("tvm", chain("bfloat16")),
        ("tvm", halves_and_found()),
        ("tvm", one_op("add", MATRIX, MATRIX[0])),
        ("tvm", one_op("where", array(True, "bool"), MATRIX, -MATRIX)),
        ("tvm", one_op("where", array(False, "bool"), MATRIX, -MATRIX)),
        ("tvm", one_op("take", MATRIX, array([-1, 0], "int64"), axis=1)),
        ("tvm", one_op("take_along_axis", MATRIX, array([[-1]], "int32"), axis=1)),
        ("tvm", one_op("scatter_nd", MATRIX, array([[-1, -3]], "int64"), array([9]))),
        ("tvm", one_op("clip", MATRIX, min=2, max=1)),
        ("tvm", one_op("pad", array([1, 2], "int64"), pad_width=((-1, 1),), constant_values=2**53 + 1)),
        ("tvm", one_op("space_to_batch", array(MATRIX, "int32"), block_shape=(2,), paddings=((1, 0),))),
        ("tvm-topi", build_case({"k": array(7), "x": MATRIX}, [node("subtract", "k x", "y")], constants="k")),
        ("tvm-topi", one_op("divide", array([7, -7], "int32"), array([2], "int32"), rounding="trunc")),
        ("tvm-onnx", chain()),
        ("tvm-onnx", one_op("shape", MATRIX)),
    ],
    ids=lambda value: value if isinstance(value, str) else "+".join(value.program.ops),
)
def test_every_route_gives_the_canonical_result(runners, backend, case):
    for route in runners[backend].lane.backend.routes(case.program):
        found, answer = verdicts(runners[backend], case, route)
        assert found == [Verdict.PASS], (route, answer.message)


def test_calls_and_branches_are_routes():
    add, where = one_op("add", MATRIX, MATRIX), one_op("where", array(True, "bool"), MATRIX, MATRIX)
    assert {name for (name,) in relax_ops.routes(add.program)} == {"default", "call_tir", "call_dps_packed"}
    assert {name for (name,) in relax_ops.routes(where.program)} == {"default", "if"}


@needs_tvm
@pytest.mark.parametrize("backend", ["tvm", "tvm-topi", "tvm-onnx"])
def test_programs_compiled_together_answer_as_they_do_alone(runners, backend):
    """Among them are some that do not compile, and an empty constant that fails only in its own module."""
    runner = runners[backend]
    drawn = [
        batch
        for op, dtype in (("add", "float32"), ("exp", "float16"), ("pow", "int32"), ("where", "int32"))
        for batch in batches(op_named(op), dtype, seed=0, stop=3)
    ]
    drawn += [chain().batch, build_case({}, [node("full", "", "y", shape=(2, 0), fill_value=100)]).batch]
    routes = [runner.lane.backend.routes(batch.program) for batch in drawn]
    trials = [(b, route) for b, some in zip(drawn, routes) if not isinstance(some, str) for route in some]

    def answers():
        return [[answer[:2] for answer in runner.run(*trial).answers] for trial in trials]

    runner.renew()
    alone = answers()
    runner.renew()
    runner.prepare([Job(batch.program, route) for batch, route in trials])
    assert answers() == alone


COUNT_MODULES = """
from opconform.adapters.tvm import relax_ops
engine = relax_ops.engine("cpu", 1)
print(json.dumps(list(engine.compile_together([(p, relax_ops.lowerings.named(p, r)) for p, r in payload]))))
"""


@needs_tvm
def test_a_module_takes_all_programs_but_those_that_must_be_alone():
    add, integers = one_op("add", MATRIX, MATRIX).program, array([2], "int32")
    programs = [
        (add, ("default",)),
        (add, ("call_dps_packed",)),
        (one_op("pow", integers, integers).program, ("default",)),
        (add, ("call_tir",)),
        (chain().program, ("default",) * 3),
    ]
    assert in_tvm(COUNT_MODULES, programs) == [0, 3, 4]


RUN_SCRIPTS = """
results = []
for text, inputs in payload:
    scope = {"np": np}
    exec(text, scope)
    try:
        results.append([[x.dtype.name, x.shape, x.tobytes().hex()] for x in scope["run"](*inputs)])
    except Exception as error:
        results.append(f"{type(error).__name__}: {str(error).strip()}")
print(json.dumps(results))
"""


@needs_tvm
def test_scripts_do_what_the_engine_did(runners):
    trials = [
        ("tvm", chain("bfloat16"), ("default",) * 3),
        ("tvm", halves_and_found(), ("default",) * 2),
        ("tvm", one_op("add", MATRIX, MATRIX), ("call_dps_packed",)),
        ("tvm", one_op("where", array(False, "bool"), MATRIX, -MATRIX), ("if",)),
        ("tvm", one_op("pow", array([2], "int32"), array([3], "int32")), ("default",)),
        ("tvm", one_op("sort", array([2, 1], "uint8")), ("default",)),
        ("tvm-topi", chain(), ("tensor-scalar", "tensor-tensor", "default")),
        ("tvm-onnx", chain(), ("default",) * 3),
    ]
    scripts = []
    for backend, case, route in trials:
        source = runners[backend].script(case.program, route)
        text = "\n".join([*source.imports, *source.blocks])
        assert "opconform" not in text
        scripts.append((text, case.inputs))
    for (backend, case, route), result in zip(trials, in_tvm(RUN_SCRIPTS, scripts)):
        answer = runners[backend].run(case.batch, route).answers[0]
        if answer.status is Status.RETURNED:
            assert [Buffer(d, tuple(shape), bytes.fromhex(data)) for d, shape, data in result] == [
                *answer.outputs
            ]
        else:
            assert answer.message.startswith(result)


INSPECT = """
import tvm
from opconform.adapters.tvm import relax_ops
from opconform.adapters.tvm.compiler import compile_for

def module(program, route):
    return relax_ops.engine.module(program, relax_ops.lowerings.named(program, route))
"""

LISTINGS = """
host = tvm.target.Target.from_device("cpu")
listings = [[module(*each).script(), compile_for(module(*each), host).as_text()] for each in payload]
print(json.dumps([listings, "torch" in sys.modules]))
"""


@needs_tvm
def test_the_compiled_code_fuses_branches_and_calls():
    add = one_op("add", MATRIX, MATRIX).program
    programs = [
        (chain().program, ("default",) * 3),
        (one_op("where", array(True, "bool"), MATRIX, MATRIX).program, ("if",)),
        (add, ("call_tir",)),
        (add, ("call_dps_packed",)),
    ]
    (fused, branch, tir, packed), imported_torch = in_tvm(INSPECT + LISTINGS, programs)
    calls = [line.split()[1] for line in fused[1].splitlines() if line.split()[:1] == ["call"]]
    kernels = [name for name in calls if not name.startswith("vm.builtin.")]
    assert len(kernels) == 1
    assert all(op in kernels[0] for op in ("multiply", "add", "abs"))
    assert "goto" in branch[1]
    assert "R.call_tir(" in tir[0]
    assert "R.call_dps_packed(" in packed[0]
    assert not imported_torch


FOR_CUDA = """
from tvm.support import nvcc

target = tvm.target.Target("nvidia/nvidia-a100", host="llvm")
(host,) = compile_for(module(*payload), target).mod.imports
code = host.imports[0].inspect_source()
with target:
    print(json.dumps([code, len(nvcc.compile_cuda(code, "cubin", compiler="nvcc"))]))
"""


@needs_tvm
@pytest.mark.skipif(shutil.which("nvcc") is None, reason="there is no CUDA toolkit")
def test_cuda_kernels_are_generated_and_compile():
    values = {"x": np.ones((33, 17), np.float32), "w": np.ones((17, 9), np.float32)}
    nodes = [node("matmul", "x w", "h"), node("relu", "h", "r"), node("softmax", "r", "y")]
    code, size = in_tvm(INSPECT + FOR_CUDA, (build_case(values, nodes).program, ("default",) * 3))
    assert code.count("__global__") >= 2
    assert "threadIdx.x" in code
    assert size > 0


@needs_tvm
@pytest.mark.skipif("cuda" in hardware(), reason="there is a CUDA device")
def test_a_missing_device_is_reported():
    with Runner(lane_named("tvm")._replace(device="cuda")) as runner, pytest.raises(CannotRun, match="CUDA"):
        runner.start()


@needs_tvm
def test_the_target_is_recorded(runners):
    runners["tvm"].start()
    facts = runners["tvm"].hello.facts
    assert json.loads(facts["target"])["mcpu"]
    assert "untuned" in facts["schedules"]


@needs_tvm
def test_an_error_is_told_without_the_builders_timestamped_warning(runners):
    case = one_op("depth_to_space", array([[[[0.7]]]]), block_size=1, mode="CRD")
    _, answer = verdicts(runners["tvm"], case, relax_ops.routes(case.program)[-1])
    assert answer.message == "AttributeError: module 'tvm.topi.nn' has no attribute 'pixel_shuffle'"
