"""Cuts a request into tasks, and spends a budget where it finds most."""

import itertools
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from .dtypes import RARER
from .findings import Fault
from .generate import LAP
from .lanes import Lane
from .ledger import Ledger
from .model_info import ModelInfo
from .op import Op
from .patterns import FOLLOWERS, Palette, begins_graphs
from .request import Request, Selection
from .sources import CaseSource, GraphCases, OpCases
from .task import Share, Task
from .verdict import FAILURES, Verdict

_SPAN = 6 * LAP
"""The most programs per dtype in one task."""

_REVISIT = 4
"""A budget returns to a cell that has only failed in one lap out of this many."""


class Stretch(NamedTuple):
    """Programs `start` to `stop` of each dtype that are, or for graphs begin with, one op."""

    op: Op
    start: int
    stop: int
    graphs: bool = False

    @property
    def key(self) -> str:
        return f"{'graphs-' * self.graphs}{self.op.name}-{self.start}"


class Schedule:
    def __init__(
        self, request: Request, selection: Selection, baseline: Sequence[Fault], ledger: Ledger
    ) -> None:
        self.request = request
        self.selection = selection
        self.baseline = baseline
        self.ledger = ledger

    def size(self) -> int | None:
        """The number of tasks; None for a budget, which has no end of them."""
        return None if self.request.budget else sum(1 for _ in self._stretches())

    def model_info(self) -> ModelInfo | None:
        """For a run on a model: how much of it has been tested."""
        return None

    def tasks(self) -> Iterator[Task]:
        """Each is made when it is asked for, with what the ledger knows by then."""
        idle = 0
        for stretch in self._stretches():
            if stretch.key in self.ledger.done:
                continue
            shares = [share for lane in self.selection.lanes if (share := self._share(lane, stretch))]
            idle = 0 if shares else idle + 1
            if idle > 2 * _REVISIT * len(self.selection.ops):
                return
            if shares:
                references = [lane.name for lane in self.selection.references]
                dtypes = self.selection.dtypes if stretch.graphs else self.selection.dtypes_of(stretch.op)
                yield Task(stretch.key, self._source(stretch, shares), shares, dtypes, references)

    def _stretches(self) -> Iterator[Stretch]:
        request, ops = self.request, self.selection.ops
        spans = self._budget_spans() if request.budget else self._spans()
        place, shards = request.shard or (1, 1)
        for turn, (start, stop, graphs) in enumerate(spans):
            # Under a budget a shard keeps its ops, or another's lateness would leave cells uncovered.
            first = (place - 1 - (0 if request.budget and len(ops) >= shards else turn * len(ops))) % shards
            taken = self._graph_starts(ops[first::shards], start // LAP) if graphs else ops[first::shards]
            yield from (Stretch(op, start, stop, graphs) for op in taken)

    def _graph_starts(self, ops: Sequence[Op], lap: int) -> list[Op]:
        """The ops with a role first. Under a budget the others take turns, a few in each lap."""
        ops = [op for op in ops if begins_graphs(op)]
        favoured = [op for role in FOLLOWERS for op in ops if op.role == role]
        others = [op for op in ops if op.role is None]
        return favoured + (others[lap % _REVISIT :: _REVISIT] if self.request.budget and favoured else others)

    @cached_property
    def palette(self) -> Palette:
        """The ops and dtypes that most of the back ends have, or else any of them."""
        backends = list(dict.fromkeys(lane.backend for lane in self.selection.lanes))

        def widespread(counts: dict[str, int]) -> tuple[str, ...]:
            needed = min(len(backends) // 2 + 1, max(counts.values()))
            return tuple(name for name, count in counts.items() if count >= needed)

        ops = {op.name: sum(op.name in b.lowerings.by_op for b in backends) for op in self.selection.ops}
        dtypes = {name: sum(name not in b.missing_dtypes for b in backends) for name in self.selection.dtypes}
        return Palette(widespread(ops), widespread(dtypes), self.request.nodes)

    def _spans(self) -> Iterator[tuple[int, int, bool]]:
        most = max((self._examples(lane) for lane in self.selection.lanes), default=0)
        for graphs in (False, True)[: 1 + (self.request.nodes > 1)]:
            yield from ((start, min(start + _SPAN, most), graphs) for start in range(0, most, _SPAN))

    def _budget_spans(self) -> Iterator[tuple[int, int, bool]]:
        """One program covers each cell. Then each lap brings every class of shapes, with new widths."""
        yield 0, 1, False
        for lap in itertools.count():
            if self.request.nodes > 1:
                yield lap * LAP, (lap + 1) * LAP, True
                if lap % _REVISIT != 1:
                    continue
                lap //= _REVISIT
            yield max(lap * LAP, 1), (lap + 1) * LAP, False

    def _examples(self, lane: Lane) -> int:
        return self.request.examples or lane.backend.examples

    def _share(self, lane: Lane, stretch: Stretch) -> Share | None:
        op, ledger = stretch.op, self.ledger
        if ledger.lanes[lane.label].reason is not None:
            return None
        if stretch.graphs and op.name not in lane.backend.lowerings.by_op:
            return None
        stops = {dtype: self._stop(lane, stretch, dtype) for dtype in self.selection.dtypes_of(op)}
        stops = {dtype: stop for dtype, stop in stops.items() if stop > stretch.start}
        if not stops:
            return None

        def concerns(fault: Fault) -> bool:
            return fault.label == lane.label and (stretch.graphs or fault.ops == [op.name])

        known = [
            f.model_copy(update={"case": {}, "script": ""}) for f in ledger.by_id.values() if concerns(f)
        ]
        selected = {op.name for op in self.selection.ops}
        replays = [
            fault
            for fault in self.baseline
            if fault.ops[0] == op.name
            and fault.label == lane.label
            and fault.id not in ledger.replayed
            and set(fault.ops) <= selected
            and set(fault.dtypes) & set(self.selection.dtypes)
        ]
        return Share(lane, stops, known, replays)

    def _stop(self, lane: Lane, stretch: Stretch, dtype: str) -> int:
        """Where the lane's part of the stretch ends in one dtype."""
        count = self._examples(lane)
        if dtype in RARER and not self.request.examples:
            count = min(count, lane.backend.rarer_examples or count)
        if not self.request.budget:
            return min(count, stretch.stop)
        # Graphs come after a first look at each op alone, so even their first lap can skip cells.
        spent = self._spent(stretch.op, dtype, lane, stretch.start // LAP + stretch.graphs)
        return 0 if spent else min(stretch.start + count, stretch.stop)

    def _spent(self, op: Op, dtype: str, lane: Lane, lap: int) -> bool:
        """Whether more cases of a cell would only repeat that it is unsupported, or a known finding."""
        if lap and op.name not in lane.backend.lowerings.by_op:
            return True
        verdicts = self.ledger.cells.get((op.name, dtype, lane.label))
        if not lap or not verdicts or verdicts[Verdict.PASS]:
            return False
        fails = any(verdict in FAILURES for verdict in verdicts)
        return lap % (_REVISIT if fails else _REVISIT**2) != 0

    def _source(self, stretch: Stretch, shares: Sequence[Share]) -> CaseSource:
        stops = {
            dtype: max(share.stops.get(dtype, 0) for share in shares)
            for dtype in self.selection.dtypes_of(stretch.op)
        }
        if stretch.graphs:
            return GraphCases(stretch.op.name, self.request.seed, stretch.start, stops, self.palette)
        return OpCases(stretch.op.name, self.request.seed, stretch.start, stops)
