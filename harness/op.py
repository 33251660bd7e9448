"""The contract for a canonical op: everything that is true of it, and nothing about any framework."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias

from .errors import require
from .program import TensorType

if TYPE_CHECKING:
    from .allowed import Allowed
    from .domains import Domain
    from .draw import Draw
    from .dtypes import Array

REQUIRED: Any = ...

Role: TypeAlias = Literal[
    "clamp", "activation", "product", "norm", "cast", "arithmetic", "layout", "reduction", "logic"
]


class Attr(NamedTuple):
    type: Any
    """What pydantic checks a hand-written value against. Sequences are tuples."""
    default: Any = REQUIRED


class Call(NamedTuple):
    """Operand types and attributes, as an op draws them."""

    operands: tuple[TensorType, ...]
    attrs: dict[str, Any]


def call(*operands: TensorType, **attrs: Any) -> Call:
    return Call(operands, attrs)


@dataclass(frozen=True, kw_only=True, eq=False)
class Op:
    """A canonical op. Its functions take operands by position and every attribute by keyword."""

    name: str
    family: str
    summary: str
    """One line for the operator page."""
    dtypes: tuple[str, ...]
    operands: str
    """Their names: `"x w bias?"` has an optional one, and `"x*"` is one or more."""
    draw: "Callable[[Draw], Call]"
    """Draws the other operands and the attributes around `Draw.first`."""
    infer: Callable[..., TensorType | list[TensorType]]
    """Output types from operand types. It rejects with `require` whatever is not a valid call."""
    reference: "Callable[..., Allowed | list[Allowed]]"
    """Allowed sets from the operands' allowed sets. It rejects invalid values with `require`."""
    attrs: Mapping[str, Attr] = field(default_factory=dict)
    auxiliary: tuple[str, ...] = ()
    """Operands such as indices and masks, whose dtype is their own. The others share the dtype under test."""
    domains: "Callable[..., Sequence[Domain | None]] | None" = None
    """From operand types, where each operand's values must lie for the result to be defined."""
    propagates: bool = True
    """Whether the reference takes operands that carry an error. If not, their results are unchecked."""
    elementwise: bool = False
    """The operands broadcast, and each output element depends on theirs at the same place alone."""
    check: "Callable[..., list[Array]] | None" = None
    """For several right answers: from `(outputs, *inputs, **attrs)`, a mask of right elements per output.

    It judges the elements that the reference leaves unchecked. Scripts quote it, so it uses only NumPy.
    """
    rejects: Callable[..., bool] | None = None
    """From input arrays, whether the right answer is to raise."""
    role: Role | None = None
    """Its part in the patterns that optimisers rewrite, which graphs favour. Most ops have none."""
    aliases: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        unknown = set(self.auxiliary) - set(self._names)
        if unknown:
            raise TypeError(f"{self.name} has no operand {', '.join(unknown)}")

    @cached_property
    def _names(self) -> list[str]:
        return [name.rstrip("?*") for name in self.operands.split()]

    @cached_property
    def defaults(self) -> dict[str, Any]:
        return {name: attr.default for name, attr in self.attrs.items() if attr.default is not REQUIRED}

    def operand_names(self, count: int) -> list[str]:
        """A name for each operand of a call with `count` of them."""
        names = self._names
        least = len(names) - self.operands.count("?")
        if self.operands.endswith("*") and count >= least:
            return [*names[:-1], *(f"{names[-1]}{i}" for i in range(count - least + 1))]
        require(least <= count <= len(names), f"takes the operands ({self.operands}), but got {count}")
        return names[:count]

    def is_auxiliary(self, position: int) -> bool:
        return self._names[min(position, len(self._names) - 1)] in self.auxiliary

    def dtype_under_test(self, operands: Sequence[TensorType], attrs: Mapping[str, Any]) -> str:
        """The dtype of the main operands; for an op that has none, its `dtype` attribute."""
        main = {operand.dtype for i, operand in enumerate(operands) if not self.is_auxiliary(i)}
        require(len(main) < 2, f"needs operands of one dtype, but got {' and '.join(sorted(main))}")
        return main.pop() if main else attrs.get("dtype", self.dtypes[0])


class Layer(NamedTuple):
    """An op at the shapes that it has in a real model, for `opconform bench`."""

    model: str
    name: str
    op: str
    shapes: Sequence[tuple[int, ...]]
    attrs: Mapping[str, Any]
    weights: int = 0
    """How many of the last operands are constants, as they are in a deployed model."""


@dataclass(frozen=True)
class Catalogue:
    """What an `opconform.suites` entry point names."""

    ops: Sequence[Op]
    excluded: Mapping[str, str] = field(default_factory=dict)
    """Operator names that have no canonical op, each with the reason."""
    layers: Sequence[Layer] = ()
    flops: Mapping[str, Callable[..., int]] = field(default_factory=dict)
    """For ops bound by arithmetic: their floating-point operations, from `(output, *operands)` types."""
