"""Draws programs with Hypothesis, and fills their input sets."""

import zlib
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain

import numpy as np
from hypothesis import HealthCheck, Phase, Verbosity, given, settings
from hypothesis import seed as seeded
from hypothesis import strategies as st
from numpy.random import Generator

from .domains import Domain
from .draw import Draw, Plan, ShapeClass
from .dtypes import Array, numpy_dtype
from .op import Op
from .program import Batch, Buffer, Node, TensorType
from .typecheck import build
from .values import CLASSES, EXTREMES, Filler

CHOICES = st.binary(min_size=72, max_size=72)
"""The choices for one program: a seed for its values, then what `Draw` reads."""

SEED_BYTES = 8

_EDGES = (
    ShapeClass.VECTOR,
    ShapeClass.HIGH_RANK,
    ShapeClass.EMPTY,
    ShapeClass.TILE,
    ShapeClass.LOWEST_RANK,
    ShapeClass.SMALL,
    ShapeClass.LONG,
    ShapeClass.UNIT,
)
_LATER = (ShapeClass.ANY_LENGTH, ShapeClass.VECTOR, ShapeClass.BLOCK, ShapeClass.HIGH_RANK)
_CYCLE = (*_EDGES, *_LATER, ShapeClass.VECTOR, ShapeClass.SMALL, ShapeClass.ANY_LENGTH, ShapeClass.VECTOR)

LAP = len(_CYCLE)
"""Programs are drawn this many at a time, and each lap meets every class of shapes."""

_LAP_OF_CHOICES = st.tuples(*[CHOICES] * LAP)


def plan_for(op: Op, dtype: str, index: int) -> Plan:
    """The class of shapes of an op's `index`th program in a dtype, whatever the seed.

    Each dtype enters the edge classes at another place, so that a back end which runs only the first few
    programs of each dtype still meets every class on the op.
    """
    turn = op.dtypes.index(dtype)
    lap, place = divmod(index, LAP)
    shapes = _EDGES[(place + 3 * (turn + lap)) % len(_EDGES)] if place < len(_EDGES) else _CYCLE[place]
    earlier = _CYCLE[: max(place, len(_EDGES))].count(shapes) - (place < len(_EDGES))
    return Plan(shapes, lap * _CYCLE.count(shapes) + earlier + turn)


def draw_choices(count: int, *key: object) -> list[bytes]:
    """The choices for `count` programs, the same for the same key."""
    return [choices for _, _, choices in choices_between(0, count, *key)]


@lru_cache(maxsize=256)
def _draw_lap(*key: object) -> Sequence[bytes]:
    drawn: list[bytes] = []

    @seeded(repr(key))
    @settings(
        max_examples=2,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=[
            HealthCheck.too_slow,
            HealthCheck.large_base_example,
            HealthCheck.nested_given,
        ],
        verbosity=Verbosity.quiet,
    )
    @given(_LAP_OF_CHOICES)
    def collect(lap: tuple[bytes, ...]) -> None:
        drawn.extend(lap)

    collect()
    return drawn[LAP:]  # the first example is all zeros under every seed


@lru_cache(maxsize=8)
def filler_for(*seed: int) -> Filler:
    return Filler(seed)


def rng_for(choices: bytes) -> Generator:
    return Generator(np.random.PCG64(zlib.crc32(choices[:SEED_BYTES])))


def fit(stack: Array, domain: Domain | None, rng: Generator) -> Array:
    """Bring a stack with a row per value class into a domain."""
    if domain is None:
        return stack
    fitted = np.array(domain.fit(stack, rng), stack.dtype)
    if not domain.strict:
        fitted[EXTREMES] = stack[EXTREMES]
    return fitted


def domains_of(op: Op, operands: Sequence[TensorType], attrs: dict[str, object]) -> list[Domain | None]:
    """A domain or None for each operand."""
    stated = list(op.domains(*operands, **attrs)) if op.domains else []
    return (stated + [None] * len(operands))[: len(operands)]


def distinct(batch: Batch) -> Batch:
    """Without repeated input sets, as bool and empty tensors have."""
    first = {case_id: index for index, case_id in reversed(list(enumerate(batch.case_ids)))}
    return batch if len(first) == batch.size else batch.select(sorted(first.values()))


def one_op_batch(op: Op, dtype: str, plan: Plan, choices: bytes, filler: Filler) -> Batch:
    """The one-node program that the choices spell, with an input set of each value class."""
    draw, rng = Draw(choices[SEED_BYTES:], dtype, plan), rng_for(choices)
    operands, attrs = op.draw(draw)
    names = op.operand_names(len(operands))
    domains = domains_of(op, operands, op.defaults | attrs)
    with np.errstate(all="ignore"):
        stacks = {
            name: fit(stack, domain, rng)
            for name, stack, domain in zip(names, filler.fill(rng, operands), domains)
        }
    values: dict[str, TensorType | Buffer] = dict(zip(names, operands))
    if len(names) > 1 and draw.chance(0.2 if all(operand.rank for operand in operands) else 0.5):
        # Weights and scalars are usually baked in, which takes other code paths.
        baked = min(names[::-1], key=lambda name: values[name].shape != ())
        row = CLASSES.index(draw.choice(("ordinary", "whole", "positive", "ties")))
        values[baked] = Buffer.of(stacks.pop(baked)[row, ...].astype(numpy_dtype(values[baked].dtype)))
    program = build(values, [Node(op.name, tuple(names), attrs, ())])
    return distinct(Batch(program, tuple(stacks.values()), len(CLASSES)))


def choices_between(start: int, stop: int, *key: object) -> Iterator[tuple[int, int, bytes]]:
    """The lap, index and choices of programs `start` to `stop` in the endless sequence that a key names."""
    for lap in range(start // LAP, -(-stop // LAP) if start < stop else 0):
        for index, choices in enumerate(_draw_lap(*key, lap), lap * LAP):
            if start <= index < stop:
                yield lap, index, choices


def batches(op: Op, dtype: str, seed: int, start: int = 0, stop: int = LAP) -> Iterator[Batch]:
    """Programs `start` to `stop` of the sequence that the seed gives for an op and dtype."""
    # The edge programs are the same under every seed, which decides only their values. A back end that is too
    # slow for any others then finds the same faults in each run, and a baseline holds.
    # All ops read the same choices, each in its own way, so that Hypothesis is asked once and not per op.
    edges = choices_between(start, min(stop, len(_EDGES)), dtype)
    for lap, index, choices in chain(edges, choices_between(max(start, len(_EDGES)), stop, seed, dtype)):
        yield one_op_batch(op, dtype, plan_for(op, dtype, index), choices, filler_for(seed, lap))
