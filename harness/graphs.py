"""Draws graphs of several ops, each op around the result of an earlier one."""

import zlib
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .domains import Domain
from .draw import Draw, Unfit
from .dtypes import FLOATS, Array
from .errors import InvalidProgram
from .generate import (
    LAP,
    SEED_BYTES,
    choices_between,
    distinct,
    domains_of,
    filler_for,
    fit,
    plan_for,
    rng_for,
)
from .op import Call, Op
from .patterns import UNDONE, Palette, begins_graphs
from .program import DYNAMIC, Batch, Buffer, Node, TensorType
from .reference import evaluate_batch
from .registry import op_named
from .typecheck import build, output_types
from .values import CLASSES, Filler

_LARGEST = 20_000
"""The most elements in an intermediate result that another op takes."""

_TRIES = 24
_NOTABLE = (0, 1, 0, 1, -1, 2, 0.5)
"""Constants that simplifiers look for."""


class _Leaf(NamedTuple):
    """An operand that no node computes."""

    domain: Domain | None
    row: str | None = None
    """For a constant, the class of its values."""
    number: float | None = None
    """For a constant of one repeated value."""


class _Step(NamedTuple):
    """A valid call that could become the next node."""

    op: Op
    call: Call
    results: list[TensorType]
    given: dict[int, str]
    """By position, the operands that exist already."""


class _Graph:
    """A graph as it grows."""

    def __init__(self, draw: Draw, palette: Palette) -> None:
        self.draw = draw
        self.palette = palette
        self.dtype = draw.dtype
        self.types: dict[str, TensorType] = {}
        self.leaves: dict[str, _Leaf] = {}
        self.nodes: list[Node] = []
        self.exact: set[str] = set()
        """The values that no rounding has touched."""
        self.private: set[str] = set()
        """Results that only one node may read, and that are no outputs."""
        self.doubtful = False
        """Whether a result goes where not every value is valid."""
        self.baking = draw.choice((0, 0.5, 1, 1))
        """The chance that a further operand is a constant. Folding needs all of a layer's weights so."""

    def begin(self, op: Op) -> None:
        call = op.draw(self.draw)
        self._add(_Step(op, call, _results(op, call), {}))

    def follow(self, op: Op | None = None) -> bool:
        """Add a node that takes an earlier value: one of this op on the last result, or of any."""
        d, last = self.draw, self.nodes[-1]
        for attempt in range(_TRIES):
            head = d.choice(last.out)
            chosen = op or self.palette.after(op_named(last.op), d)
            if op is None and (d.chance(0.12) or attempt > _TRIES * 0.75):
                # A branch. With an earlier node's op and operand, it is or resembles a common subexpression.
                twin = d.choice(self.nodes)
                head = d.choice(twin.args or twin.out)
                chosen = op_named(twin.op) if d.chance(0.4) else chosen
            step = self._step(chosen, head)
            if step is not None and head not in self.private:
                if op is not None:
                    # Most fusions apply only if nothing else needs the value in the middle.
                    self.private.add(head)
                self._add(self._undoing(step, head) or step)
                return True
        return False

    def _step(self, op: Op, head: str) -> _Step | None:
        d, tensor = self.draw, self.types[head]
        if DYNAMIC in tensor.shape or tensor.size > _LARGEST or not (op.propagates or head in self.exact):
            return None
        # Only an elementwise op can tell which of its results an undecided mask reaches.
        as_mask = tensor.dtype == "bool" and op.elementwise and bool(op.auxiliary)
        d.dtype = self.dtype if as_mask else tensor.dtype
        d.existing = tensor.typed(d.dtype)
        if d.dtype not in op.dtypes or d.dtype not in self.palette.dtypes:
            return None
        try:
            call = op.draw(d)
            places = [i for i, t in enumerate(call.operands) if t == tensor and op.is_auxiliary(i) == as_mask]
            if not places:
                return None
            place = places[0]
            if op.elementwise and not op.auxiliary and len(call.operands) == 2:
                call, place = self._paired(call)
            return _Step(op, call, _results(op, call), {place: head})
        except (Unfit, InvalidProgram):
            return None

    @property
    def _after_product(self) -> bool:
        return bool(self.nodes) and op_named(self.nodes[-1].op).role == "product"

    def _paired(self, call: Call) -> tuple[Call, int]:
        """The first operand on either side of the drawn one, a scalar, or a bias for one of its axes."""
        d, (x, drawn) = self.draw, call.operands
        per_channel = (*x.shape[1:2], *(1,) * (x.rank - 2))
        per_row = (*x.shape[-2:-1], 1) if x.rank > 1 else ()
        biases = (x.shape[-1:], per_channel, per_row)
        # What follows a product is mostly its bias, and a fusion must tell the axis of that.
        more = biases if self._after_product else (drawn.shape, ())
        other = x.shaped(d.choice((drawn.shape, (), *biases, *more)))
        return (Call((other, x), call.attrs), 1) if d.chance(0.4) else (Call((x, other), call.attrs), 0)

    def _undoing(self, step: _Step, head: str) -> _Step | None:
        """Often, another call of the op that leads back to the type which the head was made from."""
        last = self.nodes[-1]
        if step.op.role not in UNDONE or op_named(last.op).role != step.op.role or head not in last.out:
            return None
        if self.draw.chance(0.3):
            return None
        before = [self.types[name] for name in last.args[:1]]
        others = (self._step(step.op, head) for _ in range(2 * _TRIES))
        return next((other for other in others if other and other.results == before), None)

    def _add(self, step: _Step) -> None:
        op, (operands, attrs) = step.op, step.call
        args = []
        for place, (tensor, domain) in enumerate(
            zip(operands, domains_of(op, operands, op.defaults | attrs))
        ):
            picky = domain is not None and domain.strict
            name = step.given.get(place)
            if (
                name is None
                and not picky
                and op.propagates
                and (op.elementwise or not op.is_auxiliary(place))
            ):
                name = self._shared(tensor)
            if name is None:
                name = self._leaf(tensor, domain, may_bake=bool(step.given or args))
            elif not op.propagates or (picky and not (op.role and tensor.dtype in FLOATS)):
                self.doubtful = True
            args.append(name)
        out = tuple(f"t{len(self.types) + i}" for i in range(len(step.results)))
        self.types.update(zip(out, step.results))
        self.nodes.append(Node(op.name, tuple(args), attrs, out))
        whole = all(self.types[name].dtype not in FLOATS for name in out)
        if self.exact.issuperset(args) and (op.role == "layout" or whole):
            self.exact.update(out)

    def _shared(self, tensor: TensorType) -> str | None:
        alike = [name for name, other in self.types.items() if other == tensor and name not in self.private]
        return self.draw.choice(alike) if alike and self.nodes and self.draw.chance(0.35) else None

    def _leaf(self, tensor: TensorType, domain: Domain | None, *, may_bake: bool) -> str:
        d, name, leaf = self.draw, f"x{len(self.types)}", _Leaf(domain)
        # A layer's bias or norm is a constant, and one value throughout would hide which axis it is for.
        learnt = self._after_product and tensor.size > 1 and d.chance(0.75)
        if may_bake and (learnt or d.chance(self.baking)):
            notable = not learnt and d.chance(0.75 if tensor.size == 1 else 0.3)
            row = d.choice(("ordinary", "whole", "positive"))
            leaf = _Leaf(domain, row, d.choice(_NOTABLE) if notable else None)
        self.types[name], self.leaves[name] = tensor, leaf
        self.exact.add(name)
        return name

    def batch(self, filler: Filler, rng: np.random.Generator) -> Batch:
        given: dict[str, TensorType | Buffer] = {}
        stacks: list[Array] = []
        filled = filler.fill(rng, [self.types[name] for name in self.leaves])
        for (name, leaf), stack in zip(self.leaves.items(), filled):
            if leaf.number is not None:
                stack[...] = np.array(leaf.number).astype(stack.dtype)
            fitted = fit(stack, leaf.domain, rng)
            if leaf.row is None:
                given[name] = self.types[name]
                stacks.append(fitted)
            else:
                given[name] = Buffer.of(fitted[CLASSES.index(leaf.row), ...])
        used = {name for node in self.nodes for name in node.args}
        made = [name for node in self.nodes for name in node.out]
        outputs = [n for n in made if n not in used or (n not in self.private and self.draw.chance(0.1))]
        return distinct(Batch(build(given, self.nodes, outputs), tuple(stacks), len(CLASSES)))


def _results(op: Op, call: Call) -> list[TensorType]:
    return output_types(Node(op.name, (), op.defaults | call.attrs, ()), call.operands)


def _valid_sets(batch: Batch) -> Batch | None:
    """Without the input sets that lead to an operand which its op does not take."""
    valid = []
    for index in range(batch.size):
        try:
            evaluate_batch(batch.select([index]))
        except InvalidProgram:
            continue
        valid.append(index)
    return batch.select(valid) if valid else None


def graph_batches(
    op: Op, dtype: str, palette: Palette, seed: int, start: int = 0, stop: int = LAP
) -> Iterator[tuple[int, Batch]]:
    """Graphs `start` to `stop` of those that begin with an op in a dtype, each with its place among them.

    A place is left out if no op fits the first one's result.
    """
    if not begins_graphs(op):
        return
    turn = zlib.crc32(repr((seed, op.name, dtype)).encode())
    for lap, index, choices in choices_between(start, stop, seed, "graphs", op.name, dtype):
        # Shifted, so that a planned pair meets another class of shapes in each lap.
        draw = Draw(choices[SEED_BYTES:], dtype, plan_for(op, dtype, index + (turn + 5 * lap) % LAP))
        graph = _Graph(draw, palette)
        size = draw.integer(2, palette.nodes)
        graph.begin(op)
        if partner := palette.partner(op, index, turn):
            graph.follow(partner)
        while len(graph.nodes) < size and graph.follow():
            pass
        if len(graph.nodes) > 1:
            with np.errstate(all="ignore"):
                batch = graph.batch(filler_for(seed, lap), rng_for(choices))
                batch = _valid_sets(batch) if graph.doubtful else batch
            if batch is not None:
                yield index, batch
