"""Shrinks a failing graph to its shortest failing chain."""

from collections.abc import Iterator, Sequence

import numpy as np

from ..allowed import Allowed
from ..reference import evaluate
from .probe import Failure, Prober, Sketch


def shortest_chain(prober: Prober, failure: Failure) -> Failure:
    """One op that fails alone in the same way, if there is one; else a graph that cannot lose a node."""
    while len(failure.batch.program.nodes) > 1:
        shorter = next(filter(None, (_again(prober, sketch, failure) for sketch in _parts(failure))), None)
        if shorter is None:
            break
        failure = shorter
    return failure


def _again(prober: Prober, sketch: Sketch, like: Failure) -> Failure | None:
    failures = prober.attempt(sketch) or []
    # An op that is slightly off, or off on the NaN that an earlier one made, can leave a graph plainly wrong.
    alone = len(sketch.nodes) == 1
    return next((f for f in failures if f.stands_for(like) or (alone and f.kind == like.kind)), None)


def _parts(failure: Failure) -> Iterator[Sketch]:
    program, whole = failure.batch.program, Sketch.of(failure)
    with np.errstate(all="ignore"):
        computed = evaluate(
            program, {name: Allowed.exact(value) for name, value in failure.case.values.items()}
        )
        stacks = {name: value.narrowed()[None] for name, value in computed.items()}
    places = range(len(program.nodes))

    def part(kept: Sequence[int], renamed: dict[str, str], outputs: Sequence[str] = ()) -> Sketch:
        """The kept nodes. A dropped node's result comes in as an input, or is `renamed` to its operand."""
        nodes = [program.nodes[place] for place in kept]
        nodes = [node._replace(args=tuple(renamed.get(name, name) for name in node.args)) for node in nodes]
        made = [name for node in nodes for name in node.out]
        used = dict.fromkeys(name for node in nodes for name in node.args)
        results = [name for name in made if name in outputs or name not in used]
        given = {name: stacks[name] for name in used if name not in made}
        route = tuple(failure.route[place] for place in kept)
        return Sketch(
            given, nodes, None if tuple(results) == nodes[-1].out else results, whole.constants, route
        )

    yield from (part([place], {}) for place in places)
    if len(places) > 2:
        for dropped in reversed(places):
            kept = [place for place in places if place != dropped]
            yield part(kept, {}, program.outputs)
            node = program.nodes[dropped]
            if node.args and 0 < dropped < places[-1]:
                yield part(kept, {node.out[0]: node.args[0]}, program.outputs)
    if (leaves := part(places, {})).outputs != whole.outputs and len(leaves.outputs or ()) < len(
        program.outputs
    ):
        yield leaves
