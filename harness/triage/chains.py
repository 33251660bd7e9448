"""Shrinks a failing graph to the one op that is to blame, or else to its shortest failing chain."""

from collections.abc import Collection, Iterator, Mapping, Sequence

import numpy as np

from ..dtypes import Array
from ..oracle import Symptom
from ..readings import all_values
from ..verdict import Verdict
from .probe import Failure, Prober, Sketch


def shortest_chain(prober: Prober, failure: Failure, suspects: Collection[str] = ()) -> Failure:
    """`suspects` are the ops with a known fault, which are tried alone first."""
    stacks, nodes = _stacks(failure), failure.batch.program.nodes
    for place in sorted(range(len(nodes)), key=lambda place: nodes[place].op not in suspects):
        for alone in prober.attempt(_part(failure, stacks, [place])) or ():
            if _same_way(alone, failure):
                return alone
    while shorter := _shorter(prober, failure):
        failure = shorter
    return _stepwise(prober, failure) or failure


def _shorter(prober: Prober, failure: Failure) -> Failure | None:
    """Failing as badly, if that can be had. Otherwise the dropped node only magnified a fault of the rest."""
    milder = None
    for part in _parts(failure):
        for found in prober.attempt(part) or ():
            if found.stands_for(failure):
                return found
            if found.signature == failure.signature:
                milder = milder or found
    return milder


def _same_way(alone: Failure, graph: Failure) -> bool:
    """A NaN that goes into one op may have arisen inside the graph, so `special` and `wrong` are alike."""
    slight = alone.verdict is Verdict.IMPRECISE and graph.verdict is not Verdict.IMPRECISE
    return alone.signature == graph.signature and not slight


def _stepwise(prober: Prober, failure: Failure) -> Failure | None:
    """Run each op of a shortest chain alone, on what the back end itself made of the ops before it.

    Any wrong value explains a wrong chain, since later ops magnify it. Any other failure explains any.
    """
    stacks = _stacks(failure)
    for place, node in enumerate(failure.batch.program.nodes):
        sketch = _part(failure, stacks, [place])
        failures = prober.attempt(sketch)
        for alone in failures or ():
            if alone.kind != Symptom.VALUE or failure.kind == Symptom.VALUE:
                return alone
        if failures == [] and failure.kind == Symptom.VALUE:
            answer = prober.runner.run(sketch.batch(), sketch.route).answers[0]
            stacks |= {name: buffer.array()[None] for name, buffer in zip(node.out, answer.outputs)}
    return None


def _stacks(failure: Failure) -> dict[str, Array]:
    """Every value of the case, the reference's intermediates among them, as one input set."""
    with np.errstate(all="ignore"):
        return {name: value.narrowed()[None] for name, value in all_values(failure.case).items()}


def _part(
    failure: Failure,
    stacks: Mapping[str, Array],
    kept: Sequence[int],
    outputs: Collection[str] = (),
    bypassed: Mapping[str, str] | None = None,
) -> Sketch:
    """The kept nodes. A dropped node's result comes in as an input, or is `bypassed` for its operand."""
    program, renamed = failure.batch.program, bypassed or {}
    nodes = [program.nodes[place] for place in kept]
    nodes = [node._replace(args=tuple(renamed.get(name, name) for name in node.args)) for node in nodes]
    made = [name for node in nodes for name in node.out]
    used = dict.fromkeys(name for node in nodes for name in node.args)
    results = tuple(name for name in made if name in outputs or name not in used)
    given = {name: stacks[name] for name in used if name not in made}
    constants = frozenset(program.constants).intersection(given)
    route = tuple(failure.route[place] for place in kept)
    return Sketch(given, nodes, None if results == nodes[-1].out else results, constants, route)


def _parts(failure: Failure) -> Iterator[Sketch]:
    """Graphs of two or more ops, with a node or an output less."""
    program, stacks = failure.batch.program, _stacks(failure)
    places = range(len(program.nodes))
    read = {name for node in program.nodes for name in node.args}
    for dropped in reversed(places) if len(places) > 2 else ():
        kept, node = [place for place in places if place != dropped], program.nodes[dropped]
        yield _part(failure, stacks, kept, program.outputs)
        if read.intersection(node.args) - {*program.inputs, *program.constants}:
            # The node may matter only because it keeps an operand alive, which an output does too.
            yield _part(failure, stacks, kept, (*program.outputs, *node.args))
        if node.out[0] in read:
            for operand in dict.fromkeys(node.args):
                if operand not in program.constants:
                    yield _part(failure, stacks, kept, program.outputs, {node.out[0]: operand})
    for name in sorted(read.intersection(program.outputs)):
        yield _part(failure, stacks, places, set(program.outputs) - {name})
