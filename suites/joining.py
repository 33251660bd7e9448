"""Ops that join several tensors into one, or cut one into several."""

import itertools

import numpy as np

from ..harness.allowed import Allowed, joined
from ..harness.draw import Draw, ShapeClass
from ..harness.errors import require
from ..harness.op import Attr, Call, call
from ..harness.program import TensorType
from .movement import movement, spliced
from .reshaping import divisors, infer_new_axis
from .signatures import Ints, axis_in

_MOST_PARTS = 1024
_MOST_PARTS_DRAWN = 9


def _draw_count(d: Draw) -> int:
    if d.plan.shapes in (ShapeClass.SMALL, ShapeClass.UNIT) and d.chance(0.25):
        return _MOST_PARTS_DRAWN
    return d.choice((2, 3, 2, 1, 4, 5))


def draw_concat(d: Draw) -> Call:
    x = d.first(min_rank=1, most=4200)
    axis = d.axis(x)
    extents = [
        d.choice((x.shape[axis], 1, d.extent(max(x.shape[axis], 4)), d.integer(0, 3)))
        for _ in range(_draw_count(d) - 1)
    ]
    others = [x.shaped(spliced(x.shape, axis % x.rank, extent)) for extent in extents]
    return call(*d.permutation([x, *others]), axis=axis)


def infer_concat(*parts: TensorType, axis: int) -> TensorType:
    first = parts[0]
    place = axis_in(axis, first.rank)
    for part in parts:
        fits = part.rank == first.rank and spliced(part.shape, place) == spliced(first.shape, place)
        require(fits, f"{first} and {part} may differ only along axis {axis}")
    return first.shaped(spliced(first.shape, place, sum(part.shape[place] for part in parts)))


def _draw_flatten_concat(d: Draw) -> Call:
    x = d.first()
    return call(*d.permutation([x, *(d.tensor(*d.shape(most=300)) for _ in range(_draw_count(d) - 1))]))


def _draw_stack(d: Draw) -> Call:
    x = d.first(max_rank=4, most=4200)
    return call(*[x] * _draw_count(d), axis=d.spelt(d.integer(0, x.rank), x.rank + 1))


def _infer_stack(*parts: TensorType, axis: int) -> TensorType:
    for part in parts:
        require(part.shape == parts[0].shape, f"needs operands of one shape, but got {parts[0]} and {part}")
    return infer_new_axis(parts[0], axis, len(parts))


def _require_parts(count: int) -> None:
    require(1 <= count <= _MOST_PARTS, f"needs from 1 to {_MOST_PARTS} parts, but would make {count}")


def _draw_unstack(d: Draw) -> Call:
    x = d.first(min_rank=1)
    if not any(1 <= extent <= _MOST_PARTS_DRAWN for extent in x.shape):
        x = d.shaped(*d.permutation([*x.shape, _draw_count(d)]))
    short = [axis for axis, extent in enumerate(x.shape) if 1 <= extent <= _MOST_PARTS_DRAWN]
    return call(x, axis=d.spelt(d.choice(short), x.rank))


def _infer_unstack(x: TensorType, *, axis: int) -> list[TensorType]:
    place = axis_in(axis, x.rank)
    _require_parts(x.shape[place])
    return [x.shaped(spliced(x.shape, place))] * x.shape[place]


def _unstacked(x: Allowed, *, axis: int) -> list[Allowed]:
    rows = x.moved(lambda part: np.moveaxis(part, axis, 0))
    return [rows[row, ...] for row in range(x.shape[axis])]


def _draw_split(d: Draw) -> Call:
    x = d.first(min_rank=1)
    axis = d.axis(x)
    extent = x.shape[axis]
    counts = [count for count in divisors(extent or 6) if 1 < count <= _MOST_PARTS_DRAWN]
    if d.chance(0.6 if counts else 0.1):
        return call(x, indices_or_sections=d.choice(counts or [1]), axis=axis)
    margin = int(extent > 1 and d.chance(0.7))
    cuts = [d.integer(margin, extent - margin) for _ in range(d.integer(1, 3))]
    return call(x, indices_or_sections=tuple(sorted(set(cuts) if margin else cuts)), axis=axis)


def _sections(extent: int, indices_or_sections: int | Ints) -> list[tuple[int, int]]:
    """Where each part starts and stops."""
    if isinstance(indices_or_sections, int):
        count = indices_or_sections
        _require_parts(count)
        require(extent % count == 0, f"{extent} elements do not make {count} equal parts")
        return list(itertools.pairwise(extent // count * part for part in range(count + 1)))
    _require_parts(len(indices_or_sections) + 1)
    edges = [0, *indices_or_sections, extent]
    require(edges == sorted(edges), f"the indices {edges[1:-1]} must ascend from 0 to at most {extent}")
    return list(itertools.pairwise(edges))


def _infer_split(x: TensorType, *, indices_or_sections: int | Ints, axis: int) -> list[TensorType]:
    place = axis_in(axis, x.rank)
    sections = _sections(x.shape[place], indices_or_sections)
    return [x.shaped(spliced(x.shape, place, stop - start)) for start, stop in sections]


def _split(x: Allowed, *, indices_or_sections: int | Ints, axis: int) -> list[Allowed]:
    before = (slice(None),) * (axis % x.ndim)
    return [x[*before, start:stop] for start, stop in _sections(x.shape[axis], indices_or_sections)]


concat = movement(
    "concat",
    "the operands end to end along `axis`",
    draw_concat,
    infer_concat,
    lambda *parts, axis: joined(lambda arrays: np.concatenate(arrays, axis), parts),
    operands="x*",
    attrs={"axis": Attr(int, 0)},
    aliases=("concatenate", "ConcatD", "ParallelConcat"),
    role="layout",
)
flatten_concat = movement(
    "flatten_concat",
    "the elements of all operands, of any shapes, in one vector",
    _draw_flatten_concat,
    lambda *parts: parts[0].shaped([sum(part.size for part in parts)]),
    lambda *parts: joined(lambda arrays: np.concatenate(arrays, axis=None), parts),
    operands="x*",
    aliases=("FlattenConcat",),
)
stack = movement(
    "stack",
    "operands of one shape along a new axis, which is `axis` of the result",
    _draw_stack,
    _infer_stack,
    lambda *parts, axis: joined(lambda arrays: np.stack(arrays, axis), parts),
    operands="x*",
    attrs={"axis": Attr(int, 0)},
    aliases=("Stack", "Pack"),
)
unstack = movement(
    "unstack",
    "one output for each position along `axis`, without that axis",
    _draw_unstack,
    _infer_unstack,
    _unstacked,
    attrs={"axis": Attr(int, 0)},
    aliases=("Unstack", "Unpack"),
)
split = movement(
    "split",
    "parts along `axis`: a number of equal ones, or those between ascending indices",
    _draw_split,
    _infer_split,
    _split,
    attrs={"indices_or_sections": Attr(int | Ints), "axis": Attr(int, 0)},
    aliases=("SplitD", "SplitV", "SplitVD", "Tuple", "TupleGetItem"),
    role="layout",
)
