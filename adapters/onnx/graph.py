"""The graph that ONNX lowerings add nodes to. It is plain Python; `model` turns it into protos."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ...harness.dtypes import Array, dtype_name, numpy_dtype
from ...harness.lowering import Lowering, Lowerings
from ...harness.program import Shape
from .schema import BASE_OPSET, ELEMENT_TYPES, resolve

Ints: TypeAlias = tuple[int, ...]
Axes: TypeAlias = Ints | None
Number: TypeAlias = int | float


@dataclass(eq=False, slots=True)
class Value:
    dtype: str
    known_shape: Shape | None = None
    """A lowering's operands have one; the values that it makes do not."""
    name: str = ""

    @property
    def shape(self) -> Shape:
        if self.known_shape is None:
            raise TypeError("only a lowering's operands have a shape")
        return self.known_shape

    @property
    def rank(self) -> int:
        return len(self.shape)


Input: TypeAlias = Value | Sequence[int] | int | float | None
"""A sequence becomes an int64 constant, a number a constant of the first value's dtype, and None a gap."""


class OnnxNode(NamedTuple):
    op: str
    inputs: list[Value | None]
    outputs: list[Value]
    attrs: dict[str, Any]


@dataclass(eq=False)
class Graph:
    """A lowering takes this before its operands."""

    newest: int
    """The newest opset that the consumer reads."""
    opset: int = BASE_OPSET
    """The oldest that has everything in the graph."""
    inputs: list[Value] = field(default_factory=list)
    constants: dict[Value, Array] = field(default_factory=dict)
    nodes: list[OnnxNode] = field(default_factory=list)
    outputs: list[Value] = field(default_factory=list)

    def op(self, op: str, /, *inputs: Input, result: str | None = None, **attrs: Any) -> Value:
        """Add a node. `result` is its dtype if the inputs leave that open. None leaves an attribute out."""
        return self.op_with_outputs(1, op, *inputs, result=result, **attrs)[0]

    def op_with_outputs(
        self, count: int, op: str, /, *inputs: Input, result: str | None = None, **attrs: Any
    ) -> list[Value]:
        values = [self._value(item, inputs) for item in inputs]
        while values and values[-1] is None:
            values.pop()
        given = tuple([value and value.dtype for value in values])
        opset, dtypes = resolve(op, given, count, result, self.newest)
        self.opset = max(self.opset, opset)
        outputs = [Value(dtype) for dtype in dtypes]
        self.nodes.append(OnnxNode(op, values, outputs, attrs))
        return outputs

    def _value(self, item: Input, siblings: Sequence[Input]) -> Value | None:
        if item is None or isinstance(item, Value):
            return item
        if isinstance(item, Sequence):
            return self.constant(item, "int64")
        return self.constant(item, next(value.dtype for value in siblings if isinstance(value, Value)))

    def constant(self, data: Any, dtype: str) -> Value:
        return self.initialiser(np.array(data, numpy_dtype(dtype)))

    def initialiser(self, array: Array) -> Value:
        value = Value(dtype_name(array.dtype), array.shape)
        self.constants[value] = array
        return value

    def cast(self, x: Value, dtype: str) -> Value:
        """For indices, masks and ops that convert. It is not a way round a dtype that a node lacks."""
        return x if x.dtype == dtype else self.op("Cast", x, to=ELEMENT_TYPES[dtype], result=dtype)

    def reshape(self, x: Value, shape: Sequence[int], *, always: bool = False) -> Value:
        """0 is an extent. Unless `always`, a value that is known to have the shape gets no node."""
        if x.known_shape == tuple(shape) and not always:
            return x
        return self.op("Reshape", x, shape, allowzero=1 if 0 in shape else None)

    def flat(self, x: Value) -> Value:
        return self.reshape(x, [math.prod(x.shape)])

    def expand(self, x: Value, shape: Sequence[int]) -> Value:
        return x if x.known_shape == tuple(shape) else self.op("Expand", x, shape)

    def needs(self, opset: int, feature: str) -> None:
        """For an attribute or a meaning that an opset added."""
        if opset > self.newest:
            raise NotImplementedError(f"ONNX has no {feature} up to opset {self.newest}")
        self.opset = max(self.opset, opset)

    def subgraph(self) -> Graph:
        """An empty graph for an attribute. Its nodes may read this graph's values."""
        return Graph(self.newest, self.opset)


def float_attribute(value: float, dtype: str) -> float:
    if dtype == "float64" and float(np.float32(value)) != value:
        raise NotImplementedError("ONNX's float attributes are float32, which would round this one")
    return float(value)


@dataclass(frozen=True)
class SingleNode:
    """A lowering that is one ONNX node, with the canonical operands and attribute names."""

    op: str

    def __call__(self, g: Graph, /, *operands: Value, **attrs: Any) -> Value:
        return g.op(self.op, *operands, **attrs)


def single_nodes(table: Lowerings, /, **onnx_ops: str) -> None:
    for op, onnx_op in onnx_ops.items():
        table.add(Lowering(op, SingleNode(onnx_op)))
