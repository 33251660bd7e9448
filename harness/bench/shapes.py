"""Large programs from an op's own draw, so that every op can be timed."""

import contextlib
import itertools
import math

from ..draw import Draw, Plan, ShapeClass, Unfit
from ..errors import InvalidProgram
from ..op import Call, Op
from ..program import Node, Program, Shape, TensorType
from ..registry import flop_counter
from ..typecheck import build

_MOST_ELEMENTS = 2**20 + 2**17
_MOST_FLOPS = 2 * 10**8
"""What a reference and an untuned compiler get through in a fraction of a second."""


def _grown(most: int) -> int:
    """An op whose reference is costly asks for few elements, and the fewer they are the less they grow."""
    return most * min(max(most // 4, 1), 256)


class LargeDraw(Draw):
    """Extents are powers of two. With `odd`, the same choices give a neighbour with rows one longer."""

    def __init__(self, choices: bytes, dtype: str, bits: int, *, stretch: bool, odd: bool, rank: int) -> None:
        """With a `rank`, the main operand exists already, for an op that would state a small one itself."""
        super().__init__(choices, dtype, Plan(ShapeClass.TILE))
        self._bits = bits
        self._stretch = stretch
        self._odd = odd
        if rank:
            self.existing = self.tensor(*self.shape(rank, rank, most=2**bits))

    def first(
        self, min_rank: int = 0, max_rank: int = 5, *, empty: bool = True, most: int = 8200
    ) -> TensorType:
        return super().first(min_rank, max_rank, empty=empty, most=_grown(most) if self.existing else most)

    def shape(self, min_rank: int = 0, max_rank: int = 5, *, empty: bool = True, most: int = 8200) -> Shape:
        rank = min(max(self.integer(2, 3), min_rank), max_rank)
        if rank == 0:
            return ()
        bits = min(self._bits, _grown(most).bit_length() - 1)
        powers = [0] * (rank - 1) + [min(bits, 3)]
        first = int(rank > 3)  # a batch of one
        for _ in range(bits - powers[-1]):
            powers[self.integer(first, rank - 1)] += 1
        *others, last = (2**power for power in powers)
        return (*others, last + self._odd)

    def extent(self, most: int = 65, *, empty: bool = False) -> int:
        wanted = 2 ** (self._bits // 2 - self.integer(1, 3))
        return wanted if self._stretch else min(wanted, most)


def flops_of(program: Program) -> float:
    """NaN unless some node is bound by arithmetic."""
    counts = [
        counter(*(program.types[name] for name in (node.out[0], *node.args)))
        for node in program.nodes
        if (counter := flop_counter(node.op))
    ]
    return sum(counts) if counts else math.nan


def _fits(op: Op, call: Call, least: int) -> bool:
    names = op.operand_names(len(call.operands))
    program = build(dict(zip(names, call.operands)), [Node(op.name, tuple(names), call.attrs, ())])
    largest = max(abs(tensor.size) for tensor in program.types.values())
    return least <= largest <= _MOST_ELEMENTS and not flops_of(program) > _MOST_FLOPS


def large_calls(op: Op, dtype: str, choices: bytes) -> list[Call]:
    """The largest affordable call that the choices spell, and its neighbour; or else a small one."""
    small = op.draw(Draw(choices, dtype, Plan(ShapeClass.TILE)))
    ranks = (0, *(operand.rank for operand in small.operands[:1]))
    for bits, rank, stretch in itertools.product(range(18, 7, -2), ranks, (True, False)):
        draws = (
            LargeDraw(choices, dtype, bits, stretch=stretch, odd=odd, rank=rank) for odd in (False, True)
        )
        with contextlib.suppress(Unfit, InvalidProgram):
            calls = [op.draw(draw) for draw in draws]
            if all(_fits(op, call, 2 ** (bits - 2)) for call in calls):
                return calls
    return [small]
