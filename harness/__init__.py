"""opconform's public API. Its parts are imported on first use, so that a runner needs only NumPy."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .allowed import Allowed, rounded, summed, through
    from .api import Results, check, load_run, run
    from .backend import Backend, Engine, Executable
    from .conformance import Conformance
    from .domains import Domain
    from .draw import Draw
    from .dtypes import DTYPES, FLOATS, INTEGERS, NUMBERS
    from .errors import BadInput, CannotRun, InvalidProgram, require
    from .examples import Example, assert_allowed
    from .lowering import LazyModule, Lowering, Lowerings, interpret
    from .op import Attr, Call, Catalogue, Op, call
    from .program import Program, TensorType
    from .source import Source, array_literal
    from .strategies import examples_of
    from .verdict import Verdict

_NAMES = {
    "allowed": "Allowed rounded summed through",
    "api": "Results check load_run run",
    "backend": "Backend Engine Executable",
    "conformance": "Conformance",
    "domains": "Domain",
    "draw": "Draw",
    "dtypes": "DTYPES FLOATS INTEGERS NUMBERS",
    "errors": "BadInput CannotRun InvalidProgram require",
    "examples": "Example assert_allowed",
    "lowering": "LazyModule Lowering Lowerings interpret",
    "op": "Attr Call Catalogue Op call",
    "program": "Program TensorType",
    "source": "Source array_literal",
    "strategies": "examples_of",
    "verdict": "Verdict",
}
_HOMES = {name: home for home, names in _NAMES.items() for name in names.split()}

__all__ = [
    "DTYPES",
    "FLOATS",
    "INTEGERS",
    "NUMBERS",
    "Allowed",
    "Attr",
    "Backend",
    "BadInput",
    "Call",
    "CannotRun",
    "Catalogue",
    "Conformance",
    "Domain",
    "Draw",
    "Engine",
    "Example",
    "Executable",
    "InvalidProgram",
    "LazyModule",
    "Lowering",
    "Lowerings",
    "Op",
    "Program",
    "Results",
    "Source",
    "TensorType",
    "Verdict",
    "array_literal",
    "assert_allowed",
    "call",
    "check",
    "examples_of",
    "interpret",
    "load_run",
    "require",
    "rounded",
    "run",
    "summed",
    "through",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f".{_HOMES[name]}", __name__), name)


def __dir__() -> list[str]:
    return __all__
