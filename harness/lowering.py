"""Lowerings: the small functions that spell canonical ops in a framework, and tables of them."""

import importlib
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

from .program import Node, Program, TensorType

F = TypeVar("F", bound=Callable[..., Any])

DEFAULT = "default"


class LazyModule:
    """Stands for a module until its first use, so that reading a table imports no framework."""

    def __init__(self, module: str, statement: str | None = None) -> None:
        self.lazy_module = module
        self.lazy_statement = statement
        """How a script imports it, if `import <module> as <name>` will not do."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") and name != "__version__":
            raise AttributeError(name)
        value = getattr(importlib.import_module(self.lazy_module), name)
        setattr(self, name, value)
        return value


@dataclass(frozen=True)
class FrameworkFunction:
    """A lowering that is the framework's own function, with the canonical operands and attribute names."""

    module: str
    path: str

    @cached_property
    def function(self) -> Callable[..., Any]:
        return operator.attrgetter(self.path)(importlib.import_module(self.module))

    def __call__(self, *operands: Any, **attrs: Any) -> Any:
        return self.function(*operands, **attrs)


class Site(NamedTuple):
    """What a lowering's `when` may ask about the node."""

    operands: Sequence[TensorType]
    attrs: Mapping[str, Any]
    constant: Sequence[bool]


@dataclass(frozen=True)
class Lowering:
    op: str
    function: Callable[..., Any]
    """Takes operands by position and attributes by keyword. Raises `NotImplementedError` to decline."""
    name: str = DEFAULT
    composed: bool = False
    """The framework has no such op, and this is how its users would put it together."""
    when: Callable[[Site], object] | None = None
    """For one of several kernels of an op: the calls that it serves."""
    note: str = ""
    """What a reader of the results should know, such as that the framework calls NumPy here."""


class Lowerings:
    """A back end's table: lowerings by op, and the reason for each op that has none."""

    def __init__(self, *parts: "Lowerings", otherwise: str = "") -> None:
        self.otherwise = otherwise
        """The reason for every op that has neither a lowering nor a reason of its own."""
        self.by_op: dict[str, list[Lowering]] = {}
        self.gaps: dict[str, str] = {}
        for part in parts:
            self.gaps |= part.gaps
            for lowerings in part.by_op.values():
                for lowering in lowerings:
                    self.add(lowering)

    def add(self, lowering: Lowering) -> None:
        siblings = self.by_op.setdefault(lowering.op, [])
        if any(sibling.name == lowering.name for sibling in siblings):
            raise ValueError(f"{lowering.op} has two lowerings named {lowering.name}")
        siblings.append(lowering)

    def lowers(
        self,
        op: str,
        name: str = DEFAULT,
        *,
        composed: bool = False,
        when: Callable[[Site], object] | None = None,
        note: str = "",
    ) -> Callable[[F], F]:
        def register(function: F) -> F:
            self.add(Lowering(op, function, name, composed, when, note))
            return function

        return register

    def directly(self, module: str, /, **paths: str) -> None:
        """Lower each op to the function at a dotted path in the module."""
        for op, path in paths.items():
            self.add(Lowering(op, FrameworkFunction(module, path)))

    def lacks(self, *ops: str, reason: str) -> None:
        self.gaps |= dict.fromkeys(ops, reason)

    def serving(self, program: Program, node: Node) -> list[Lowering]:
        lowerings = self.by_op.get(node.op, [])
        if all(lowering.when is None for lowering in lowerings):
            return lowerings
        operands = [program.types[name] for name in node.args]
        site = Site(operands, node.attrs, [name in program.constants for name in node.args])
        return [lowering for lowering in lowerings if lowering.when is None or lowering.when(site)]

    def named(self, program: Program, names: Iterable[str]) -> list[Lowering]:
        return [
            next(lowering for lowering in self.by_op[node.op] if lowering.name == name)
            for node, name in zip(program.nodes, names)
        ]


def interpret(
    program: Program,
    functions: Sequence[Callable[..., Any]],
    given: Mapping[str, Any],
) -> list[Any]:
    """Call one function per node on the framework's own values, which `given` has for inputs and constants.

    A function returns one value, or a tuple or list of them.
    """
    values = dict(given)
    for node, function in zip(program.nodes, functions):
        result = function(*[values[name] for name in node.args], **node.attrs)
        results = result if isinstance(result, tuple | list) else (result,)
        if len(program.nodes) == 1 and program.outputs == node.out:
            return list(results)  # whatever their number, for the oracle to judge
        values.update(zip(node.out, results, strict=True))
    return [values[name] for name in program.outputs]
