"""Loads the back end at a target: `package.module:name` or `/path/to/file.py:name`."""

import importlib
import sys
from functools import cache
from pathlib import Path
from types import ModuleType

from .backend import Backend
from .errors import BadInput


@cache
def _module(place: str) -> ModuleType:
    if not place.endswith(".py"):
        return importlib.import_module(place)
    path = Path(place)
    module = ModuleType(path.stem if path.stem not in sys.modules else f"_opconform_{path.stem}")
    module.__file__ = place
    sys.modules[module.__name__] = module
    sys.path.append(str(path.parent))
    # Not an import, which would leave bytecode beside the user's file.
    exec(compile(path.read_bytes(), place, "exec", dont_inherit=True), vars(module))
    return module


def load_backend(target: str) -> Backend:
    place, _, name = target.rpartition(":")
    try:
        module = _module(place)
    except BadInput as error:
        raise BadInput(f"{place}: {error}") from None
    except Exception as error:
        raise BadInput(f"{place} could not be loaded: {type(error).__name__}: {error}") from error
    backend = getattr(module, name, None)
    if not isinstance(backend, Backend):
        found = [key for key, value in vars(module).items() if isinstance(value, Backend)]
        raise BadInput(f"{place} has no back end called {name!r}. It has: {', '.join(found) or 'none'}.")
    return backend


def forget_files() -> None:
    """Have files of kernels read anew."""
    _module.cache_clear()
