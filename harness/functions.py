"""The engine behind `Backend.from_functions`."""

import ast
import inspect
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .backend import Engine, Executable
from .dtypes import DTYPES, Array, dtype_name
from .errors import BadInput, InvalidProgram
from .lowering import Lowering, Lowerings, interpret
from .program import Node, Program
from .registry import op_named
from .source import Source, array_literal, literal
from .targets import LIVE, lasting


class Signature(NamedTuple):
    """What a function's caller must know of its op."""

    op: str
    attrs: tuple[str, ...]
    defaults: dict[str, Any]


SIGNATURES: dict[str, Signature] = {}
"""By name or alias. A runner is sent them, since its environment may lack what the suites import."""


def _signature(key: str) -> Signature:
    if key not in SIGNATURES:
        op = op_named(key)
        SIGNATURES[key] = Signature(op.name, tuple(op.attrs), op.defaults)
    return SIGNATURES[key]


@dataclass(frozen=True)
class Kernel:
    """A user's function for one op."""

    key: str
    """The op's name or alias, as the user wrote it."""
    function: Callable[..., Any]

    @cached_property
    def _untaken(self) -> set[str]:
        """The op's attributes for which the function has no parameter."""
        attrs = set(_signature(self.key).attrs)
        if isinstance(self.function, np.ufunc):
            return attrs
        try:
            parameters = inspect.signature(self.function).parameters
        except ValueError:  # a compiled function without a signature
            return set()
        takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
        return set() if takes_any else attrs - set(parameters)

    def keywords(self, attrs: Mapping[str, Any]) -> dict[str, Any]:
        defaults = _signature(self.key).defaults
        for name in self._untaken:
            if name not in defaults or attrs[name] != defaults[name]:
                raise NotImplementedError(f"the function for {self.key} takes no attribute {name!r}")
        return {name: value for name, value in attrs.items() if name not in self._untaken}

    def __call__(self, *operands: Any, **attrs: Any) -> Any:
        return self.function(*map(np.asarray, operands), **self.keywords(attrs))


def function_lowerings(backend: str, functions: Mapping[str, Callable[..., Any]]) -> Lowerings:
    table = Lowerings()
    for name, function in functions.items():
        try:
            op = _signature(name).op
        except InvalidProgram as error:
            raise BadInput(f"back end {backend!r}: {error}") from None
        if not callable(function):
            raise BadInput(f"back end {backend!r}: the entry for {name!r} is not a function")
        table.add(Lowering(op, Kernel(name, function)))
    return table


class FunctionEngine(Engine):
    declines_whole_programs = False

    def compile(self, program: Program, lowerings: Sequence[Lowering]) -> Executable:
        kernels = [lowering.function for lowering in lowerings]
        if len(kernels) > 1 or program.outputs != program.nodes[0].out:
            kernels = [partial(_counted, kernel, node) for kernel, node in zip(kernels, program.nodes)]

        def feed(arrays: list[Any]) -> dict[str, Any]:
            constants = {name: buffer.array().copy() for name, buffer in program.constants.items()}
            return dict(zip(program.inputs, arrays)) | constants

        def call(given: dict[str, Any]) -> list[Any]:
            with np.errstate(all="ignore"):
                return interpret(program, kernels, given)

        return Executable(feed, call, lambda results: list(map(_numbers, results)))

    def script(self, program: Program, lowerings: Sequence[Lowering]) -> Source:
        target = lasting(self.target)
        source = _quoted(lowerings) if target.startswith(LIVE) else _loading(target)
        lines = [
            f"{key} = {array_literal(value.array(), source)}" for key, value in program.constants.items()
        ]
        for node, lowering in zip(program.nodes, lowerings):
            assert isinstance(lowering.function, Kernel)
            keywords = lowering.function.keywords(node.attrs)
            arguments = [*node.args, *(f"{key}={literal(value)}" for key, value in keywords.items())]
            call = f"kernels[{lowering.function.key!r}]({', '.join(arguments)})"
            lines.append(f"[{', '.join(node.out)}] = {source.quote(output_arrays)}({call})")
        if len(program.nodes) == 1 and program.outputs == program.nodes[0].out:
            lines[-1] = f"return {lines[-1].partition(' = ')[2]}"  # whatever their number
        else:
            lines.append(f"return [{', '.join(program.outputs)}]")
        source.add_function("run", program.inputs, lines)
        return source


def output_arrays(result: Any) -> list[Array]:
    return [np.asarray(part) for part in (result if isinstance(result, (tuple, list)) else [result])]


def _counted(kernel: Callable[..., Any], node: Node, /, *operands: Any, **attrs: Any) -> Any:
    """Inside a graph the oracle cannot count a function's outputs, so a wrong number is its error."""
    result = kernel(*operands, **attrs)
    count = len(result) if isinstance(result, tuple | list) else 1
    if count != len(node.out):
        raise ValueError(f"the function for {node.op} returned {count} outputs instead of {len(node.out)}")
    return result


def _numbers(result: Any) -> Array:
    """Only numbers may leave a runner: an array of objects holds pointers into its memory."""
    array = np.asarray(result)
    if array.dtype.kind not in "biufc" and dtype_name(array.dtype) not in DTYPES:
        what = f"an array of {array.dtype}" if isinstance(result, np.ndarray) else type(result).__name__
        raise TypeError(f"the function returned {what}, not an array of numbers")
    return array


def _loading(target: str) -> Source:
    """Code that sets `kernels` to the functions of the back end at the target."""
    source = Source(
        ["import sys", "from dataclasses import dataclass", "from unittest.mock import MagicMock"]
    )
    place, _, name = target.rpartition(":")
    if place.endswith(".py"):
        source.add_import("import runpy")
        folder, load = Path(place).parent, f"runpy.run_path({place!r})"
    else:
        source.add_import("import importlib")
        file = Path(sys.modules[place].__file__ or "")
        folder = file.parents[place.count(".") + (file.stem == "__init__")]
        load = f"vars(importlib.import_module({place!r}))"
    source.add_block(_LOAD_KERNELS.format(folder=str(folder), load=load, name=name))
    return source


_LOAD_KERNELS = """
# The kernels' file needs opconform only to name them, so a stand-in collects the functions.
@dataclass
class Backend:
    functions: dict

    def __init__(self, functions, **_):
        self.functions = functions

harness = MagicMock()
harness.Backend.from_functions = lambda name, functions, **_: Backend(functions)
sys.modules["opconform"] = MagicMock(harness=harness)
sys.modules["opconform.harness"] = sys.modules["opconform.harness.backend"] = harness.backend = harness
sys.path.append({folder!r})
kernels = {load}[{name!r}].functions
"""


def _quoted(lowerings: Sequence[Lowering]) -> Source:
    """Code that sets `kernels` to copies of functions that no file exports, or asks for them."""
    kernels = {
        low.function.key: low.function.function for low in lowerings if isinstance(low.function, Kernel)
    }
    source = Source()
    try:
        entries = [f"{key!r}: {_expression(function, source)}" for key, function in kernels.items()]
        ast.parse("\n".join(source.blocks))
    except (AttributeError, OSError, SyntaxError, TypeError):
        source = Source()
        source.add_block(_MISSING_KERNELS)
        entries = [f"{key!r}: missing" for key in kernels]
    source.add_block(f"kernels = {{{', '.join(entries)}}}")
    return source


def _expression(function: Callable[..., Any], source: Source) -> str:
    if getattr(np, function.__name__, None) is function:
        return f"np.{function.__name__}"
    if not inspect.isfunction(function) or hasattr(function, "__wrapped__"):
        raise TypeError("its source is not all that it does")
    return source.quote(function)


_MISSING_KERNELS = """
def missing(*operands, **attrs):
    raise SystemExit("The function could not be copied into this script. Put it in `kernels` below.")
"""
