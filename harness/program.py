"""Programs and cases: plain descriptions that any process can hold, with NumPy alone."""

import hashlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np

from .dtypes import DTYPES, Array, dtype_name, numpy_dtype

Shape: TypeAlias = tuple[int, ...]

DYNAMIC = -1
"""An extent that depends on the data."""


class TensorType(NamedTuple):
    dtype: str
    shape: Shape

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def shaped(self, shape: Sequence[int]) -> "TensorType":
        return TensorType(self.dtype, tuple(shape))

    def typed(self, dtype: str) -> "TensorType":
        return TensorType(dtype, self.shape)

    def __str__(self) -> str:
        return f"{self.dtype}[{', '.join('?' if n == DYNAMIC else str(n) for n in self.shape)}]"


class Buffer(NamedTuple):
    """A tensor as raw bytes, which cross between NumPy versions unchanged."""

    dtype: str
    shape: Shape
    data: bytes

    @classmethod
    def of(cls, array: Array) -> Self:
        if not array.dtype.isnative:
            array = array.astype(array.dtype.newbyteorder("="))
        return cls(dtype_name(array.dtype), array.shape, array.tobytes())

    def array(self) -> Array:
        """A read-only view of the bytes."""
        return np.ndarray(self.shape, numpy_dtype(self.dtype), self.data)

    @property
    def is_whole(self) -> bool:
        """Whether it has the bytes that its type takes, as far as opconform knows that type."""
        return (
            self.dtype not in DTYPES
            or len(self.data) == math.prod(self.shape) * numpy_dtype(self.dtype).itemsize
        )


def type_of(array: Array) -> TensorType:
    return TensorType(dtype_name(array.dtype), array.shape)


class Node(NamedTuple):
    op: str
    args: tuple[str, ...]
    attrs: Mapping[str, Any]
    """Every attribute of the op, defaults included. Sequences are tuples."""
    out: tuple[str, ...]


@dataclass(frozen=True)
class Program:
    """A graph of canonical ops with fixed shapes, dtypes and attributes. `typecheck.build` makes one."""

    inputs: tuple[str, ...]
    """The values that are fed at run time, in order."""
    constants: Mapping[str, Buffer]
    """The values that are baked in."""
    nodes: tuple[Node, ...]
    outputs: tuple[str, ...]
    types: Mapping[str, TensorType]
    """The type of every named value."""
    dtype: str
    """The dtype under test: that of the first node's main operand."""
    listed: frozenset[str] = frozenset()
    """The lone outputs of ops that could have several, which a lowering may return in a sequence."""

    @property
    def ops(self) -> tuple[str, ...]:
        return tuple(node.op for node in self.nodes)

    @property
    def op(self) -> str:
        return "+".join(self.ops)

    @property
    def shapes(self) -> str:
        """Those of the inputs and constants, as text."""
        return " ".join(str(list(self.types[name].shape)) for name in (*self.inputs, *self.constants))

    @cached_property
    def id(self) -> str:
        inputs = [(name, *self.types[name]) for name in self.inputs]
        nodes = [(op, args, sorted(attrs.items()), out) for op, args, attrs, out in self.nodes]
        constants = [(name, *buffer[:2]) for name, buffer in self.constants.items()]
        text = repr((inputs, constants, nodes, self.outputs)).encode()
        return content_id(text, *(buffer.data for buffer in self.constants.values()))


def content_id(*parts: bytes) -> str:
    return hashlib.sha1(b"".join(parts), usedforsecurity=False).hexdigest()[:16]


@dataclass(frozen=True)
class Case:
    """A program with one set of input values."""

    program: Program
    inputs: tuple[Array, ...]
    previous: "Case | None" = None
    """A case to run first, for a fault that depends on the call before."""

    @property
    def values(self) -> dict[str, Array]:
        """Every operand that no node computes, by name: inputs and constants."""
        constants = {name: buffer.array() for name, buffer in self.program.constants.items()}
        given = dict(zip(self.program.inputs, self.inputs)) | constants
        return {name: given[name] for name in self.program.types if name in given}

    @property
    def elements(self) -> int:
        return sum(value.size for value in self.values.values())

    @cached_property
    def batch(self) -> "Batch":
        return Batch(self.program, tuple(value[None] for value in self.inputs), 1)

    @property
    def id(self) -> str:
        return self.batch.case_ids[0]


@dataclass(frozen=True)
class Batch:
    """A program with several input sets, stacked on a leading axis so that they are judged together."""

    program: Program
    stacks: tuple[Array, ...]
    size: int

    def case(self, index: int) -> Case:
        return Case(self.program, tuple(stack[index, ...].copy() for stack in self.stacks))

    def select(self, indices: Sequence[int]) -> "Batch":
        return Batch(self.program, tuple(stack[list(indices)] for stack in self.stacks), len(indices))

    @cached_property
    def buffers(self) -> list[Buffer]:
        return [Buffer.of(stack) for stack in self.stacks]

    @cached_property
    def case_ids(self) -> list[str]:
        prefix = self.program.id.encode()
        rows = [(buffer.data, len(buffer.data) // self.size) for buffer in self.buffers]
        return [
            content_id(prefix, *[data[i * width : (i + 1) * width] for data, width in rows])
            for i in range(self.size)
        ]
