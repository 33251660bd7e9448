"""Cuts a run on a model into tasks, and says how much of the model they tested."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from .errors import BadInput
from .findings import Fault, in_order
from .lanes import Lane
from .ledger import Ledger
from .model import ModelCases, ModelSpec, load_model
from .model_info import ModelInfo, UntestedNode
from .op import Op
from .registry import op_named
from .request import Request, Selection
from .schedule import Schedule, Stretch
from .sources import CaseSource
from .task import Share
from .verdict import FAILURES, Verdict

_SPAN = 12
"""The most programs in one task."""


@dataclass(frozen=True)
class _ModelSelection(Selection):
    used: dict[str, set[str]]
    """The dtypes in which the model has each op."""

    def dtypes_of(self, op: Op) -> tuple[str, ...]:
        return tuple(in_order(self.used.get(op.name, ())))


class ModelSchedule(Schedule):
    """A stretch counts through the model's programs that begin with one op."""

    def __init__(
        self, request: Request, selection: Selection, baseline: Sequence[Fault], ledger: Ledger
    ) -> None:
        path, inputs = Path(request.model or ""), request.inputs and str(Path(request.inputs).absolute())
        self.spec = ModelSpec(str(path.absolute()), inputs, tuple(request.dims.items()), request.seed)
        self.model = load_model(self.spec)
        wanted = {op.name for op in selection.ops}
        self._places: dict[tuple[str, bool], list[int]] = {}
        self._chosen: set[str] = set()
        used: dict[str, set[str]] = {}
        for batch, place, nodes in self.model.items:
            program = batch.program
            if wanted.intersection(program.ops) and program.dtype in selection.dtypes:
                self._places.setdefault((program.ops[0], len(program.ops) > 1), []).append(place)
                self._chosen.update(*nodes.values())
                for node in program.nodes:
                    operands = [program.types[name] for name in node.args]
                    used.setdefault(node.op, set()).add(
                        op_named(node.op).dtype_under_test(operands, node.attrs)
                    )
        if self.model.items and not used and (request.ops or request.families or request.dtypes):
            has = sorted(
                {f"{item.batch.program.op} ({item.batch.program.dtype})" for item in self.model.items}
            )
            raise BadInput(f"no node of the model has a selected op and dtype. It has {', '.join(has)}.")
        narrowed = replace(selection, ops=[op_named(name) for name in sorted(used)])
        super().__init__(request, _ModelSelection(**vars(narrowed), used=used), baseline, ledger)

    def _stretches(self) -> Iterator[Stretch]:
        stretches = [
            Stretch(op_named(op), start, start + _SPAN, graphs)
            for (op, graphs), places in self._places.items()
            for start in range(0, len(places), _SPAN)
        ]
        place, shards = self.request.shard or (1, 1)
        return iter(stretches[place - 1 :: shards])

    def _stop(self, lane: Lane, stretch: Stretch, dtype: str) -> int:
        return len(self.model.items)

    def _source(self, stretch: Stretch, shares: Sequence[Share]) -> CaseSource:
        places = self._places[stretch.op.name, stretch.graphs]
        return ModelCases(self.spec, self.model.digest, tuple(places[stretch.start : stretch.stop]))

    def model_info(self) -> ModelInfo:
        nodes = self.model.nodes
        tested = {
            label: {
                name
                for name, verdict in self.ledger.nodes[label].items()
                if verdict is Verdict.PASS or verdict in FAILURES
            }
            for label, lane in self.ledger.lanes.items()
            if lane.reason is None
        }
        return ModelInfo(
            path=self.spec.path,
            digest=self.model.digest,
            inputs=self.model.inputs,
            nodes=len(nodes),
            static=[node.name for node in nodes if node.static],
            untested=[
                UntestedNode(name=node.name, kind=node.kind, reason=node.case)
                for node in nodes
                if isinstance(node.case, str)
            ],
            stand_ins=[node.name for node in nodes if node.stand_in and node.name in self._chosen],
            tested={label: sorted(names) for label, names in tested.items()},
            missed={label: sorted(self._chosen - names) for label, names in tested.items()},
        )
