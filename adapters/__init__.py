"""One folder per framework: its lowerings by family, and how to compile and run them."""

import importlib
from collections.abc import Iterable
from pkgutil import iter_modules

from ..harness.lowering import Lowerings


def collect(package: str, path: Iterable[str]) -> Lowerings:
    """Merge the `table` of every module in a package of lowerings."""
    modules = (importlib.import_module(f"{package}.{module.name}") for module in iter_modules(path))
    return Lowerings(*(module.table for module in modules if hasattr(module, "table")))
