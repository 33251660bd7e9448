"""What a run records of a model: which of its nodes each back end tested, and why others were not."""

from collections.abc import Iterator, Sequence
from typing import Self

from .files import Record


class UntestedNode(Record):
    name: str
    kind: str
    reason: str


class ModelInfo(Record):
    path: str
    digest: str
    inputs: dict[str, str]
    nodes: int
    """How many compute, which all but constants do."""
    static: list[str]
    """Those whose results follow from shapes and weights alone, such as the arithmetic on shapes."""
    untested: list[UntestedNode]
    """Those that have no canonical program."""
    stand_ins: list[str]
    """Those whose inputs derive from generated values, because an earlier node could not be computed."""
    tested: dict[str, list[str]]
    """For each lane, the nodes that ran and got a verdict."""
    missed: dict[str, list[str]]
    """For each lane, the selected nodes that got none: unsupported, unchecked or not yet run."""

    def merged(self, shard: Self) -> Self:
        lanes = self.tested | shard.tested
        tested = {lane: {*self.tested.get(lane, ()), *shard.tested.get(lane, ())} for lane in lanes}
        missed = self.missed | shard.missed
        return self.model_copy(
            update={
                "tested": {lane: sorted(names) for lane, names in tested.items()},
                "missed": {lane: sorted(set(missed[lane]) - names) for lane, names in tested.items()},
            }
        )

    def summary(self) -> Iterator[str]:
        """In sentences, for the terminal and the report."""
        dynamic = self.nodes - len(self.static)
        for lane, tested in self.tested.items():
            line = f"{lane} tested {_share(len(tested), self.nodes)} computing nodes"
            if set(self.static).intersection(self.missed[lane]):
                share = _share(len(set(tested) - set(self.static)), dynamic)
                line += f", and {share} that depend on input values"
            yield (
                f"{line}. No verdict on {first_few(self.missed[lane])}." if self.missed[lane] else f"{line}."
            )
        groups: dict[tuple[str, str], list[str]] = {}
        for node in self.untested:
            groups.setdefault((node.kind, node.reason), []).append(node.name)
        for (kind, reason), names in groups.items():
            yield f"Not tested: {kind} at {first_few(names)}: {reason}."
        if self.stand_ins:
            yield f"Fed with generated values instead of the model's own: {first_few(self.stand_ins)}."


def _share(part: int, whole: int) -> str:
    return f"{part} of {whole} ({100 * part // max(whole, 1)}%)"


def first_few(names: Sequence[str]) -> str:
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")
