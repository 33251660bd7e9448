"""The ONNX models that every consumer is given are valid, and their text gives them back."""

import subprocess
import sys

import numpy as np
import pytest
from cases import array, one_op

from opconform.adapters.onnx import table
from opconform.adapters.onnx.model import build_model, quote_model
from opconform.harness.dtypes import COMPLEX, DTYPES, FLOATS, float_format, integer_range
from opconform.harness.generate import batches
from opconform.harness.lowering import Lowering
from opconform.harness.program import Buffer, Node, Program, type_of
from opconform.harness.registry import all_ops
from opconform.harness.runner.blame import is_our_bug
from opconform.harness.source import Source

onnx = pytest.importorskip("onnx")


def lowerings_of(program):
    return [table.serving(program, node)[0] for node in program.nodes]


def models_of(name):
    """Programs of the op in its first and last dtype, each with a lowering that builds and its model."""
    op, found = all_ops()[name], []
    for dtype, count in ((op.dtypes[0], 10), (op.dtypes[-1], 2)):
        for batch in batches(op, dtype, 0, 0, count):
            program = batch.program
            for lowering in table.serving(program, program.nodes[0]):
                try:
                    found.append((program, lowering, build_model(program, [lowering])))
                except NotImplementedError as error:
                    assert "ONNX" in str(error)
    return found


def reparsed(program, lowerings):
    source, names = Source(), {}
    quote_model(source, program, lowerings)
    exec("\n".join(source.imports + source.blocks), names)
    return names["model"]


def meaning(graph):
    """A graph as plain data, whichever fields hold its tensors. A NaN's payload is left out."""

    def tensor(proto):
        values = onnx.numpy_helper.to_array(proto)
        return values.dtype, values.shape, repr(values.tolist())

    def attribute(proto):
        value = onnx.helper.get_attribute_value(proto)
        return {proto.GRAPH: meaning, proto.TENSOR: tensor}.get(proto.type, repr)(value)

    nodes = [
        (node.op_type, list(node.input), list(node.output), {a.name: attribute(a) for a in node.attribute})
        for node in graph.node
    ]
    return list(graph.input), list(graph.output), {t.name: tensor(t) for t in graph.initializer}, nodes


def test_every_op_has_a_lowering_or_a_reason():
    assert set(table.by_op) | set(table.gaps) == set(all_ops())


def test_reading_the_table_imports_no_framework():
    code = "import sys, opconform.adapters.onnxruntime; assert not {'onnx', 'onnxruntime'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("name", sorted(table.by_op))
def test_models_are_valid_and_their_text_round_trips(name):
    models = models_of(name)
    assert models
    for program, lowering, model in models:
        onnx.checker.check_model(model, full_check=True)
        again = reparsed(program, [lowering])
        assert again.opset_import == model.opset_import
        assert meaning(again.graph) == meaning(model.graph)


def extremes(dtype):
    if dtype in COMPLEX:
        return [1 / 3 - 2j, complex(np.nan, np.inf)]
    if dtype in FLOATS:
        form = float_format(dtype)
        return [np.nan, np.inf, -np.inf, -0.0, 1 / 3, float(form.max), float(form.subnormal)]
    return list(integer_range(dtype))


@pytest.mark.parametrize("dtype", DTYPES)
def test_constants_round_trip(dtype):
    constant = array(extremes(dtype), dtype)
    node = Node("identity", ("k",), {}, ("y",))
    types = dict.fromkeys("ky", type_of(constant))
    program = Program((), {"k": Buffer.of(constant)}, (node,), ("y",), types, dtype)
    found = onnx.numpy_helper.to_array(reparsed(program, lowerings_of(program)).graph.initializer[0])
    assert (found.dtype, repr(found.tolist())) == (constant.dtype, repr(constant.tolist()))


def test_subgraphs_round_trip():
    program = one_op("where", array(True, "bool"), array([1, 2]), array([3, 4])).program
    lowerings = table.named(program, ["if"])
    model = build_model(program, lowerings)
    onnx.checker.check_model(model, full_check=True)
    assert [node.op_type for node in model.graph.node] == ["If"]
    assert meaning(reparsed(program, lowerings).graph) == meaning(model.graph)


def test_a_dtype_outside_the_schema_is_declined_with_the_reason():
    program = one_op("sum", array([1], "int8")).program
    with pytest.raises(NotImplementedError, match="ReduceSum does not allow int8"):
        build_model(program, lowerings_of(program), 21)


@pytest.mark.parametrize(("dtype", "opset"), [("uint8", 21), ("int8", 28)])
def test_a_model_states_the_oldest_opset_that_serves(dtype, opset):
    if opset > onnx.defs.onnx_opset_version():
        pytest.skip(f"onnx {onnx.__version__} has no opset {opset}")
    program = one_op("bitwise_left_shift", array([1], dtype), array([1], dtype)).program
    assert build_model(program, lowerings_of(program)).opset_import[0].version == opset


def test_a_slip_while_building_is_not_charged_to_a_framework():
    program = one_op("negative", array([1])).program
    with pytest.raises(RuntimeError) as raised:
        build_model(program, [Lowering("negative", lambda g, x: g.op("Neg", x, axes=["one"]))])
    assert is_our_bug(raised.value)
