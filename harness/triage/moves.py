"""Ways to make a failing program simpler. Each is labelled with the feature that it takes away.

They know no op. Most of what they propose for an op with tied operands is invalid, which its `infer` tells
before anything runs.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from ..dtypes import FLOATS, Array, dtype_name
from ..op import REQUIRED
from ..program import Node, Program
from ..registry import op_named
from .probe import Failure, Sketch

LONG = 4
"""From this extent on, a failure that goes with any shorter axis has the cause `length`."""

HIGH_RANK = 3

_SHORTER = (1, 2, 3, 4, 5, 8, 9, 16, 17, 32, 33, 64, 65, 128, 129, 256, 257)
_ROWS = 12
_EXTREME = 2**14
"""From here on an attribute's number is a feature, not a size."""

Axis = tuple[str, int]


class Move(NamedTuple):
    sketch: Sketch
    feature: str | None = None


def structural_features(program: Program) -> frozenset[str]:
    """The features that the program has, whether or not a failure needs them."""
    shapes = [program.types[name].shape for name in (*program.inputs, *program.constants)]
    present = {
        "empty": _has_empty(program),
        "rank-0": () in shapes,
        "constant": bool(program.constants),
        "broadcast": len(set(shapes)) > 1,
        "length": any(tensor.size >= LONG for tensor in program.types.values()),
        "rank": any(len(shape) >= HIGH_RANK for shape in shapes),
    }
    for node in program.nodes:
        op = op_named(node.op)
        present |= {f"operand:{name}": True for name in op.operand_names(len(node.args))}
        for name, value in node.attrs.items():
            present |= {f"attribute:{name}": True} if value != op.attrs[name].default else {}
            present |= {f"negative:{name}": True} if _has_negative(value) else {}
    return frozenset(name for name, has in present.items() if has)


def _has_empty(program: Program) -> bool:
    return any(0 in tensor.shape for tensor in program.types.values())


def stays_plain(program: Program, smaller: Program) -> bool:
    """Whether the smaller one brings in no empty axis or broadcast, which would invite another fault."""
    elementwise = all(op_named(op).elementwise for op in program.ops)
    brought = structural_features(smaller) - structural_features(program)
    return "empty" not in brought and not (elementwise and "broadcast" in brought)


def moves(failure: Failure) -> Iterator[Move]:
    """Simpler programs, the boldest first."""
    sketch = Sketch.of(failure)
    if sketch.constants:
        yield Move(replace(sketch, constants=frozenset()), "constant")
    if all(op_named(node.op).elementwise for node in sketch.nodes):
        yield from _elementwise(sketch, failure)
    yield from _filled_out(sketch, failure.batch.program)
    yield from _fewer_operands(sketch)
    yield from _shorter(sketch, failure)
    yield from _lower_rank(sketch)
    yield from _simpler_attributes(sketch, failure.batch.program)


def default_attributes(failure: Failure) -> Iterator[Move]:
    """Each attribute back at its default, which need not be simpler: an axis of -1 is not."""
    sketch = Sketch.of(failure)
    for place, node in enumerate(sketch.nodes):
        for name, default in op_named(node.op).defaults.items():
            if node.attrs[name] != default and not _is_dtype_under_test(node, name):
                yield Move(_with_attr(sketch, place, name, default), f"attribute:{name}")


def _is_dtype_under_test(node: Node, attribute: str) -> bool:
    return attribute == "dtype" and all(map(op_named(node.op).is_auxiliary, range(len(node.args))))


def _shapes(sketch: Sketch) -> dict[str, tuple[int, ...]]:
    return {name: stack.shape[1:] for name, stack in sketch.stacks.items()}


def _elementwise(sketch: Sketch, failure: Failure) -> Iterator[Move]:
    shapes = set(_shapes(sketch).values())
    try:
        full = np.broadcast_shapes(*shapes)
    except ValueError:  # separate branches of a graph
        return
    if full in ((), (1,)) or 0 in full:
        return
    spread = {name: np.broadcast_to(stack[0, ...], full) for name, stack in sketch.stacks.items()}
    grades = sum((grade for grade in failure.judgement.grades if grade.shape == full), np.zeros(full))
    picks = np.argsort(-grades, axis=None, kind="stable")[:_ROWS]
    yield Move(sketch.with_values({name: a.reshape(-1, 1)[picks] for name, a in spread.items()}))
    if len(full) > 1 or len(shapes) > 1:
        if len(shapes) > 1:
            yield Move(sketch.with_values({name: a[None] for name, a in spread.items()}), "broadcast")
        yield Move(sketch.with_values({name: a.reshape(1, -1) for name, a in spread.items()}))


def _filled_out(sketch: Sketch, program: Program) -> Iterator[Move]:
    """Without empty axes, and without operands of rank 0."""
    shapes = _shapes(sketch)
    if _has_empty(program):
        rng = np.random.default_rng(0)
        for extent in (1, 2):
            filled = {
                name: rng.integers(1, 4, (_ROWS, *(n or extent for n in shape))).astype(
                    sketch.stacks[name].dtype
                )
                for name, shape in shapes.items()
                if 0 in shape
            }
            yield Move(sketch.with_values(filled))
            yield Move(_with_numbers(sketch.with_values(filled), {0: extent}))
    scalars = {name: sketch.stacks[name][:, None] for name, shape in shapes.items() if shape == ()}
    if scalars:
        yield Move(sketch.with_values(scalars), "rank-0")


def _fewer_operands(sketch: Sketch) -> Iterator[Move]:
    for place, node in enumerate(sketch.nodes):
        op = op_named(node.op)
        if len(node.args) < 2 or op.operands[-1] not in "?*":
            continue
        variadic = op.operands.endswith("*")
        for dropped in range(len(node.args))[::-1] if variadic else [len(node.args) - 1]:
            nodes = list(sketch.nodes)
            nodes[place] = node._replace(args=node.args[:dropped] + node.args[dropped + 1 :])
            used = {name for node in nodes for name in node.args}
            stacks = {name: stack for name, stack in sketch.stacks.items() if name in used}
            feature = None if variadic else f"operand:{op.operand_names(len(node.args))[-1]}"
            yield Move(replace(sketch, nodes=nodes, stacks=stacks), feature)


def _shorter(sketch: Sketch, failure: Failure) -> Iterator[Move]:
    extents = {(name, axis): n for name, shape in _shapes(sketch).items() for axis, n in enumerate(shape)}
    notable = _notable_positions(sketch, failure)
    for most in (1, 2):
        longer = {axis: most for axis, extent in extents.items() if extent > most}
        if len({extents[axis] for axis in longer}) > 1 or len(longer) > len(sketch.stacks):
            yield Move(_cut(sketch, longer, notable))
    for extent in sorted({n for n in extents.values() if n > 1}, reverse=True):
        alike = [axis for axis, n in extents.items() if n == extent]
        groups = [alike, *_subgroups(alike, sketch)]
        lengths = [n for n in _SHORTER if n < extent] + (
            [extent // 2, extent // 2 + 1] if extent > 600 else []
        )
        for length in lengths:
            for group in groups:
                cut = _cut(sketch, dict.fromkeys(group, length), notable)
                feature = "length" if extent >= LONG else None
                yield Move(cut, feature)
                yield Move(
                    _with_numbers(cut, {extent: length, extent - 1: length - 1, -extent: -length}), feature
                )


def _subgroups(alike: list[Axis], sketch: Sketch) -> list[list[Axis]]:
    """Axes may be equal by chance. Those at one place in their operands are the likelier to be tied."""
    groups: list[list[Axis]] = []
    for key in (lambda axis: axis[1] - sketch.stacks[axis[0]].ndim, lambda axis: axis[1], lambda axis: axis):
        groups += [[axis for axis in alike if key(axis) == value] for value in dict.fromkeys(map(key, alike))]
    groups += [[a, b] for a in alike for b in alike if a[0] < b[0]][:6]
    return [group for i, group in enumerate(groups) if group != alike and group not in groups[:i]]


def _notable_positions(sketch: Sketch, failure: Failure) -> dict[int, list[int]]:
    """By extent, the positions on such an axis of a wrong output and of each operand's most extreme value."""
    marks = [grade for grade in failure.judgement.grades if grade.any()]
    for stack in sketch.stacks.values():
        if stack.size and dtype_name(stack.dtype) in FLOATS:
            marks.append(np.abs(stack[0, ...].astype(np.float64)))
    positions: dict[int, list[int]] = {}
    for mark in marks:
        for extent, position in zip(mark.shape, np.unravel_index(np.argmax(mark), mark.shape)):
            positions.setdefault(extent, []).append(int(position))
    return positions


def _cut(sketch: Sketch, lengths: Mapping[Axis, int], notable: Mapping[int, list[int]]) -> Sketch:
    """Shorten axes, with a row for each of several places to cut them."""
    stacks = {}
    for name in {name for name, _ in lengths}:
        array = sketch.stacks[name][0, ...]
        rows = _ROWS if array.size < 20_000 else 4
        picks = []
        for axis, extent in enumerate(array.shape):
            kept = _kept(extent, lengths.get((name, axis), extent), tuple(notable.get(extent, ())))[:rows]
            picks.append(kept.reshape(rows, *(1,) * axis, kept.shape[1], *(1,) * (array.ndim - axis - 1)))
        stacks[name] = array[tuple(picks)]
    rows = min(map(len, stacks.values()))
    return sketch.with_values({name: stack[:rows] for name, stack in stacks.items()})


@lru_cache(maxsize=256)
def _kept(extent: int, length: int, notable: tuple[int, ...]) -> Array:
    """Rows of positions that a shorter axis keeps: runs around the notable ones and at the ends, then any."""
    last = extent - length
    around = [start for position in notable[:2] for start in (position - length + 1, position)]
    starts = np.unique(np.clip([0, last, *around], 0, last))[::-1]
    chances = np.random.default_rng(extent).random((_ROWS - len(starts), extent))
    chances[::2, list(notable[:length])] = -1
    return np.concatenate([starts[:, None] + np.arange(length), np.sort(np.argsort(chances)[:, :length])])


def _lower_rank(sketch: Sketch) -> Iterator[Move]:
    shapes = _shapes(sketch)
    for rank in sorted({len(shape) for shape in shapes.values() if len(shape) > 1}, reverse=True):
        feature = "rank" if rank >= HIGH_RANK else None
        names = [name for name, shape in shapes.items() if len(shape) == rank]
        for axis in range(rank):
            aligned = {name: axis + len(shape) - rank for name, shape in shapes.items() if len(shape) > 1}
            choices = [
                dict.fromkeys(names, axis),
                {name: place for name, place in aligned.items() if place >= 0},
                *({name: axis} for name in names),
            ]
            for i, chosen in enumerate(choices):
                if chosen in choices[:i] or any(shapes[name][place] > 1 for name, place in chosen.items()):
                    continue
                if all(shapes[name][place] for name, place in chosen.items()):
                    lower = sketch.with_values(
                        {n: sketch.stacks[n].squeeze(p + 1) for n, p in chosen.items()}
                    )
                    yield Move(_map_attrs(lower, _without_axis(axis, rank)), feature)
                    yield Move(lower, feature)


def _without_axis(axis: int, rank: int) -> Callable[[str, Any], Any]:
    """How attributes that name axes, or have an entry for each, follow the loss of one."""

    def renumbered(other: int) -> int:
        return other - (other > axis) if other >= 0 else other + (other + rank < axis)

    def follow(name: str, value: Any) -> Any:
        if _names_axes(name) and type(value) is int:
            return renumbered(value)
        if _names_axes(name) and isinstance(value, tuple):
            return tuple(renumbered(other) for other in value if other not in (axis, axis - rank))
        if isinstance(value, tuple) and len(value) == rank:
            return value[:axis] + value[axis + 1 :]
        return value

    return follow


def _names_axes(attribute: str) -> bool:
    return attribute.endswith(("axis", "axes", "dim", "dims", "perm"))


def _map_attrs(sketch: Sketch, change: Callable[[str, Any], Any]) -> Sketch:
    def changed(node: Node) -> Node:
        return node._replace(attrs={name: change(name, value) for name, value in node.attrs.items()})

    return replace(sketch, nodes=[changed(node) for node in sketch.nodes])


def _with_numbers(sketch: Sketch, changes: Mapping[int, int]) -> Sketch:
    """With the integers in attributes, such as a target shape, following a change of extent."""

    def follow(name: str, value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(follow(name, item) for item in value)
        return changes.get(value, value) if type(value) is int and not _names_axes(name) else value

    return _map_attrs(sketch, follow)


def _with_attr(sketch: Sketch, place: int, name: str, value: Any) -> Sketch:
    nodes = list(sketch.nodes)
    nodes[place] = nodes[place]._replace(attrs={**nodes[place].attrs, name: value})
    return replace(sketch, nodes=nodes)


def _numbers(value: Any) -> list[float]:
    if isinstance(value, tuple):
        return [number for item in value for number in _numbers(item)]
    return [value] if type(value) in (int, float) else []


def _has_negative(value: Any) -> bool:
    return any(type(number) is int and number < 0 for number in _numbers(value))


def _simpler_attributes(sketch: Sketch, program: Program) -> Iterator[Move]:
    for place, node in enumerate(sketch.nodes):
        rank = max((program.types[name].rank for name in node.args[:1]), default=0)
        for name, value in node.attrs.items():
            default = op_named(node.op).attrs[name].default
            if _is_dtype_under_test(node, name):
                continue

            def complexity(option: Any, default: Any = default) -> tuple[bool, bool, float]:
                return (
                    _has_negative(option),
                    option != default,
                    sum(min(2.0**70, abs(n)) + 1 for n in _numbers(option)),
                )

            if _has_negative(value) and _names_axes(name):
                forward = (
                    value % max(rank, 1) if type(value) is int else tuple(a % max(rank, 1) for a in value)
                )
                yield Move(_with_attr(sketch, place, name, forward), f"negative:{name}")
            if default is not REQUIRED and complexity(default) < complexity(value):
                reset = _with_attr(sketch, place, name, default)
                yield Move(reset, f"attribute:{name}")
                yield from _divided(reset, value, f"attribute:{name}")
            extreme = any(not abs(number) < _EXTREME for number in _numbers(value))
            for option in _smaller(value):
                if complexity(option) < complexity(value):
                    yield Move(
                        _with_attr(sketch, place, name, option), f"attribute:{name}" if extreme else None
                    )


def _divided(sketch: Sketch, factor: Any, feature: str) -> Iterator[Move]:
    """An attribute such as `groups` can only go together with that factor of an extent."""
    if type(factor) is int and factor > 1:
        for name, shape in _shapes(sketch).items():
            for axis, extent in enumerate(shape):
                if extent and extent % factor == 0:
                    yield Move(_cut(sketch, {(name, axis): extent // factor}, {}), feature)


def _smaller(value: Any) -> Iterator[Any]:
    if type(value) is int:
        yield from dict.fromkeys((0, 1, 2, value // 2 if abs(value) < _EXTREME else 0))
    elif type(value) is float:
        yield 1.0
    elif isinstance(value, tuple):
        yield from (value[:place] + value[place + 1 :] for place in range(len(value)) if len(value) > 1)
        for place, item in enumerate(value):
            yield from ((*value[:place], option, *value[place + 1 :]) for option in _smaller(item))
