"""Compiles several programs as one module. Each goes through Relax alone, so only LLVM sees them together."""

from collections.abc import Iterable
from typing import Any

from .compiler import unchecked_arguments
from .framework import relax, tirx, tvm


def lowered(module: Any, target: Any, number: int) -> Any | None:
    """The module after its pipeline, with `_<number>` after each name; None if it must be compiled alone."""
    if sum("global_symbol" in function.attrs for function in module.functions.values()) > 1:
        return None  # it calls a kernel by its exported name
    with unchecked_arguments():
        module = relax.get_default_pipeline(target)(module)
    functions = dict(module.functions.items())
    if module.attrs or not any(isinstance(function, tirx.PrimFunc) for function in functions.values()):
        return None  # without a kernel it is exported and loaded again, which has faults of its own
    # The one way to rename a function in its callers too is to export it under the new name.
    exported = {
        old: f.with_attr("global_symbol", f"{old.name_hint}_{number}") for old, f in functions.items()
    }
    return relax.transform.NormalizeGlobalVar()(tvm.IRModule(exported))


def linked(modules: Iterable[Any], target: Any) -> Any:
    whole = tvm.IRModule({name: function for part in modules for name, function in part.functions.items()})
    with unchecked_arguments():
        return tvm.compile(whole, target, relax_pipeline=None)
