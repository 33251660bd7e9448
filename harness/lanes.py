"""Chooses what a run tests: back ends, each on a device."""

import shutil
import sys
from collections.abc import Sequence
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import NamedTuple, NoReturn

from .backend import DEVICES, Backend
from .errors import BadInput, CannotRun
from .lowering import Lowerings
from .registry import extensions, is_ours, suggestion
from .targets import LIVE, file_version, lasting, load_backend


def lane_label(backend: str, device: str) -> str:
    return backend if device == "cpu" else f"{backend}/{device}"


class Lane(NamedTuple):
    """A back end on a device, as plain text from which any process can load it."""

    name: str
    target: str
    device: str = "cpu"
    python: str = ""
    """Its runner's interpreter, if that is not our own."""

    @property
    def backend(self) -> Backend:
        return _extension(self.target) if self.target in _third_party() else load_backend(self.target)

    @property
    def version_here(self) -> str:
        """Its framework's version, as far as that is known without starting a runner."""
        return "" if self.python else version_of(self.backend, self.target)

    @property
    def label(self) -> str:
        return lane_label(self.name, self.device)

    @property
    def spec(self) -> str:
        """What to give `--backend` to get this back end."""
        target = lasting(self.target)
        known = next((name for name, place in registered().items() if place == target), None)
        text = f"{known or target}@{self.python}" if self.python else known or target
        return text if self.name == (known or self.backend.name) else f"{self.name}={text}"


@cache
def registered() -> dict[str, str]:
    """The target of each back end that has an entry point."""
    targets: dict[str, str] = {}
    for point in extensions("opconform.backends"):
        targets.setdefault(point.name, _target(point))
    return targets


def _target(point: metadata.EntryPoint) -> str:
    return point.value.partition("[")[0].replace(" ", "")


@cache
def _third_party() -> dict[str, str]:
    """The names of other packages' entry points, by target."""
    return {_target(point): point.name for point in extensions("opconform.backends") if not is_ours(point)}


class _Unloadable(Backend):
    """Stands for an entry point that failed to load, so that it is merely unavailable."""


@cache
def _extension(target: str) -> Backend:
    try:
        return load_backend(target)
    except BadInput as error:
        problem = str(error)

    def refuse(device: str, threads: int) -> NoReturn:
        raise CannotRun(problem)

    name = _third_party()[target]
    return _Unloadable(name=name, summary=problem, lowerings=Lowerings(), engine=refuse, default=True)


def spec_parts(spec: str) -> tuple[str, str, str]:
    """The alias, the back end and the interpreter. The first and the last may be empty."""
    alias, equals, rest = spec.partition("=")
    if not equals or "/" in alias:
        alias, rest = "", spec
    name, at, python = rest.rpartition("@")
    return (alias, rest, "") if not at or ".py:" in python else (alias, name, python)


def lane_named(spec: str) -> Lane:
    """From `NAME`, `file.py:object` or `module:object`, with an optional `ALIAS=` and `@INTERPRETER`."""
    if spec.startswith(LIVE):
        return Lane(load_backend(spec).name, spec)
    alias, name, python = spec_parts(spec)
    if python:
        found = shutil.which(Path(python).expanduser())
        if found is None:
            raise BadInput(f"back end {spec!r}: {python} is not an interpreter that can be run")
        python = str(Path(found).absolute())
    if name in registered():
        return Lane(alias or name, registered()[name], python=python)
    place, colon, attribute = name.rpartition(":")
    if not colon:
        hint = " Name the back end in it too, as in `kernels.py:mine`." if name.endswith(".py") else ""
        known = ", ".join(registered())
        raise BadInput(
            f"unknown back end {name!r}.{hint or suggestion(name, registered())} Back ends: {known}."
        )
    if place.endswith(".py"):
        if not Path(place).expanduser().is_file():
            raise BadInput(f"back end {spec!r}: there is no file {place}")
        place = str(Path(place).expanduser().resolve())
    target = f"{place}:{attribute}"
    return Lane(alias or load_backend(target).name, target, python=python)


def lanes_named(specs: Sequence[str]) -> list[Lane]:
    """The named back ends, or the default ones, on the CPU."""
    if not specs:
        return [lane for lane in map(lane_named, registered()) if lane.backend.default]
    lanes = list(dict.fromkeys(map(lane_named, specs)))
    names = [lane.name for lane in lanes]
    for name in names:
        if names.count(name) > 1:
            raise BadInput(
                f"two back ends are called {name!r}. Give one another name, as in `old={name}...`."
            )
    return lanes


def installed_version(backend: Backend) -> str | None:
    """The version of the back end's framework here; None if anything that it needs is missing."""
    try:
        versions = [_version(name) for name in backend.distributions]
    except metadata.PackageNotFoundError:
        return None
    return versions[0] if versions else ""


def version_of(backend: Backend, target: str) -> str:
    """Kernels that belong to no package go by their file's content."""
    return installed_version(backend) or file_version(target)


def _version(distribution: str) -> str:
    """`a|b` stands for a framework that ships under either name."""
    first, _, others = distribution.partition("|")
    try:
        return metadata.version(first)
    except metadata.PackageNotFoundError:
        if others:
            return _version(others)
        raise


def why_missing(lane: Lane) -> str | None:
    """Why the back end cannot run in our interpreter, with the command that installs it."""
    backend = lane.backend
    if isinstance(backend, _Unloadable):
        return backend.summary
    if lane.python or installed_version(backend) is not None:
        return None
    packages = " ".join(name.partition("|")[0] for name in backend.distributions)
    extra = f" (or `pip install '.[{backend.extra}]'` in opconform's checkout)" if backend.extra else ""
    return f"not installed for {sys.executable}; run `pip install {packages}`{extra}"


def check_devices(devices: Sequence[str]) -> None:
    for device in devices:
        if device not in DEVICES:
            raise BadInput(f"unknown device {device!r}. Devices: {', '.join(DEVICES)}.")


def hardware() -> list[str]:
    """The devices that this machine seems to have: one without a GPU need not ask each framework."""
    nvidia = any(Path(node).exists() for node in ("/dev/nvidiactl", "/dev/dxg"))
    graphics = nvidia or any(Path("/dev/dri").glob("renderD*"))
    return ["cpu", *["cuda"] * nvidia, *["webgpu"] * graphics]
