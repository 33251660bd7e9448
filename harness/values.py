"""The classes of values that fill input sets. Every program runs on one set of each class."""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
from numpy.random import Generator

from .dtypes import COMPLEX, FLOATS, UNSIGNED, Array, bits, float_format, integer_range, numpy_dtype
from .program import TensorType

CLASSES = (
    "ordinary",
    "whole",
    "positive",
    "negative",
    "moderate",
    "ties",
    "close",
    "spiked",
    "wide",
    "tiny",
    "huge",
    "past-precision",
    "extremes",
    "infinite",
    "nan",
)
"""Only the last two hold infinity or NaN, which would hide every other fault."""

EXTREMES = CLASSES.index("extremes")
_RELATED = (CLASSES.index("ties"), CLASSES.index("close"))
_SCALED = slice(CLASSES.index("tiny"), CLASSES.index("past-precision") + 1)
_SPIKED = CLASSES.index("spiked")
_ENDING = {CLASSES.index("moderate"): np.argmax, CLASSES.index("wide"): np.argmin}
_SPECIAL = {CLASSES.index("infinite"): (np.inf, -np.inf), CLASSES.index("nan"): (np.nan,)}

_BLOCKS, _BLOCK = 32, 256
"""A pool has blocks of values. A class draws its parameters, such as the values that tie, once a block."""


class Filler:
    """Fills operands from pools of values, so that all classes of one operand cost a single gather."""

    def __init__(self, seed: Sequence[int]) -> None:
        self._seed = list(seed)
        self._pools: dict[str, Array] = {}

    def fill(self, rng: Generator, operands: Sequence[TensorType]) -> list[Array]:
        """For each operand, a stack with one row per class."""
        stacks: list[Array] = []
        block = int(rng.random() * _BLOCKS)
        for place, (dtype, shape) in enumerate(operands):
            size = operands[place].size
            pool = self._pool(dtype)
            picks = (rng.random(size) * pool.shape[1]).astype(np.intp)
            stack = pool.take(picks, axis=1)
            within_block = block * _BLOCK + picks % _BLOCK
            for row in _RELATED:
                stack[row] = pool[row].take(within_block)
            if size and dtype == "bool":
                _plant_odd_one_out(stack, rng)
            elif size:
                _plant(stack, dtype, rng, alone=len(operands) == 1)
                if place and rng.random() < 0.5:
                    # Huge against tiny or ordinary, where quotients overflow and terms are absorbed.
                    stack[_SCALED] = stack[[_SCALED.start + 1, *rng.permutation([_SCALED.start, 0])]]
            stacks.append(stack.reshape(len(CLASSES), *shape))
        return stacks

    def _pool(self, dtype: str) -> Array:
        if dtype not in self._pools:
            rng = np.random.default_rng([*self._seed, *dtype.encode()])
            with np.errstate(all="ignore"):
                self._pools[dtype] = _pool(dtype, rng)
        return self._pools[dtype]


def _losable_place(size: int, rng: Generator) -> int:
    """Where kernels lose a value: first, last, or anywhere."""
    where, anywhere = rng.random(2).tolist()
    return size - 1 if where < 0.5 else 0 if where < 0.75 else int(anywhere * size)


def _plant_odd_one_out(stack: Array, rng: Generator) -> None:
    """One true among false values, and one false among true ones."""
    lone = np.arange(stack.shape[1]) == _losable_place(stack.shape[1], rng)
    stack[_SPIKED], stack[_SPIKED + 1] = lone, ~lone


def _plant(stack: Array, dtype: str, rng: Generator, *, alone: bool) -> None:
    """Put single notable values where kernels lose them."""
    place, draws = _losable_place(stack.shape[1], rng), rng.random(4).tolist()
    stack[_SPIKED, place] = 100 if dtype in UNSIGNED or draws[0] < 0.7 else -100
    if alone:
        # A dropped tail shows in a maximum or minimum only if it holds the winner.
        for row, find in _ENDING.items():
            winner = find(stack[row])
            stack[row, -1], stack[row, winner] = stack[row, winner], stack[row, -1]
    if dtype not in FLOATS:
        return
    for (row, specials), draw in zip(_SPECIAL.items(), draws[1:]):
        if draw < 0.4:
            # A single one leaves most outputs of a reduction finite.
            stack[row] = stack[0]
        if alone or draw > 0.15:
            stack[row, place] = specials[int(draws[3] * len(specials))]


def _pool(dtype: str, rng: Generator) -> Array:
    if dtype in COMPLEX:
        parts = [_pool("float32", rng)[: EXTREMES + 1] for _ in range(2)]
        return np.resize(parts[0] + 1j * parts[1], (len(CLASSES), _BLOCKS * _BLOCK)).astype(dtype)
    if dtype == "bool":
        # From all false to all true, so that `any` and `all` go both ways on long axes too.
        densities = [0.5, 0.5, 1, 0, 0.9, 0.5, 0.1, 0, 1, 0.01, 0.99, 0.3, 0.7, 0.97, 0.03]
        return rng.random((len(CLASSES), _BLOCKS * _BLOCK)) < np.array(densities)[:, None]
    rows = (_float_classes if dtype in FLOATS else _integer_classes)(dtype, rng)
    return np.stack([np.ravel(rows[name]).astype(numpy_dtype(dtype)) for name in CLASSES])


def _pickers(rng: Generator) -> tuple[Callable[[Array], Array], Callable[[Array], Array]]:
    """Functions that fill a pool from all of some values, and each block from three of them."""

    def any_of(values: Array) -> Array:
        return rng.choice(values, (_BLOCKS, _BLOCK))

    def few_of(values: Array) -> Array:
        return np.take_along_axis(any_of(values), rng.integers(0, 3, (_BLOCKS, _BLOCK)), axis=1)

    return any_of, few_of


def _float_classes(dtype: str, rng: Generator) -> dict[str, Array]:
    form, shape = float_format(dtype), (_BLOCKS, _BLOCK)
    top = form.max_exponent
    any_of, few_of = _pickers(rng)

    def signs() -> Array:
        return any_of(np.array([-1.0, 1.0]))

    def powers(low: float, high: float) -> Array:
        return np.minimum(np.exp2(rng.uniform(low, high, shape)), float(form.max))

    def some_round(values: Array) -> Array:
        """A quarter keep four or five bits, like the thresholds at which a kernel changes its method."""
        fraction, exponent = np.frexp(values)
        steps = rng.choice([16, 32], shape)
        return np.where(
            rng.random(shape) < 0.25, np.ldexp(np.rint(fraction * steps) / steps, exponent), values
        )

    def sprinkled(specials: list[float]) -> Array:
        plain = np.where(rng.random(shape) < 0.2, any_of(np.array([0.0, 1, -1])), rng.normal(0, 2, shape))
        return np.where(rng.random(shape) < 0.25, any_of(np.array(specials)), plain)

    centres = rng.choice([1.0, 1.0, 3.0, 100.0, 1000.0], (_BLOCKS, 1))
    # At half of the digits, a difference of squares cancels while a difference of values is still sharp.
    closeness = 2 * form.roundoff * rng.choice([1, 1, 8, 2 ** (form.precision // 2 - 1)], (_BLOCKS, 1))
    opposed = np.where(rng.random((_BLOCKS, 1)) < 0.5, signs(), 1)
    edges = [2.0**e for e in (7, 8, 11, 15, 16, 23, 24, 31, 32, 52, 53, 63) if e < top]
    return {
        "ordinary": rng.normal(0, 2, shape),
        "whole": rng.integers(-4, 5, shape),
        "positive": some_round(powers(-3, 3)),
        "negative": -some_round(powers(-3, 3)),
        "moderate": signs() * some_round(powers(1, 10)),
        "ties": few_of(np.array([0, 1, -1, 2, 0.5, -0.5, 1.5, -1.5, 2.5, -2.5, 3, -3, 6, 0.1])),
        "close": opposed * centres * (1 + closeness * rng.integers(-4, 5, shape)),
        "spiked": rng.uniform(-1, 1, shape) / 8,
        "wide": signs() * powers(-min(top - 1, 40), min(top, 40)),
        "tiny": signs()
        * np.where(rng.random(shape) < 0.5, powers(1 - top, -6), powers(-min(top - 1, 30), -6)),
        "huge": signs() * np.where(rng.random(shape) < 0.5, powers(10, top + 1), powers(top - 4, top + 1)),
        "past-precision": signs() * (any_of(np.array(edges)) + rng.integers(-6, 7, shape) / 2),
        "extremes": signs() * any_of(_float_extremes(dtype)),
        "infinite": sprinkled([np.inf, -np.inf]),
        "nan": sprinkled([np.nan, np.nan, np.nan, np.nan, np.inf, -np.inf]),
    }


@cache
def _float_extremes(dtype: str) -> Array:
    form = float_format(dtype)
    near_one = [1, 1 - form.roundoff, 1 + 2 * form.roundoff, 0.5 - form.roundoff / 2]
    limits = [form.max, form.max / 2, form.tiny, form.tiny / 2, form.subnormal]
    return np.array([0, 0, 2, *near_one, *limits], np.float64)


def _integer_classes(dtype: str, rng: Generator) -> dict[str, Array]:
    (low, high), shape = integer_range(dtype), (_BLOCKS, _BLOCK)
    width = bits(dtype) - (low < 0)
    any_of, few_of = _pickers(rng)

    def between(least: int, most: int) -> Array:
        return rng.integers(max(least, low), min(most, high), shape, np.dtype(dtype), endpoint=True)

    def of_width(least: int, most: int) -> Array:
        return between(low, high) >> (width - between(least, most))

    def fitting(values: list[int]) -> Array:
        return np.array([value for value in values if low <= value <= high], dtype)

    edges = [2**e for e in (5, 6, 7, 8, 11, 15, 16, 24, 24, 31, 32, 53, 53, 62) if e < width]
    near_edges = fitting(
        [sign * (edge + step) for edge in edges for step in range(-2, 4) for sign in (1, -1)]
    )
    centres = rng.choice(fitting([edges[-1], edges[-2], -edges[-1], 100]), (_BLOCKS, 1))
    return {
        "ordinary": between(-20, 20),
        "whole": between(-4, 4),
        "positive": between(1, 11),
        "negative": between(-11, -1) if low else between(high - 11, high),
        "moderate": between(-1000, 1000),
        "ties": few_of(fitting([0, 1, -1, 2, -2, 3, -3, 6, 7])),
        "close": centres + between(0, 3),
        "spiked": between(-1, 1),
        "wide": of_width(1, width),
        "tiny": between(-2, 2),
        "huge": between(low, high),
        "past-precision": any_of(near_edges),
        "extremes": any_of(fitting([low, low + 1, high, high - 1, 0, 0, 0, 1, 1, 1, -1, 2])),
        "infinite": of_width(width // 2, width),
        "nan": of_width(1, width // 2),
    }
