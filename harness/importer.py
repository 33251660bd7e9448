"""The contract for reading a format of models. Its suffix names an `opconform.importers` entry point."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from importlib.metadata import entry_points
from pathlib import Path
from typing import NamedTuple

from .dtypes import Array
from .errors import BadInput, CannotRun
from .program import Case


class Declared(NamedTuple):
    """What a model says of one of its inputs."""

    dtype: str
    shape: tuple[int | str, ...] | None
    """A name stands for a symbolic size. None if even the rank is open."""
    rows: int | None = None
    """For indices: the size of the table that they look up."""


class ModelNode(NamedTuple):
    """A node that computes, which is any but a constant."""

    name: str
    kind: str
    """Its op, in the format's own words."""
    case: Case | str
    """Its canonical program with the values that reach it, or why it has none."""
    stand_in: bool = False
    """Those values derive from generated ones, which replace the output of a node that nothing computes."""
    static: bool = False
    """Its result follows from shapes and weights alone."""


class ModelReader(ABC):
    """Made from the file's path. Whatever is wrong with the file, it raises `BadInput`."""

    @abstractmethod
    def inputs(self) -> dict[str, Declared]: ...

    @abstractmethod
    def nodes(self, feeds: Mapping[str, Array]) -> Iterator[ModelNode]:
        """Every computing node, in an order in which they can run."""


def reader_for(path: Path) -> ModelReader:
    points = {point.name: point for point in entry_points(group="opconform.importers")}
    point = points.get(path.suffix.lower().removeprefix("."))
    if not path.is_file():
        raise BadInput(f"{path}: there is no such file")
    if point is None:
        raise BadInput(f"{path}: a model's name must end in {' or '.join(f'.{name}' for name in points)}")
    try:
        reader = point.load()
    except ModuleNotFoundError as error:
        raise CannotRun(
            f"reading {path.name} needs the package {error.name}, which is not installed"
        ) from None
    try:
        return reader(path)
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}") from None
