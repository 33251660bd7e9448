"""Turns the lowerings that ran into standalone source code."""

import ast
import inspect
import math
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any

import numpy as np

from .dtypes import COMPLEX, FLOATS, Array, dtype_name
from .lowering import FrameworkFunction, LazyModule, Lowering
from .program import Node, Program


@dataclass
class Source:
    """Part of a script: import statements, then top-level blocks. It may use `np` without importing it."""

    imports: list[str] = field(default_factory=list)
    blocks: list[str] = field(default_factory=list)

    def add_import(self, statement: str) -> None:
        if statement not in self.imports:
            self.imports.append(statement)

    def add_block(self, text: str) -> None:
        text = textwrap.dedent(text).strip("\n")
        if text not in self.blocks:
            self.blocks.append(text)

    def quote(self, function: Callable[..., Any]) -> str:
        """Add a function with the functions, constants and modules that it names. Returns what to call."""
        if isinstance(function, FrameworkFunction):
            self.add_import(f"import {function.module}")
            return f"{function.module}.{function.path}"
        function = inspect.unwrap(function)
        definition = ast.parse(textwrap.dedent(inspect.getsource(function))).body[0]
        if not isinstance(definition, ast.FunctionDef):
            raise TypeError(f"{function} must be written with `def` to be quoted in a script")
        text = ast.unparse(_Bare().visit(definition))
        if text not in self.blocks:
            self.blocks.append(text)
            known = function.__globals__ | dict(inspect.getclosurevars(function).nonlocals)
            for name in _free_names(definition):
                if name in known:
                    self._define(name, known[name], function.__module__)
        return definition.name

    def _define(self, name: str, value: Any, home: str) -> None:
        if isinstance(value, LazyModule | ModuleType):
            module = value.lazy_module if isinstance(value, LazyModule) else value.__name__
            stated = value.lazy_statement if isinstance(value, LazyModule) else None
            self.add_import(stated or f"import {module}" + (f" as {name}" if name != module else ""))
        elif inspect.isfunction(inspect.unwrap(value)) and (
            value.__module__ == home or value.__module__.startswith("opconform.")
        ):
            if (defined := self.quote(value)) != name:
                self.add_block(f"{name} = {defined}")
        elif callable(value):
            alias = f" as {name}" if name != value.__name__ else ""
            self.add_import(f"from {value.__module__} import {value.__name__}{alias}")
        elif isinstance(value, np.ndarray | np.generic):
            self.add_block(f"{name} = {array_literal(np.asarray(value), self)}")
        elif (line := f"{name} = {literal(value)}") not in self.blocks:
            self.blocks.insert(0, line)

    def statements(self, program: Program, lowerings: Sequence[Lowering]) -> list[str]:
        """One assignment per node, which calls its quoted lowering on the program's own names."""
        lines = []
        for node, lowering in zip(program.nodes, lowerings):
            arguments = [*node.args, *(f"{name}={literal(value)}" for name, value in node.attrs.items())]
            call = f"{self.quote(lowering.function)}({', '.join(arguments)})"
            lines.append(self.assignment(program, node, call))
        return lines

    def assignment(self, program: Program, node: Node, call: str) -> str:
        if program.listed.intersection(node.out):
            call = f"{self.quote(only_output)}({call})"
        return f"{', '.join(node.out)} = {call}"

    def add_function(self, name: str, parameters: Sequence[str], lines: Sequence[str]) -> None:
        self.add_block("\n    ".join([f"def {name}({', '.join(parameters)}):", *lines]))


def only_output(result: Any) -> Any:
    return result[0] if isinstance(result, (tuple, list)) else result


class _Bare(ast.NodeTransformer):
    """Drops decorators, annotations and docstrings, which would pull more into a script."""

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        self.generic_visit(node)
        node.decorator_list, node.returns = [], None
        if ast.get_docstring(node):
            node.body = node.body[1:]
        return node

    def visit_arg(self, node: ast.arg) -> ast.AST:
        node.annotation = None
        return node

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST | None:
        return node.value and ast.copy_location(ast.Assign([node.target], node.value), node)


def _free_names(definition: ast.FunctionDef) -> list[str]:
    nodes = list(ast.walk(definition))
    names = [node for node in nodes if isinstance(node, ast.Name)]
    bound = {node.arg for node in nodes if isinstance(node, ast.arg)}
    bound |= {name.id for name in names if not isinstance(name.ctx, ast.Load)}
    return [name.id for name in names if name.id not in bound]


def literal(value: Any) -> str:
    """A Python expression for plain data, with NaN and infinity spelt through `np`."""
    if isinstance(value, float) and not math.isfinite(value):
        return {"nan": "np.nan", "inf": "np.inf", "-inf": "-np.inf"}[repr(float(value))]
    if isinstance(value, complex):
        return f"complex({literal(value.real)}, {literal(value.imag)})"
    if isinstance(value, list):
        return f"[{', '.join(map(literal, value))}]"
    if isinstance(value, tuple):
        return f"({', '.join(map(literal, value))}{',' * (len(value) == 1)})"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key!r}: {literal(item)}" for key, item in value.items()) + "}"
    return repr(value)


def plain(array: Array) -> Any:
    """Nested lists of Python numbers, each float with the fewest digits that read back the same."""
    dtype = dtype_name(array.dtype)
    if dtype not in FLOATS or dtype == "float64":
        return array.tolist()
    with np.errstate(all="ignore"):
        exact = array.astype(np.float64)
        short = exact
        for digits in (9, 8, 7, 6, 5, 4, 3):
            trial = np.char.mod(f"%.{digits}g", exact).astype(np.float64).reshape(exact.shape)
            short = np.where(
                (trial.astype(array.dtype) == array) & (digits > 5 or np.abs(exact) < 10**digits),
                trial,
                short,
            )
    return short.tolist()


def array_literal(array: Array, source: Source) -> str:
    """A Python expression for the array."""
    dtype = dtype_name(array.dtype)
    if dtype == "bfloat16":
        source.add_import("import ml_dtypes")
    spelt = "ml_dtypes.bfloat16" if dtype == "bfloat16" else f"np.{dtype}"
    if array.size == 0:
        return f"np.zeros({array.shape}, {spelt})"
    flat = array.reshape(-1)
    if array.size > 4 and dtype not in COMPLEX and flat.tobytes() == flat[:1].tobytes() * array.size:
        return f"np.full({array.shape}, {literal(plain(flat[:1])[0])}, {spelt})"
    return f"np.array({literal(plain(array))}, {spelt})"
