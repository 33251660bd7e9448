"""Where a task's cases come from."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import NamedTuple, Protocol

from .generate import batches
from .graphs import graph_batches
from .patterns import Palette
from .program import Batch
from .registry import op_named


class Item(NamedTuple):
    batch: Batch
    place: int
    """Its place in the sequence of which slow back ends run a prefix."""
    nodes: Mapping[str, Sequence[str]] = MappingProxyType({})
    """For a program taken from a model: by case id, the nodes that the case stands for."""


class CaseSource(Protocol):
    """A picklable description of some cases."""

    def groups(self) -> Iterator[Iterator[Item]]:
        """The items, in groups small enough to hold in memory with their references."""
        ...


@dataclass(frozen=True)
class OpCases:
    """Programs of one op, from `start` to each dtype's stop."""

    op: str
    seed: int
    start: int
    stops: Mapping[str, int]

    def groups(self) -> Iterator[Iterator[Item]]:
        for dtype, stop in self.stops.items():
            drawn = batches(op_named(self.op), dtype, self.seed, self.start, stop)
            yield map(Item, drawn, range(self.start, stop))


@dataclass(frozen=True)
class GraphCases(OpCases):
    """Graphs that begin with one op, from `start` to each dtype's stop."""

    palette: Palette

    def groups(self) -> Iterator[Iterator[Item]]:
        for dtype, stop in self.stops.items():
            drawn = graph_batches(op_named(self.op), dtype, self.palette, self.seed, self.start, stop)
            yield (Item(batch, place) for place, batch in drawn)
