"""One ONNX node, with the values of its inputs, as a canonical case."""

import inspect
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper, version_converter

from ....harness.dtypes import Array
from ....harness.errors import BadInput, InvalidProgram, require
from ....harness.program import Case
from ..schema import BASE_OPSET
from . import elementwise, layers, movement, reduction, windows
from .builder import Builder, Tensor, Translation, constant

TRANSLATIONS: dict[str, Translation] = {
    **elementwise.table,
    **layers.table,
    **movement.table,
    **reduction.table,
    **windows.table,
}
"""They read the ops as defined from `BASE_OPSET` on. Older nodes go through the version converter."""

STANDARD_DOMAINS = ("", "ai.onnx")

_TRANSPOSED = {"NonZero"}
"""Ops whose output is the transpose of the canonical one."""

_FIRST_OPSET = {"Resize": 11}
"""Before it, the op sampled in a way that the version converter does not keep."""


@dataclass(frozen=True)
class Translated:
    case: Case
    places: dict[str, int]
    """For each output of the node that the program gives, its place among the program's outputs."""
    transposed: bool = False

    def in_other_layout(self, output: Array) -> Array:
        """An output of the program as ONNX lays it out, or the reverse."""
        return output.T if self.transposed else output


def opset_of(model: onnx.ModelProto) -> int:
    return next((entry.version for entry in model.opset_import if entry.domain in STANDARD_DOMAINS), 0)


def translate(
    node: onnx.NodeProto, opset: int, values: Mapping[str, Any], constants: Collection[str] = ()
) -> Translated:
    """Raises `InvalidProgram`, with the reason, if no canonical program computes what the node does."""
    require(node.domain in STANDARD_DOMAINS, f"its domain is {node.domain}, not standard ONNX")
    require(node.op_type in TRANSLATIONS, "it has no canonical op")
    inputs = {name: values[name] for name in node.input if name}
    require(all(isinstance(v, np.ndarray | np.generic) for v in inputs.values()), "an input is not a tensor")
    tensors = {name: Tensor.of(np.asarray(value), name in constants) for name, value in inputs.items()}
    builder = Builder(len(node.output))
    try:
        for step in _upgraded(node, opset, tensors):
            operands = [tensors[name] if name else None for name in step.input]
            if step.op_type == "Shape" != node.op_type:  # the converter's way to restore a shape
                results = [constant(tensors[step.input[0]].shape, "int64")]
            else:
                results = _apply(builder, step, max(opset, BASE_OPSET), operands)
            tensors |= {name: result for name, result in zip(step.output, results) if name and result}
    except BadInput as error:
        raise InvalidProgram(str(error)) from None
    except (IndexError, ValueError, ZeroDivisionError) as error:
        raise InvalidProgram(f"its inputs do not fit its attributes ({error})") from None
    given = {name: tensors[name] for name in node.output if name in tensors}
    require(given, "no canonical op gives the outputs that it asks for")
    case = builder.case(list(given.values()))
    places = {name: case.program.outputs.index(builder.names[tensor]) for name, tensor in given.items()}
    return Translated(case, places, node.op_type in _TRANSPOSED)


def _schema(op_type: str, opset: int) -> onnx.defs.OpSchema:
    try:
        return onnx.defs.get_schema(op_type, opset)
    except onnx.defs.SchemaError:
        raise InvalidProgram(f"opset {opset} has no {op_type}") from None


def _upgraded(node: onnx.NodeProto, opset: int, tensors: dict[str, Tensor]) -> Sequence[onnx.NodeProto]:
    """The node in the opset that the translations read. Initialisers that this adds go into `tensors`.

    Converting node by node keeps the names, gives the converter exact shapes, and confines its failures.
    """
    if opset >= BASE_OPSET or _schema(node.op_type, BASE_OPSET).since_version <= opset:
        return [node]
    require(opset >= _FIRST_OPSET.get(node.op_type, 0), f"its form in opset {opset} is not read")
    inputs = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(tensor.array.dtype), tensor.shape)
        for name, tensor in tensors.items()
    ]
    outputs = [helper.make_empty_tensor_value_info(name) for name in node.output if name]
    graph = helper.make_graph([node], "node", inputs, outputs)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)])
    try:
        graph = version_converter.convert_version(model, BASE_OPSET).graph
    except (RuntimeError, version_converter.ConvertError, onnx.shape_inference.InferenceError) as error:
        raise InvalidProgram(f"ONNX's version converter fails on it: {error}") from None
    tensors |= {tensor.name: Tensor.of(numpy_helper.to_array(tensor), True) for tensor in graph.initializer}
    return graph.node


def _apply(
    builder: Builder, node: onnx.NodeProto, opset: int, operands: list[Tensor | None]
) -> Sequence[Tensor | None]:
    given = {attribute.name: _value(attribute) for attribute in node.attribute}
    if node.op_type == "Constant" and "value" in given:
        return [Tensor.of(given["value"], constant=True)]
    require(node.op_type in TRANSLATIONS, f"it is converted to {node.op_type}, which has no canonical op")
    translation = TRANSLATIONS[node.op_type]
    signature = inspect.signature(translation)
    declared = _schema(node.op_type, opset).attributes
    defaults = {name: _value(a.default_value) for name, a in declared.items() if a.default_value.name}
    taken = {name for name, p in signature.parameters.items() if p.kind is p.KEYWORD_ONLY}
    for name in sorted(given.keys() - taken):
        usual = name in defaults and given[name] == defaults[name]
        require(usual, f"no canonical op has its attribute {name} with this value")
    attrs = {name: value for name, value in (defaults | given).items() if name in taken}
    while operands and operands[-1] is None:
        operands.pop()
    try:
        signature.bind(builder, *operands, **attrs)
    except TypeError as error:
        raise InvalidProgram(f"no canonical op takes its inputs and attributes ({error})") from None
    results = translation(builder, *operands, **attrs)
    return [results] if isinstance(results, Tensor) else results


def _value(attribute: onnx.AttributeProto) -> Any:
    value = helper.get_attribute_value(attribute)
    if isinstance(value, onnx.TensorProto):
        return numpy_helper.to_array(value)
    return value.decode() if isinstance(value, bytes) else value
