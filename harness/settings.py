"""Defaults for the command line, from `[tool.opconform]` of the nearest `pyproject.toml`."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import PositiveInt

from .errors import BadInput
from .files import validated
from .lanes import spec_parts
from .registry import suggestion
from .request import Request


class _Settings(Request):
    jobs: PositiveInt | None = None


_PLURALS = {"op": "ops", "family": "families", "backend": "backends", "dtype": "dtypes", "device": "devices"}
"""The options' own names serve too."""

_KEYS = (*_PLURALS.values(), "seed", "examples", "budget", "nodes", "baseline", "jobs")

_TOGETHER = ({"examples", "budget"}, {"ops", "families"})
"""Giving one of a pair on the command line sets both settings aside."""


def with_settings(given: Mapping[str, Any], defaults: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """The options that were given, and for the rest the settings, or `defaults` in their place."""
    defaults = read_settings() if defaults is None else defaults
    overridden = {name for pair in _TOGETHER if pair & given.keys() for name in pair}
    if "model" in given:
        overridden |= {"examples", "budget", "nodes"}
    return {name: value for name, value in defaults.items() if name not in overridden} | dict(given)


def read_settings() -> dict[str, Any]:
    here = Path.cwd()
    path = next(filter(Path.is_file, (folder / "pyproject.toml" for folder in (here, *here.parents))), None)
    if path is None:
        return {}
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig")).get("tool", {}).get("opconform", {})
    except (OSError, ValueError) as error:
        raise BadInput(f"{path}: {error}") from None
    try:
        return _checked(table, path.parent)
    except BadInput as error:
        raise BadInput(f"{path}: [tool.opconform] {error}") from None


def _checked(table: Any, folder: Path) -> dict[str, Any]:
    if not isinstance(table, dict):
        raise BadInput("should be a table")
    settings = {}
    for key, value in table.items():
        name = _PLURALS.get(key, key)
        if name not in _KEYS:
            raise BadInput(f"{key}: unknown setting.{suggestion(key, _KEYS)} Settings: {', '.join(_KEYS)}.")
        if name in settings:
            raise BadInput(f"{key}: {name} is set twice")
        settings[name] = value
    checked = validated(settings, _Settings).model_dump(exclude_unset=True)
    # Paths count from the file that holds them.
    if "baseline" in checked:
        checked["baseline"] = str(folder / checked["baseline"])
    if "backends" in checked:
        checked["backends"] = [anchored(spec, folder) for spec in checked["backends"]]
    return checked


def anchored(spec: str, folder: Path) -> str:
    """The back end's spec, with its relative paths counted from the folder."""
    alias, name, python = spec_parts(spec)
    name = str(folder / Path(name).expanduser()) if ".py:" in name else name
    python = str(folder / Path(python).expanduser()) if "/" in python else python
    return f"{alias}{'=' * bool(alias)}{name}{'@' * bool(python)}{python}"
