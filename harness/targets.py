"""Loads the back end at a target: `package.module:name`, `/path/to/file.py:name` or `<object>:name`."""

import importlib
import itertools
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from types import ModuleType

from .backend import Backend
from .errors import BadInput
from .program import content_id

LIVE = "<object>:"
"""Begins the target of an object that only this process and its forks can reach."""

_live: dict[str, Backend] = {}
_modules: dict[str, ModuleType] = {}
_texts: dict[str, bytes] = {}
_folders: list[str] = []
"""Those that were put on `sys.path` for a file's siblings."""


def load_backend(target: str) -> Backend:
    place, _, name = target.rpartition(":")
    if target.startswith(LIVE):
        if target not in _live:
            raise BadInput(
                f"{target.removeprefix(LIVE)} was an object of the Python process that made the run. "
                "Put it in a file, and name it with --backend FILE.py:OBJECT."
            )
        return _live[target]
    if place not in _modules:
        try:
            with redirect_stdout(sys.stderr):  # standard output may be JSON for another program
                _modules[place] = _read(place) if place.endswith(".py") else importlib.import_module(place)
        except BadInput as error:
            raise BadInput(f"{place}: {error}") from None
        except (Exception, SystemExit) as error:
            raise BadInput(f"{place} could not be loaded: {type(error).__name__}: {error}") from error
    backend = getattr(_modules[place], name, None)
    if not isinstance(backend, Backend):
        found = [key for key, value in vars(_modules[place]).items() if isinstance(value, Backend)]
        raise BadInput(f"{place} has no back end called {name!r}. It has: {', '.join(found) or 'none'}.")
    return backend


def file_version(target: str) -> str:
    """A digest of the file that a back end has been loaded from; empty for a module or an object."""
    text = _texts.get(target.rpartition(":")[0])
    return "" if text is None else f"file-{content_id(text)[:8]}"


def _read(place: str) -> ModuleType:
    path = Path(place)
    _reach_siblings(path.parent)
    module = ModuleType(path.stem if path.stem not in sys.modules else f"_opconform_{path.stem}")
    module.__file__ = place
    sys.modules[module.__name__] = module
    _texts[place] = path.read_bytes()
    # Not an import, which would leave bytecode beside the user's file.
    exec(compile(_texts[place], place, "exec", dont_inherit=True), vars(module))
    return module


def _reach_siblings(folder: Path) -> None:
    """Two versions of some kernels have siblings of the same names, and each must get its own."""
    rivals = tuple(f"{other}/" for other in _folders if other != str(folder))
    names = {entry.name.partition(".")[0] for entry in folder.iterdir()} if rivals else set()
    for name, module in list(sys.modules.items()):
        top = name.partition(".")[0]
        if top in names and str(getattr(module, "__file__", "")).startswith(tuple(r + top for r in rivals)):
            del sys.modules[name]
    own = _own_path()
    _folders[:] = [entry for entry in dict.fromkeys([str(folder), *_folders]) if entry not in own]
    sys.path[:] = [*own, *_folders]


def _own_path() -> list[str]:
    return [entry for entry in sys.path if entry not in _folders]


def import_path() -> list[str]:
    """The `sys.path` on which another process of this interpreter finds the modules that this one does."""
    return [str(Path(entry).absolute()) if Path(entry).exists() else entry for entry in _own_path()]


def forget_files() -> None:
    """Have the files of kernels that have changed read anew."""
    for place, text in list(_texts.items()):
        if not Path(place).is_file() or Path(place).read_bytes() != text:
            _modules.pop(place, None)
            del _texts[place]


@contextmanager
def enrolled(backend: Backend | str) -> Iterator[str]:
    """A spec for an object, good within the block. A spec stands for itself."""
    if isinstance(backend, str):
        yield backend
        return
    if not isinstance(backend, Backend):
        raise BadInput(f"a back end is a name, a spec or a Backend, not {backend!r:.60}")
    targets = (LIVE + backend.name + "'" * repeats for repeats in itertools.count())
    target = next(target for target in targets if target not in _live)
    _live[target] = backend
    try:
        yield target
    finally:
        del _live[target]


def lasting(target: str) -> str:
    """For an object that is a global of an imported module, a target that outlives this process."""
    backend = _live.get(target)
    if backend is None:
        return target
    # In this order, a module comes before those that import from it. Loading `__main__` would run it again.
    for module in list(sys.modules.values()):
        names = vars(module) if type(module) is ModuleType else {}
        if str(names.get("__file__")).endswith(".py") and names.get("__name__") != "__main__":
            for name, value in list(names.items()):
                if value is backend:
                    return f"{names['__name__'] if names.get('__package__') else names['__file__']}:{name}"
    return target
