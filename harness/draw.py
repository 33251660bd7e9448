"""The choices from which an op draws its operand types and attributes.

Hypothesis supplies them as one string of bytes, and a smaller byte always means a simpler choice. A `Plan`
names the class of shapes to aim for, so that edge shapes come on purpose rather than by luck.
"""

import hashlib
import itertools
import math
from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple, TypeVar

from .program import Shape, TensorType

T = TypeVar("T")

WIDTHS = (17, 33, 8, 65, 7, 16, 257, 9, 32, 3, 15, 64, 31, 129, 5, 63, 4, 24, 128, 48, 100, 256, 127, 12)
"""Lengths on both sides of vector and tile widths."""

_OTHER_LENGTHS = (13, 96, 513, 21, 10, 1024, 38, 1000, 11, 512, 30, 768, 18, 80, 255, 192, 14, 49)
"""The remainders by 16 that `WIDTHS` lacks, and sizes that models have."""

_BLOCK_EXTENTS = (33, 65, 35, 40, 67, 48, 64, 129)
_LONG_LENGTHS = (4099, 2051, 1025, 4096, 8195, 2048)


class ShapeClass(StrEnum):
    SMALL = "small"
    VECTOR = "vector"
    """The last axis has one of the `WIDTHS`."""
    TILE = "tile"
    """Two axes, anywhere, have `WIDTHS`."""
    BLOCK = "block"
    """Both of the last two axes are longer than a tile of 32."""
    ANY_LENGTH = "any-length"
    """One axis, anywhere, has from ten to a thousand elements."""
    LOWEST_RANK = "lowest-rank"
    HIGH_RANK = "high-rank"
    EMPTY = "empty"
    UNIT = "unit"
    """Most axes have one element."""
    LONG = "long"
    """One axis has several thousand elements."""


class Plan(NamedTuple):
    shapes: ShapeClass
    turn: int = 0
    """Counts the programs of the class, so that its ranks, lengths and broadcasts each come in turn."""

    def pick(self, options: Sequence[T], every: int = 1) -> T:
        """The option whose turn it is, if each lasts for `every` programs."""
        return options[self.turn // every % len(options)]

    @property
    def width(self) -> int:
        """The length of the axis that the class is about."""
        return self.pick(_LENGTHS.get(self.shapes, WIDTHS))


class Unfit(Exception):
    """The op cannot be drawn around the operand that already exists."""


class Draw:
    def __init__(self, choices: bytes, dtype: str, plan: Plan, existing: TensorType | None = None) -> None:
        self.dtype = dtype
        """The dtype under test."""
        self.plan = plan
        self.existing = existing
        self._choices = choices
        self._used = 0

    def integer(self, low: int, high: int) -> int:
        """From `low` to `high`, both included."""
        if high < low:
            raise Unfit
        count = high - low + 1
        length = 1 if count <= 32 else 1 + (count.bit_length() + 7) // 8
        if self._used + length > len(self._choices):
            self._choices += hashlib.sha512(self._choices).digest()
        chosen = int.from_bytes(self._choices[self._used : self._used + length])
        self._used += length
        return low + (chosen * count >> 8 * length)

    def choice(self, options: Sequence[T]) -> T:
        """One of the options. Put the simplest first, and repeat one to favour it."""
        return options[self.integer(0, len(options) - 1)]

    def chance(self, probability: float = 0.5) -> bool:
        return self.integer(0, 31) >= 32 * (1 - probability)

    def permutation(self, items: Sequence[T]) -> tuple[T, ...]:
        left = list(items)
        return tuple(left.pop(self.integer(0, len(left) - 1)) for _ in items)

    def tensor(self, *shape: int, dtype: str | None = None) -> TensorType:
        return TensorType(dtype or self.dtype, shape)

    def first(
        self, min_rank: int = 0, max_rank: int = 5, *, empty: bool = True, most: int = 8200
    ) -> TensorType:
        """The main operand: the one that exists already in a graph, or a fresh one of the planned class."""
        x = self.existing
        if x is None:
            return TensorType(self.dtype, self.shape(min_rank, max_rank, empty=empty, most=most))
        if not (min_rank <= x.rank <= max_rank and x.size <= most and (empty or x.size)):
            raise Unfit
        return x

    def shaped(self, *shape: int) -> TensorType:
        """The main operand of an op that dictates its shape, which an existing one must have."""
        if self.existing is not None and self.existing.shape != shape:
            raise Unfit
        return self.tensor(*shape)

    def shape(self, min_rank: int = 0, max_rank: int = 5, *, empty: bool = True, most: int = 8200) -> Shape:
        """A shape of the planned class, with at most `most` elements."""
        kind = self.plan.shapes
        rank = min(max(self._rank(), min_rank), max_rank)
        if rank == 0:
            return ()
        extents = [self.choice(_EXTENTS.get(kind, (2, 3, 1, 2, 3))) for _ in range(rank)]
        last = rank - 1
        place = last if kind in (ShapeClass.VECTOR, ShapeClass.BLOCK) else last - self.integer(0, last)
        second = place
        if kind is ShapeClass.EMPTY and empty:
            extents[place] = 0
        elif kind is ShapeClass.SMALL and self.plan.turn % 12 in _SQUARE_TURNS:
            extents = [min(extents)] * rank  # equal extents let a kernel mistake one axis for another
        elif kind in _LENGTHS:
            extents[place] = self._length()
        if kind is ShapeClass.TILE and rank > 1:
            extents[(place + self.integer(1, last)) % rank] = self.choice(WIDTHS)
        elif kind is ShapeClass.BLOCK and rank > 1:
            second = last - 1
            extents[second] = self.extent(max(most // extents[place], _BLOCK_EXTENTS[0]))
        while math.prod(extents) > most:
            others = [axis for axis in range(rank) if axis not in (place, second) and extents[axis] > 1]
            axis = max(others or (place, second), key=extents.__getitem__)
            extents[axis] = extents[axis] // 2 | (extents[axis] > 3)
        return tuple(extents)

    def _rank(self) -> int:
        kind, turn = self.plan
        if kind is ShapeClass.VECTOR:
            # Each width comes as a whole tensor in one pass over the widths, and as rows in the next.
            return self.integer(2, 3) if (turn + turn // len(WIDTHS)) % 2 else 1
        return self.plan.pick(_RANKS[kind]) if kind in _RANKED_IN_TURN else self.choice(_RANKS[kind])

    def _length(self) -> int:
        """The planned width. Where a class covers a range, any length in it comes now and then."""
        if self.plan.shapes is ShapeClass.LONG and self.chance(0.25):
            return self.integer(1000, 8200)
        if self.plan.shapes is ShapeClass.ANY_LENGTH and self.chance(0.25):
            return self.integer(10, self.choice((64, 300, 1000)))
        return self.plan.width

    def extent(self, most: int = 65, *, empty: bool = False) -> int:
        """One more extent in keeping with the planned class, such as a matrix product's columns."""
        kind = self.plan.shapes
        if kind is ShapeClass.EMPTY and empty and self.chance(0.25):
            return 0
        if kind is ShapeClass.BLOCK:
            return self.choice([extent for extent in _BLOCK_EXTENTS if extent <= most] or [most])
        if kind is ShapeClass.ANY_LENGTH and self.chance():
            return self.choice([length for length in _OTHER_LENGTHS if length <= most] or [most])
        if kind is ShapeClass.TILE or (kind is ShapeClass.VECTOR and self.chance()):
            return self.choice([width for width in WIDTHS if width <= most] or [most])
        return min(self.choice(_EXTENTS.get(kind, (2, 3, 1, 4))), most)

    def spelt(self, axis: int, rank: int) -> int:
        """The axis, half of the time counted from the end."""
        return axis - rank if self.chance() else axis

    def axis(self, x: TensorType) -> int:
        """An axis of `x`, often the one that the plan made long or empty, and often negative."""
        if x.rank == 0:
            raise Unfit
        if self._along_the_width:
            return self.spelt(x.rank - 1, x.rank)
        notable = x.shape.index(0 if 0 in x.shape else max(x.shape))
        return self.spelt(self.integer(0, x.rank - 1) if self.chance() else notable, x.rank)

    def axes(self, x: TensorType) -> tuple[int, ...]:
        """One or more distinct axes of `x`, in any order and spelling."""
        first = self.axis(x)
        if self._along_the_width:
            return (first,)
        others = [axis for axis in range(x.rank) if axis != first % x.rank and self.chance(0.3)]
        return self.permutation([first, *(self.spelt(axis, x.rank) for axis in others)])

    @property
    def _along_the_width(self) -> bool:
        """Each width has few programs, so an op must not pass it by for another axis."""
        return self.plan.shapes is ShapeClass.VECTOR and self.existing is None

    def stretched(self, shape: Shape) -> tuple[Shape, Shape]:
        """Two shapes that broadcast to `shape`. Each way to stretch some axes of one comes in turn."""
        whole, *masks = itertools.product((False, True), repeat=len(shape))
        ways = [way for mask in masks[:-1] for way in ((whole, mask), (mask, whole))]
        if len(shape) == 2:
            ways += [(masks[0], masks[1]), (masks[1], masks[0])]  # a column with a row
        first, second = (
            tuple(1 if stretches else extent for stretches, extent in zip(mask, shape))
            for mask in self.plan.pick(ways or [(whole, whole)], every=2)
        )
        return first, second

    def _planned_pair(self, shape: Shape) -> tuple[Shape, ...] | None:
        """The broadcasts that kernels have paths of their own for, in turn. None leaves it to chance."""
        if len(shape) < 2:
            return None
        if self.plan.shapes is ShapeClass.SMALL:
            return self.stretched(shape)
        if self.plan.shapes is ShapeClass.HIGH_RANK and self.chance(0.75):
            shape = tuple(max(extent, 2) for extent in shape)  # an axis of one element would not stretch
        row, column = shape[-1:], (*shape[:-1], 1)
        channel = (shape[1], *(1,) * (len(shape) - 2)) if len(shape) > 2 else ()
        other = self.plan.pick((None, row, channel, shape, column, None), every=2)
        if other is None:
            return None
        if other and self.chance(0.25):
            other = (1,) * (len(shape) - len(other)) + other
        return (other, shape) if self.chance(0.2) else (shape, other)

    def broadcast_from(self, shape: Shape) -> Shape:
        """A shape that broadcasts to `shape`: with leading axes dropped, or some of one element."""
        kept = shape[self.integer(0, len(shape)) :] if self.chance() else shape
        return tuple(1 if self.chance(0.35) else extent for extent in kept)

    def broadcasting(self, count: int) -> list[TensorType]:
        """The main operand and `count - 1` more, which have its shape or broadcast against it."""
        x = self.first()
        if count > 1 and self.existing is None and (pair := self._planned_pair(x.shape)):
            more = [self.choice((x.shape, self.broadcast_from(x.shape))) for _ in range(count - 2)]
            return [x.shaped(shape) for shape in (*more, *pair)]
        alike = 0.6 if x.rank < 2 else 0.25
        if count == 1 or self.chance(alike):
            return [x] * count
        others = [x.shaped(self.broadcast_from(x.shape)) for _ in range(count - 1)]
        if self.existing is not None:
            return [x, *others]
        if self.chance(0.3):
            # Both sides stretch, as in an outer product.
            sides = zip(x.shape, (1,) * (x.rank - others[0].rank) + others[0].shape)
            x = x.shaped([1 if theirs == mine and self.chance() else mine for mine, theirs in sides])
        return list(self.permutation([x, *others]))


_RANKS = {
    ShapeClass.SMALL: (2, 3),
    ShapeClass.TILE: (2, 3),
    ShapeClass.BLOCK: (2, 2, 3),
    ShapeClass.ANY_LENGTH: (1, 2, 2, 3, 4),
    ShapeClass.LOWEST_RANK: (0, 0, 0, 0, 1, 1),
    ShapeClass.HIGH_RANK: (4, 5),
    ShapeClass.EMPTY: (1, 2, 3),
    ShapeClass.UNIT: (1, 2, 3, 4),
    ShapeClass.LONG: (1, 2),
}
_RANKED_IN_TURN = (ShapeClass.SMALL, ShapeClass.HIGH_RANK, ShapeClass.LOWEST_RANK)
"""Where two ranks alternate, each meets every broadcast, since those last for two programs."""

_SQUARE_TURNS = (2, 3, 8)

_LENGTHS = {
    ShapeClass.VECTOR: WIDTHS,
    ShapeClass.TILE: WIDTHS,
    ShapeClass.BLOCK: _BLOCK_EXTENTS,
    ShapeClass.ANY_LENGTH: _OTHER_LENGTHS,
    ShapeClass.LONG: _LONG_LENGTHS,
}
_EXTENTS = {
    ShapeClass.SMALL: (2, 3, 4, 5, 6, 7),
    ShapeClass.LOWEST_RANK: (2, 3, 1, 2, 6, 5, 9),
    ShapeClass.HIGH_RANK: (2, 3, 2, 3, 1, 4),
    ShapeClass.UNIT: (1, 1, 1, 3, 8),
    ShapeClass.BLOCK: (1, 2),
    ShapeClass.LONG: (1, 2),
}
