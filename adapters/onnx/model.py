"""Builds a program's ONNX model, as bytes for an engine and as text for a script.

`opset` is the newest that the consumer reads. A model states the oldest one, from `BASE_OPSET` on, that has
its nodes and dtypes. Its inputs and outputs have the program's names, and constants are initialisers.
"""

from __future__ import annotations

import io
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ...harness.dtypes import Array, dtype_name
from ...harness.lowering import Lowering
from ...harness.program import DYNAMIC, Program
from ...harness.source import Source
from .framework import onnx
from .graph import Graph, Value
from .schema import BASE_OPSET, ELEMENT_TYPES, IR_VERSION, NEWEST_OPSET


def build_model(
    program: Program, lowerings: Sequence[Lowering], opset: int = NEWEST_OPSET
) -> onnx.ModelProto:
    """Raises `NotImplementedError` where ONNX has no such op, dtype or attribute up to the opset."""
    try:
        graph = _lower(program, lowerings, opset)
        model = onnx.ModelProto(ir_version=IR_VERSION)
        spare_names = (name for i in itertools.count() if (name := f"t{i}") not in program.types)
        model.opset_import.add(domain="", version=_write_graph(model.graph, graph, "program", spare_names))
    except (NotImplementedError, MemoryError):
        raise
    except Exception as error:
        # No consumer has seen the model yet, so this must not pass for a framework's error.
        raise RuntimeError(f"could not build an ONNX model for {'+'.join(program.ops)}") from error
    return model


def serialised_model(program: Program, lowerings: Sequence[Lowering], opset: int = NEWEST_OPSET) -> bytes:
    return build_model(program, lowerings, opset).SerializeToString()


def quote_model(
    source: Source, program: Program, lowerings: Sequence[Lowering], opset: int = NEWEST_OPSET
) -> str:
    """Add code that sets `model` to the `ModelProto`. Returns an expression for its bytes."""
    model = build_model(program, lowerings, opset)
    if tuple(map(int, onnx.__version__.split(".")[:2])) < (1, 23):
        # In another interpreter. Older printers drop some constants and write floats that do not parse.
        source.add_import("import onnx")
        file = io.BytesIO()
        onnx.save_model(model, file, "textproto")
        source.add_block(f'model = onnx.load_from_string(r"""\n{file.getvalue().decode()}""", "textproto")')
        return "model.SerializeToString()"
    text = _text(model)
    lines = "\n".join(line.rstrip() for line in text.strip().splitlines())
    header, _, graph = lines.partition("\n>\n")
    source.add_import("import onnx.parser")
    source.add_block(f'model = onnx.parser.parse_model("""{" ".join(header.split())} >\n{graph}""")')
    return "model.SerializeToString()"


def _text(model: onnx.ModelProto) -> str:
    """ONNX's parser reads complex constants, but its printer leaves them out."""
    text = onnx.printer.to_text(model)
    for tensor in model.graph.initializer:
        array = onnx.numpy_helper.to_array(tensor)
        if array.dtype.kind == "c":
            parts = ",".join(map(repr, array.ravel().view(np.finfo(array.dtype).dtype).tolist()))
            text = text.replace(f" {tensor.name} = ...", f" {tensor.name} = {{{parts}}}")
    return text


def _lower(program: Program, lowerings: Sequence[Lowering], opset: int) -> Graph:
    graph = Graph(opset, min(BASE_OPSET, opset))
    values = {name: Value(*program.types[name], name) for name in program.inputs}
    graph.inputs = list(values.values())
    for name, buffer in program.constants.items():
        values[name] = graph.initialiser(buffer.array())
        values[name].name = name
    for node, lowering in zip(program.nodes, lowerings):
        made = lowering.function(graph, *[values[name] for name in node.args], **node.attrs)
        for name, value in zip(node.out, [made] if isinstance(made, Value) else made, strict=True):
            if value.name or value in graph.constants:
                value = graph.op("Identity", value)
            dtype, value.known_shape = program.types[name]
            if value.dtype != dtype:
                raise TypeError(f"the lowering of {node.op} gives {value.dtype}, not {dtype}")
            value.name = name
            values[name] = value
    graph.outputs = [values[name] for name in program.outputs]
    return graph


def _write_graph(proto: onnx.GraphProto, graph: Graph, name: str, spare_names: Iterator[str]) -> int:
    """Returns the opset that the graph and its subgraphs need."""

    def named(value: Value) -> str:
        value.name = value.name or next(spare_names)
        return value.name

    proto.name = name
    opset = graph.opset
    for value in graph.inputs:
        _write_type(proto.input.add(name=named(value)), value)
    for value, array in graph.constants.items():
        _write_tensor(proto.initializer.add(name=named(value)), array)
    for op, inputs, outputs, attrs in graph.nodes:
        node = proto.node.add(
            op_type=op,
            input=[named(value) if value else "" for value in inputs],
            output=[named(value) for value in outputs],
        )
        for key, setting in attrs.items():
            if isinstance(setting, Graph):
                attribute = node.attribute.add(name=key, type=onnx.AttributeProto.GRAPH)
                opset = max(opset, _write_graph(attribute.g, setting, key, spare_names))
            elif setting is not None:
                _write_attribute(node.attribute.add(name=key), setting)
    for value in graph.outputs:
        _write_type(proto.output.add(name=named(value)), value)
    return opset


def _write_type(proto: onnx.ValueInfoProto, value: Value) -> None:
    tensor = proto.type.tensor_type
    tensor.elem_type = ELEMENT_TYPES[value.dtype]
    tensor.shape.SetInParent()
    dims = tensor.shape.dim
    for extent in value.shape:
        dims.add(dim_value=None if extent == DYNAMIC else extent)


def _write_tensor(proto: onnx.TensorProto, array: Array) -> None:
    proto.data_type = ELEMENT_TYPES[dtype_name(array.dtype)]
    proto.dims.extend(array.shape)
    proto.raw_data = array.tobytes()


def _write_attribute(proto: onnx.AttributeProto, setting: Any) -> None:
    """The Python type picks the attribute's, so a float attribute must be given as a float."""
    if isinstance(setting, int):
        proto.type, proto.i = proto.INT, int(setting)
    elif isinstance(setting, float):
        proto.type, proto.f = proto.FLOAT, setting
    elif isinstance(setting, str):
        proto.type, proto.s = proto.STRING, setting.encode()
    elif isinstance(setting, np.ndarray):
        proto.type = proto.TENSOR
        _write_tensor(proto.t, setting)
    else:
        proto.type = proto.INTS
        proto.ints.extend(setting)
