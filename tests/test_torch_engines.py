"""PyTorch's two engines: what they pass to a lowering, and that a compiled answer is Inductor's."""

import shutil
import subprocess
import sys

import numpy as np
import pytest
from cases import array, one_op

from opconform.adapters.torch import eager
from opconform.adapters.torch.model import SCALAR, with_numbers
from opconform.harness.answer import Status
from opconform.harness.lanes import lane_named, why_missing
from opconform.harness.program import Node
from opconform.harness.registry import all_ops
from opconform.harness.runner.client import Runner
from opconform.harness.source import array_literal
from opconform.harness.typecheck import build_case

needs_torch = pytest.mark.skipif(bool(why_missing(lane_named("torch"))), reason="PyTorch is not installed")

GRAPH = build_case(
    {"x": array([1, 8], "bfloat16"), "k": array(2, "bfloat16")},
    [Node("divide", ("k", "x"), {}, ("d",)), Node("minimum", ("d", "k"), {}, ("y",))],
    constants=["k"],
)
ROUTE = (SCALAR, "default")

ESCAPES = """
from dataclasses import replace
from opconform.adapters.torch import compiled
from opconform.adapters.torch.framework import torch
from opconform.harness.lowering import Lowerings

table = Lowerings(compiled.lowerings)

@table.lowers("negative", "break")
def breaks(x):
    torch._dynamo.graph_break()
    return -x

@table.lowers("abs", "nothing")
def nothing(x):
    return x

backend = replace(compiled, lowerings=table)
"""


def test_every_op_has_a_lowering_or_a_reason():
    assert {*eager.lowerings.by_op, *eager.lowerings.gaps} == set(all_ops())


def test_a_constant_is_a_number_only_for_the_scalar_lowering():
    program, numbers = with_numbers(GRAPH.program, eager.lowerings.named(GRAPH.program, ROUTE))
    assert numbers == {program.nodes[0].args[0]: 2.0}
    assert program.nodes[1].args[1] in program.constants


def test_scalar_and_if_serve_only_their_own_calls():
    x = array([1, 2])
    assert (SCALAR,) not in eager.routes(one_op("add", x, array(1)).program)
    assert ("if",) in eager.routes(one_op("where", array(True, "bool"), x, x).program)
    assert ("if",) not in eager.routes(one_op("where", array(True, "bool"), x, array(1)).program)


def test_a_warning_is_no_refusal():
    declines = eager.engine.declines
    assert declines(None, RuntimeError("\"add_stub\" not implemented for 'UInt16'"), "")
    assert not declines(None, RuntimeError("bad shape"), "bad shape\nUserWarning: NNPACK is not supported")


@needs_torch
def test_a_script_gives_what_the_eager_engine_gives():
    with Runner(lane_named("torch")) as runner:
        (output,) = runner.run(GRAPH.batch, ROUTE).answers[0].outputs
        source = runner.script(GRAPH.program, ROUTE)
    np.testing.assert_array_equal(output.array().astype(float), [2, 0.25])
    check = f"assert run({array_literal(GRAPH.inputs[0], source)})[0].tobytes() == {output.data!r}"
    code = "\n".join(["import numpy as np", *source.imports, *source.blocks, check])
    code += "\nassert torch.get_num_threads() == 1  # as in the runner: more threads pick other kernels"
    subprocess.run([sys.executable, "-c", code], check=True)


@needs_torch
@pytest.mark.skipif(not shutil.which("g++"), reason="Inductor needs a C++ compiler")
def test_only_inductors_code_gives_a_compiled_answer(tmp_path):
    (tmp_path / "escapes.py").write_text(ESCAPES)
    cache = tmp_path / "cache"
    with Runner(lane_named(f"{tmp_path}/escapes.py:backend"), cache=str(cache)) as runner:
        (output,) = runner.run(GRAPH.batch, ROUTE).answers[0].outputs
        np.testing.assert_array_equal(output.array().astype(float), [2, 0.25])
        assert any("async_compile.cpp" in path.read_text() for path in cache.rglob("*.py"))
        assert "fullgraph=True" in runner.script(GRAPH.program, ROUTE).blocks[-1]
        for op, lowering in (("negative", "break"), ("abs", "nothing")):
            (answer,) = runner.run(one_op(op, array([1, 2])).batch, (lowering,)).answers
            assert answer.status is Status.UNSUPPORTED, answer.message
    shutil.rmtree(cache)  # precompiled headers are large
