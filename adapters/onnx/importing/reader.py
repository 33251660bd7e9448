"""Reads an ONNX file, and walks its graph with the values that flow through it."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import helper, inliner, numpy_helper
from onnx.external_data_helper import uses_external_data
from onnx.reference import ReferenceEvaluator

from ....harness.allowed import Allowed
from ....harness.dtypes import FLOATS, Array, dtype_name
from ....harness.errors import BadInput, InvalidProgram, require
from ....harness.importer import Declared, ModelNode, ModelReader
from ....harness.program import Case
from ....harness.reference import evaluate
from .nodes import opset_of, translate

_KEEP_VALUES = {"Cast", "Flatten", "Identity", "Reshape", "Squeeze", "Unsqueeze"}
"""Ops through which token ids may pass on their way to an embedding."""


class OnnxReader(ModelReader):
    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            model = onnx.load(path, format="protobuf", load_external_data=False)
        except DecodeError:
            raise BadInput(f"{path} is not an ONNX model") from None
        if not model.graph.node or not model.opset_import:
            raise BadInput(f"{path} is not an ONNX model, or has no nodes")
        try:
            self.model = inliner.inline_local_functions(model) if model.functions else model
        except (RuntimeError, onnx.checker.ValidationError) as error:
            raise BadInput(f"{path}: its functions cannot be inlined: {error}") from None
        self.graph = self.model.graph
        self._weights = {tensor.name: tensor for tensor in self.graph.initializer}

    def inputs(self) -> dict[str, Declared]:
        return {
            info.name: self._declared(info) for info in self.graph.input if info.name not in self._weights
        }

    def _declared(self, info: onnx.ValueInfoProto) -> Declared:
        tensor = info.type.tensor_type
        if tensor.elem_type not in helper.get_all_tensor_dtypes():
            raise BadInput(f"{self.path}: the input {info.name} is not a tensor")
        shape = tuple(
            dim.dim_value if dim.dim_value > 0 else dim.dim_param or f"{info.name}.{axis}"
            for axis, dim in enumerate(tensor.shape.dim)
        )
        dtype = dtype_name(helper.tensor_dtype_to_np_dtype(tensor.elem_type))
        rows = min(self._rows_indexed_by(info.name), default=None)
        return Declared(dtype, shape if tensor.HasField("shape") else None, rows)

    def _rows_indexed_by(self, name: str) -> Iterator[int]:
        names = {name}
        for node in self.graph.node:
            if node.op_type in _KEEP_VALUES and names.intersection(node.input[:1]):
                names.update(node.output)
            elif node.op_type == "Gather" and names.intersection(node.input[1:]):
                table = self._weights.get(node.input[0])
                if table is not None and table.dims and not any(a.i for a in node.attribute):
                    yield table.dims[0]

    def nodes(self, feeds: Mapping[str, Array]) -> Iterator[ModelNode]:
        values: dict[str, Any] = {name: self._load(tensor) for name, tensor in self._weights.items()}
        constants, static, made_up = set(values), set(values), set[str]()
        values |= feeds
        self._feeds = feeds
        used = {name for node in self.graph.node for name in _reads(node)}
        used |= {output.name for output in self.graph.output}
        made = {*values, *(name for node in self.graph.node for name in node.output)}
        if missing := used - made - {tensor.values.name for tensor in self.graph.sparse_initializer}:
            raise BadInput(f"{self.path} is not a valid model: nothing computes {min(missing)!r}")
        for node in self.graph.node:
            reads, wanted = _reads(node), used.intersection(node.output)
            self._load_attributes(node)
            try:
                require(values.keys() >= reads, "an input comes from a node that could not be computed")
                outcome: Case | str = self._run_canonically(node, values, constants, wanted)
            except InvalidProgram as error:
                outcome = " ".join(str(error).split())
                values |= self._run_by_onnx(node, values)
                stand_ins = self._stand_ins(wanted - values.keys())
                values |= stand_ins
                made_up.update(stand_ins)
            if reads <= constants and made_up.isdisjoint(node.output):
                constants.update(node.output)
            if is_static := reads <= static or node.op_type in ("Shape", "Size"):
                static.update(node.output)
            elif reads & made_up:
                made_up.update(node.output)
            if node.op_type != "Constant":
                name = node.name or f"{node.op_type}:{next(filter(None, node.output), '')}"
                yield ModelNode(
                    name, node.op_type, outcome, bool(reads & made_up) and not is_static, is_static
                )

    def _load(self, tensor: onnx.TensorProto) -> Array:
        try:
            return numpy_helper.to_array(tensor, str(self.path.parent))
        except (OSError, ValueError, TypeError, KeyError, onnx.checker.ValidationError) as error:
            raise BadInput(f"{self.path}: cannot read the tensor {tensor.name}: {error}") from None

    def _load_attributes(self, node: onnx.NodeProto) -> None:
        for attribute in node.attribute:
            for tensor in (attribute.t, *attribute.g.initializer):
                if uses_external_data(tensor):
                    tensor.CopyFrom(numpy_helper.from_array(self._load(tensor), tensor.name))
            for inner in attribute.g.node:
                self._load_attributes(inner)

    def _run_canonically(
        self, node: onnx.NodeProto, values: dict[str, Any], constants: set[str], wanted: set[str]
    ) -> Case:
        """The node's case. Its outputs, by the reference, go into `values`."""
        translated = translate(node, opset_of(self.model), values, constants)
        require(wanted <= translated.places.keys(), "no canonical op gives all of its outputs")
        case, program = translated.case, translated.case.program
        with np.errstate(all="ignore"):
            results = evaluate(program, {name: Allowed.exact(value) for name, value in case.values.items()})
            for name, place in translated.places.items():
                values[name] = translated.in_other_layout(results[program.outputs[place]].narrowed())
        return case

    def _run_by_onnx(self, node: onnx.NodeProto, values: Mapping[str, Any]) -> dict[str, Any]:
        """The outputs by ONNX's own evaluator, so that later nodes get their inputs; none if it cannot."""
        reads, writes = sorted(_reads(node)), [name for name in node.output if name]
        inputs, outputs = ([*map(helper.make_empty_tensor_value_info, names)] for names in (reads, writes))
        opsets = {entry.domain: entry.version for entry in self.model.opset_import}
        try:
            evaluator = ReferenceEvaluator(helper.make_graph([node], "node", inputs, outputs), opsets=opsets)
            return dict(zip(writes, evaluator.run(None, {name: values[name] for name in reads})))
        except Exception:  # it raises whatever NumPy does, and has no common class for ops that it lacks
            return {}

    def _stand_ins(self, names: set[str]) -> dict[str, Array]:
        """Normal deviates for float outputs that nothing here computes, where their shapes are known."""
        found = {}
        for name in sorted(names):
            tensor = self._inferred.get(name, onnx.TypeProto.Tensor())
            shape = [dim.dim_value or self._sizes.get(dim.dim_param, 0) for dim in tensor.shape.dim]
            if tensor.elem_type and tensor.HasField("shape") and all(shape):
                dtype = helper.tensor_dtype_to_np_dtype(tensor.elem_type)
                if dtype_name(dtype) in FLOATS:
                    found[name] = np.random.default_rng(list(name.encode())).normal(size=shape).astype(dtype)
        return found

    @cached_property
    def _sizes(self) -> dict[str, int]:
        """What the inputs make of each symbolic size."""
        return {
            dim: extent
            for name, declared in self.inputs().items()
            for dim, extent in zip(declared.shape or (), self._feeds[name].shape)
            if isinstance(dim, str)
        }

    @cached_property
    def _inferred(self) -> dict[str, onnx.TypeProto.Tensor]:
        try:
            graph = onnx.shape_inference.infer_shapes(self.model, data_prop=True).graph
        except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError):
            graph = self.graph
        return {info.name: info.type.tensor_type for info in (*graph.value_info, *graph.output)}


def _reads(node: onnx.NodeProto) -> set[str]:
    """Its inputs, and what its subgraphs take from outside."""
    names = set(node.input)
    for body in (attribute.g for attribute in node.attribute):
        own = {entry.name for entry in (*body.input, *body.initializer)}
        own.update(name for inner in body.node for name in inner.output)
        names |= {name for inner in body.node for name in _reads(inner)} - own
    return names - {""}
