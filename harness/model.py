"""A user's model as cases: one for each distinct node, with the names of the nodes that it stands for."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from .errors import CannotRun
from .feeds import feeds_for
from .importer import ModelNode, reader_for
from .program import Batch, Case, content_id, type_of
from .sources import Item

_BATCH_ELEMENTS = 2**21
"""Nodes of one program are run as its input sets, as long as their inputs hold no more than this together."""


class ModelSpec(NamedTuple):
    """All that decides a model's cases."""

    path: str
    inputs: str | None = None
    dims: tuple[tuple[str, int], ...] = ()
    seed: int = 0


class DistinctCase(NamedTuple):
    case: Case
    nodes: list[str]


@dataclass(frozen=True)
class Model:
    inputs: dict[str, str]
    """The type of each input, as it was fed."""
    nodes: Sequence[ModelNode]
    items: Sequence[Item]
    """Each with a program, and the values of the nodes that share it."""
    digest: str
    """Of its programs, weights and inputs."""


def model_cases(
    path: Path | str, inputs: Path | str | None = None, dims: Mapping[str, int] | None = None, seed: int = 0
) -> Iterator[DistinctCase]:
    """The distinct cases of a model, in its order. Nodes that share a program follow one another."""
    spec = ModelSpec(str(path), inputs and str(inputs), tuple((dims or {}).items()), seed)
    for item in load_model(spec).items:
        for index, case_id in enumerate(item.batch.case_ids):
            yield DistinctCase(item.batch.case(index), list(item.nodes[case_id]))


def load_model(spec: ModelSpec) -> Model:
    """A process keeps the last one, and workers that it forks inherit it."""
    files = [Path(name) for name in (spec.path, spec.inputs) if name]
    return _load(spec, tuple(file.stat().st_mtime_ns for file in files if file.exists()))


@lru_cache(maxsize=1)
def _load(spec: ModelSpec, _modified: tuple[int, ...]) -> Model:
    reader = reader_for(Path(spec.path))
    feeds = feeds_for(reader.inputs(), Path(spec.inputs) if spec.inputs else None, dict(spec.dims), spec.seed)
    nodes: dict[str, ModelNode] = {}
    programs: dict[str, dict[str, DistinctCase]] = {}
    for place, node in enumerate(reader.nodes(feeds)):
        name = f"{node.name}#{place}" if node.name in nodes else node.name
        nodes[name] = node._replace(name=name)
        if isinstance(case := node.case, Case):
            cases = programs.setdefault(case.program.id, {})
            cases.setdefault(case.id, DistinctCase(case, [])).nodes.append(name)
    batched = (members for cases in programs.values() for members in _in_batches(list(cases.values())))
    items = [_item(members, place) for place, members in enumerate(batched)]
    digest = content_id(*(key.encode() for key in programs), *(array.tobytes() for array in feeds.values()))
    return Model(
        {name: str(type_of(array)) for name, array in feeds.items()}, [*nodes.values()], items, digest
    )


def _in_batches(cases: list[DistinctCase]) -> Iterator[list[DistinctCase]]:
    types = cases[0].case.program.types.values()
    size = max(_BATCH_ELEMENTS // max(sum(abs(tensor.size) for tensor in types), 1), 1)
    return (cases[start : start + size] for start in range(0, len(cases), size))


def _item(members: Sequence[DistinctCase], place: int) -> Item:
    cases = [member.case for member in members]
    stacks = tuple(np.stack(values) for values in zip(*(case.inputs for case in cases)))
    batch = Batch(cases[0].program, stacks, len(cases))
    return Item(batch, place, {member.case.id: member.nodes for member in members})


@dataclass(frozen=True)
class ModelCases:
    """Some of a model's items. It names the model, which the process that runs them reads for itself."""

    spec: ModelSpec
    digest: str
    places: tuple[int, ...]

    def groups(self) -> Iterator[Iterator[Item]]:
        model = load_model(self.spec)
        if model.digest != self.digest:
            raise CannotRun(f"{self.spec.path} or its inputs differ from those that the run began with")
        return (iter([model.items[place]]) for place in self.places)
