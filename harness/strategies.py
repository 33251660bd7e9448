"""An op's generator as a Hypothesis strategy, for one's own tests.

A run fills tensors from a seed and shrinks by itself. Here Hypothesis must shrink, so besides a run's
choices it draws limits on the shape and on the values' digits, each of which it can lower step by step.
"""

import copy
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from hypothesis import strategies as st
from numpy.random import Generator

from .draw import WIDTHS, Draw, Plan, ShapeClass, Unfit
from .dtypes import FLOATS, Array
from .errors import require
from .examples import Example
from .generate import CHOICES, filler_for, one_op_batch
from .op import Call, Op
from .program import Shape, TensorType
from .registry import op_named
from .values import CLASSES, Filler


def _limit(*steps: int) -> st.SearchStrategy[int | None]:
    """Mostly none. It shrinks through the steps, towards the first."""
    return st.sampled_from([*steps, *[None] * (4 * len(steps))])


_EXTENT_LIMIT = _limit(*sorted({*range(1, 10), *WIDTHS}))


class _ShapeLimits(NamedTuple):
    rank: int | None
    others: int | None
    longest: int | None
    """The most elements along the longest axis; `others` is for the rest."""

    def applied(self, shape: Shape) -> Shape:
        notable_first = sorted(range(len(shape)), key=lambda axis: (shape[axis] > 0, -shape[axis], -axis))
        limits = dict(zip(notable_first[: self.rank], (self.longest, *[self.others] * len(shape))))
        return tuple(min(shape[axis], limits[axis] or shape[axis]) for axis in sorted(limits))

    def call(self, op: Op, draw: Draw) -> Call:
        """What the op draws; if its main operand is past the limits, what it draws around a smaller one."""
        again = copy.copy(draw)
        call = op.draw(draw)
        main = [operand for place, operand in enumerate(call.operands) if not op.is_auxiliary(place)]
        if main:
            x = max(main, key=lambda operand: (operand.rank, operand.size)) if op.elementwise else main[0]
            again.existing = x.shaped(self.applied(x.shape))
            if again.existing != x:
                with suppress(Unfit):
                    return op.draw(again)
        return call


class _OneClass(Filler):
    """Fills every input set alike, from one class of values cut to some digits. No digits give ones."""

    def __init__(self, value_class: str, digits: int | None) -> None:
        self._row = CLASSES.index(value_class)
        self._digits = digits

    def fill(self, rng: Generator, operands: Sequence[TensorType]) -> list[Array]:
        rows = [stack[self._row, ...] for stack in filler_for(0).fill(rng, operands)]
        return [np.stack([self._cut(row)] * len(CLASSES)) for row in rows]

    def _cut(self, values: Array) -> Array:
        if self._digits == 0:
            return np.ones_like(values)
        if self._digits is None or values.dtype.name not in FLOATS or not values.size:
            return values
        text = np.char.mod(f"%.{self._digits}g", values.astype(np.float64))
        cut = text.astype(np.float64).reshape(values.shape).astype(values.dtype)
        return np.where(np.isfinite(cut), cut, values)


def examples_of(
    op: str, dtypes: str | Sequence[str] | None = None, *, finite: bool = False
) -> st.SearchStrategy[Example]:
    """A Hypothesis strategy for the op's valid calls: the shapes, attributes and values that a run draws.

    `dtypes` defaults to all of the op's. With `finite`, no operand holds NaN or infinity.
    """
    record = op_named(op)
    wanted = record.dtypes if dtypes is None else [dtypes] if isinstance(dtypes, str) else list(dtypes)
    for dtype in wanted:
        require(
            dtype in record.dtypes, f"{op} is not defined for {dtype}, only for {', '.join(record.dtypes)}"
        )
    classes = [name for name in CLASSES if not (finite and name in ("infinite", "nan"))]

    def example(limits: _ShapeLimits, filler: Filler, dtype: str, plan: Plan, choices: bytes) -> Example:
        limited = replace(record, draw=lambda draw: limits.call(record, draw))
        return Example(one_op_batch(limited, dtype, plan, choices, filler).case(0))

    def is_wanted(drawn: Example) -> bool:
        if finite and not all(np.isfinite(array).all() for array in drawn.arrays):
            return False
        return record.rejects is None or not record.rejects(*drawn.arrays, **drawn.attrs)

    parts = st.tuples(
        st.builds(_ShapeLimits, _limit(0, 1, 2, 3), _EXTENT_LIMIT, _EXTENT_LIMIT),
        st.builds(_OneClass, st.sampled_from(classes), _limit(0, 1, 3)),
        st.sampled_from(wanted),
        st.builds(Plan, st.sampled_from(ShapeClass), st.sampled_from(range(2 * len(WIDTHS)))),
        CHOICES,
    )
    # Through `just`, so that a failure shows the example and not the choices behind it.
    return parts.flatmap(lambda drawn: st.just(example(*drawn))).filter(is_wanted)
