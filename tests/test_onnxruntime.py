"""The ONNX Runtime back ends: engines, scripts, and the dialects that the lowerings bridge."""

import numpy as np
import pytest
from cases import array, one_op, verdict

from opconform.adapters.onnxruntime import optimised, unoptimised
from opconform.harness.errors import CannotRun
from opconform.harness.program import Node
from opconform.harness.typecheck import build_case
from opconform.harness.verdict import Verdict

ort = pytest.importorskip("onnxruntime")
pytest.importorskip("onnx")

both_backends = pytest.mark.parametrize("backend", [optimised, unoptimised], ids=lambda backend: backend.name)


def ramp(*shape, dtype="float32"):
    """Distinct small values of both signs, in no order."""
    count = int(np.prod(shape))
    return array(np.random.default_rng(count).permutation(count).reshape(shape) / 8 - count / 16, dtype)


def lowerings_of(case):
    return optimised.lowerings.named(case.program, optimised.routes(case.program)[-1])


def outputs_of(case, backend=optimised):
    executable = backend.engine("cpu", 1).compile(case.program, lowerings_of(case))
    return executable.fetch(executable.call(executable.feed(list(case.inputs))))


def chain():
    values = {"x": array([[1, -2], [3, 4]]), "k": array(2)}
    nodes = [Node("maximum", ("x", "k"), {}, ("m",)), Node("sum", ("m",), {"axis": (1,)}, ("y",))]
    return build_case(values, nodes, ["m", "y"], constants=["k"])


@both_backends
def test_a_chain_with_a_constant_runs(backend):
    assert [output.tolist() for output in outputs_of(chain(), backend)] == [[[2, 2], [3, 4]], [4, 7]]


SCRIPTED = {
    "chain": chain,
    "bfloat16": lambda: one_op("permute_dims", array([[1.5, np.inf]], "bfloat16"), axes=(1, 0)),
    "to bfloat16": lambda: one_op("astype", array(1.5), dtype="bfloat16"),
    "empty bfloat16": lambda: one_op("identity", array([], "bfloat16")),
    "subgraph": lambda: one_op("where", array(False, "bool"), array([1, 2]), array([3, 4])),
    "no inputs": lambda: one_op("full", shape=(2,), fill_value=-np.inf, dtype="float16"),
}


@both_backends
@pytest.mark.parametrize("name", SCRIPTED)
def test_a_script_gives_what_the_engine_gives(backend, name):
    case = SCRIPTED[name]()
    source = backend.engine("cpu", 1).script(case.program, lowerings_of(case))
    text, names = "\n".join(source.imports + source.blocks), {"np": np}
    exec(text, names)
    scripted, direct = names["run"](*case.inputs), outputs_of(case, backend)
    assert verdict(case, *direct) is Verdict.PASS
    assert [(a.dtype, a.shape, a.tobytes()) for a in scripted] == [
        (a.dtype, a.shape, a.tobytes()) for a in direct
    ]
    assert text.index("ORT_DISABLE_TELEMETRY") < text.index("import onnxruntime")
    assert ("ORT_DISABLE_ALL" in text) == (backend is unoptimised)


def recurrent(op, gates, states):
    sizes = [(3, 2, 3), *[(2, 2)] * states, (2 * gates, 3), (2 * gates, 2), (2 * gates,), (2 * gates,)]
    return one_op(op, *(ramp(*size) * np.float32(0.5 + i / 8) for i, size in enumerate(sizes)))


DIALECTS = {
    "clip keeps infinity": lambda: one_op("clip", array([np.inf, -1]), min=0),
    "backward from before the start": lambda: one_op(
        "strided_slice", ramp(3), start=(-5,), stop=(-9,), step=(-1,), axes=(0,)
    ),
    "zero is an extent": lambda: one_op("reshape", ramp(2, 0), shape=(0, 5)),
    "remainder has the divisor's sign": lambda: one_op("remainder", array(-7, "int32"), array(2, "int32")),
    "indices broadcast": lambda: one_op("take_along_axis", ramp(3, 2), array([[1]], "int64"), axis=1),
    "float64 statistics": lambda: one_op("rms_norm", ramp(2, 3, dtype="float64") / 3, normalized_shape=(3,)),
    "a mask per batch entry": lambda: one_op(
        "scaled_dot_product_attention", ramp(2, 2, 2), ramp(2, 3, 2), ramp(2, 3, 1), ramp(2, 2, 3)
    ),
    "pixel centres": lambda: one_op("resize", ramp(1, 1, 4, 3), size=(2, 7), mode="nearest-exact"),
    "gru gates": lambda: recurrent("gru", gates=3, states=1),
    "lstm gates": lambda: recurrent("lstm", gates=4, states=2),
}


@pytest.mark.parametrize("name", DIALECTS)
def test_lowerings_bridge_the_dialect(name):
    case = DIALECTS[name]()
    assert verdict(case, *outputs_of(case)) is Verdict.PASS


@pytest.mark.parametrize(
    ("message", "declined"),
    [
        ("[ONNXRuntimeError] : 9 : NOT_IMPLEMENTED : Could not find an implementation for Add(14)", True),
        ("[ONNXRuntimeError] : 6 : RUNTIME_EXCEPTION : GRU operator does not support double yet", True),
        ("[ONNXRuntimeError] : 1 : FAIL : Tensor type mismatch", False),
        ("[ONNXRuntimeError] : 10 : INVALID_GRAPH : This is an invalid model", False),
    ],
)
def test_only_a_missing_kernel_is_unsupported(message, declined):
    assert optimised.engine("cpu", 1).declines(RuntimeError(message), message) is declined


def test_a_build_without_cuda_cannot_run_on_it(monkeypatch):
    monkeypatch.setattr("opconform.adapters.onnxruntime.framework.ort.get_available_providers", list)
    with pytest.raises(CannotRun, match="without CUDA"):
        optimised.engine("cuda", 1)
