"""The choices from which an op draws its operand types and attributes.

Hypothesis supplies them as one string of bytes, and a smaller byte always means a simpler choice. A `Plan`
names the class of shapes to aim for, so that edge shapes come on purpose rather than by luck.
"""

import hashlib
import math
from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple, TypeVar

from .program import Shape, TensorType

T = TypeVar("T")

WIDTHS = (17, 33, 8, 65, 7, 16, 257, 9, 32, 3, 15, 64, 31, 129, 5, 63, 4, 24, 128, 48, 100, 256, 127, 12)
"""Lengths on both sides of vector and tile widths."""


class ShapeClass(StrEnum):
    SMALL = "small"
    VECTOR = "vector"
    """The last axis has one of the `WIDTHS`."""
    TILE = "tile"
    """Two axes, anywhere, have `WIDTHS`."""
    LOWEST_RANK = "lowest-rank"
    HIGH_RANK = "high-rank"
    EMPTY = "empty"
    UNIT = "unit"
    """Most axes have one element."""
    LONG = "long"
    """One axis has several thousand elements."""


class Plan(NamedTuple):
    shapes: ShapeClass
    width: int = WIDTHS[0]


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
        low, high = _RANKS[kind]
        rank = min(max(self.integer(low, high), min_rank), max_rank)
        if rank == 0:
            return ()
        extents = [self.choice(_EXTENTS.get(kind, (2, 3, 1, 2, 3))) for _ in range(rank)]
        last = rank - 1
        place = last if kind is ShapeClass.VECTOR else last - self.integer(0, last)
        if kind is ShapeClass.EMPTY and empty:
            extents[place] = 0
        elif kind is ShapeClass.LONG:
            extents[place] = self.choice((4099, 2049, 1025, 4096, self.integer(1000, 8200)))
        elif kind in (ShapeClass.VECTOR, ShapeClass.TILE):
            extents[place] = self.plan.width
            if kind is ShapeClass.TILE and rank > 1:
                extents[(place + self.integer(1, last)) % rank] = self.choice(WIDTHS)
        while math.prod(extents) > most:
            others = [axis for axis in range(rank) if axis != place and extents[axis] > 1]
            axis = max(others, key=extents.__getitem__, default=place)
            extents[axis] = extents[axis] // 2 | (extents[axis] > 3)
        return tuple(extents)

    def extent(self, most: int = 65, *, empty: bool = False) -> int:
        """One more extent in keeping with the planned class, such as a matrix product's columns."""
        kind = self.plan.shapes
        if kind is ShapeClass.EMPTY and empty and self.chance(0.25):
            return 0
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
        notable = x.shape.index(0 if 0 in x.shape else max(x.shape))
        return self.spelt(self.integer(0, x.rank - 1) if self.chance() else notable, x.rank)

    def axes(self, x: TensorType) -> tuple[int, ...]:
        """One or more distinct axes of `x`, in any order and spelling."""
        first = self.axis(x)
        others = [axis for axis in range(x.rank) if axis != first % x.rank and self.chance(0.3)]
        return self.permutation([first, *(self.spelt(axis, x.rank) for axis in others)])

    def broadcast_from(self, shape: Shape) -> Shape:
        """A shape that broadcasts to `shape`: with leading axes dropped, or some of one element."""
        kept = shape[self.integer(0, len(shape)) :] if self.chance() else shape
        return tuple(1 if self.chance(0.35) else extent for extent in kept)

    def broadcasting(self, count: int) -> list[TensorType]:
        """The main operand and `count - 1` more, which have its shape or broadcast against it."""
        x = self.first()
        if count == 1 or not self.chance(0.6):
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
    ShapeClass.SMALL: (1, 3),
    ShapeClass.VECTOR: (1, 3),
    ShapeClass.TILE: (2, 3),
    ShapeClass.LOWEST_RANK: (0, 0),
    ShapeClass.HIGH_RANK: (4, 5),
    ShapeClass.EMPTY: (1, 3),
    ShapeClass.UNIT: (1, 4),
    ShapeClass.LONG: (1, 2),
}
_EXTENTS = {
    ShapeClass.SMALL: (2, 3, 4, 5, 6, 7),
    ShapeClass.LOWEST_RANK: (2, 3, 1, 5, 9),
    ShapeClass.HIGH_RANK: (2, 3, 2, 3, 1, 4),
    ShapeClass.UNIT: (1, 1, 1, 3, 8),
    ShapeClass.LONG: (1, 2),
}
