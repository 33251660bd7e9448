"""What a translation from an ONNX node works with: tensors, and a program under construction."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any, TypeAlias

import numpy as np

from ....harness.casefile import checked_attrs
from ....harness.dtypes import DTYPES, Array, numpy_dtype
from ....harness.errors import InvalidProgram, require
from ....harness.program import Case, Node, Shape, TensorType, type_of
from ....harness.registry import op_named
from ....harness.typecheck import build_case, output_types

Ints: TypeAlias = Sequence[int]


@dataclass(eq=False)
class Tensor:
    type: TensorType
    data: Array | None = None
    """None for a result of the program under construction."""
    constant: bool = False

    @classmethod
    def of(cls, data: Array, constant: bool) -> "Tensor":
        return cls(type_of(data), data, constant)

    @property
    def dtype(self) -> str:
        return self.type.dtype

    @property
    def shape(self) -> Shape:
        return self.type.shape

    @property
    def rank(self) -> int:
        return self.type.rank

    @property
    def array(self) -> Array:
        require(self.data is not None, "a shape-like input is computed inside the node")
        return np.asarray(self.data)

    def numbers(self) -> list[Any]:
        """The values of a shape-like input, which become an attribute."""
        return self.array.ravel().tolist()

    def number(self) -> Any:
        require(self.array.size == 1, f"an input is {self.type}, where one number is expected")
        return self.array.item()

    def rearranged(self, move: Callable[[Array], Any]) -> "Tensor":
        """The same operand in the layout of the canonical op."""
        return Tensor.of(np.array(move(self.array), order="C"), self.constant)


def constant(value: Any, dtype: str) -> Tensor:
    return Tensor.of(np.array(value, numpy_dtype(dtype)), constant=True)


class Builder:
    """Values take their names from their roles, so that nodes which compute alike give one program."""

    def __init__(self, output_count: int) -> None:
        self.output_count = output_count
        """How many outputs the ONNX node has."""
        self.names: dict[Tensor, str] = {}
        self._nodes: list[Node] = []

    def op(self, op: str, /, *operands: Tensor | None, **attrs: Any) -> Tensor:
        return self.op_with_outputs(op, *operands, **attrs)[0]

    def op_with_outputs(self, name: str, /, *operands: Tensor | None, **attrs: Any) -> list[Tensor]:
        op, given = op_named(name), [operand for operand in operands if operand is not None]
        for tensor, role in zip(given, op.operand_names(len(given))):
            require(tensor.dtype in DTYPES, f"opconform has no dtype {tensor.dtype}")
            self._name(tensor, role)
        args = tuple(self.names[tensor] for tensor in given)
        node = Node(name, args, op.defaults | checked_attrs(op, attrs), ())
        try:
            results = [Tensor(result) for result in output_types(node, [tensor.type for tensor in given])]
        except InvalidProgram as error:
            raise InvalidProgram(f"{name} {error}") from None
        self._nodes.append(node._replace(out=tuple(self._name(result, "out") for result in results)))
        return results

    def _name(self, tensor: Tensor, role: str) -> str:
        taken = set(self.names.values())
        candidates = (f"{role}_{number}" if number else role for number in count())
        return self.names.setdefault(tensor, next(name for name in candidates if name not in taken))

    def case(self, results: Sequence[Tensor]) -> Case:
        values = {name: tensor.data for tensor, name in self.names.items() if tensor.data is not None}
        constants = [name for tensor, name in self.names.items() if tensor.constant]
        if len(constants) == len(values):
            constants = constants[1:]  # or a compiler would fold the node, and run no kernel
        # A lone op keeps every output: where several answers are right, they are judged together.
        outputs = None if len(self._nodes) == 1 else [self.names[result] for result in results]
        return build_case(values, self._nodes, outputs, constants)


Translation: TypeAlias = Callable[..., Tensor | Sequence[Tensor | None]]
"""From a builder, a node's inputs by position and its attributes by keyword, to its outputs.

It rejects with `require` what no canonical op expresses. None stands for an output that it does not give.
"""


class Translations(dict[str, Translation]):
    """By ONNX op type."""

    def of(self, op_type: str) -> Callable[[Translation], Translation]:
        return lambda translation: self.setdefault(op_type, translation)

    def directly(self, **canonical: str) -> None:
        """Ops whose inputs are the canonical op's operands, and that have no attributes."""
        for op_type, name in canonical.items():
            self[op_type] = lambda b, *inputs, _name=name: b.op(_name, *inputs)
