"""Large programs from an op's own draw, so that every op can be timed."""

import math
from collections.abc import Iterator

from ..draw import Draw, Plan, ShapeClass, Unfit
from ..errors import InvalidProgram
from ..op import Call, Op
from ..program import Node, Program, Shape
from ..registry import flop_counter
from ..typecheck import build

_MOST_ELEMENTS = 2**20 + 2**17
_MOST_FLOPS = 2 * 10**8
"""What a reference and an untuned compiler get through in a fraction of a second."""


class LargeDraw(Draw):
    """Extents are powers of two. With `odd`, the same choices give a neighbour with rows one longer."""

    def __init__(self, choices: bytes, dtype: str, bits: int, *, stretch: bool, odd: bool) -> None:
        super().__init__(choices, dtype, Plan(ShapeClass.TILE))
        self._bits = bits
        self._stretch = stretch
        self._odd = odd

    def shape(self, min_rank: int = 0, max_rank: int = 5, *, empty: bool = True, most: int = 8200) -> Shape:
        rank = min(max(self.integer(2, 3), min_rank), max_rank)
        if rank == 0:
            return ()
        # An op whose reference is costly asks for a small operand, and gets one in proportion.
        bits = min(self._bits, most.bit_length() + 7)
        powers = [0] * (rank - 1) + [min(bits, 5)]
        for _ in range(bits - powers[-1]):
            powers[max(self.integer(0, rank - 1), self.integer(0, rank - 1) if rank > 3 else 0)] += 1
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


def _affordable(op: Op, call: Call) -> bool:
    names = op.operand_names(len(call.operands))
    program = build(dict(zip(names, call.operands)), [Node(op.name, tuple(names), call.attrs, ())])
    largest = max(abs(tensor.size) for tensor in program.types.values())
    return largest <= _MOST_ELEMENTS and not flops_of(program) > _MOST_FLOPS


def _draws(op: Op, dtype: str, choices: bytes) -> Iterator[list[Call]]:
    for bits in range(18, 5, -2):
        for stretch in (True, False):
            try:
                calls = [
                    op.draw(LargeDraw(choices, dtype, bits, stretch=stretch, odd=odd))
                    for odd in (False, True)
                ]
                if all(_affordable(op, call) for call in calls):
                    yield calls
            except (Unfit, InvalidProgram):
                continue


def large_calls(op: Op, dtype: str, choices: bytes) -> list[Call]:
    """The largest affordable call that the choices spell, and its neighbour; or else a small one."""
    return next(_draws(op, dtype, choices), None) or [op.draw(Draw(choices, dtype, Plan(ShapeClass.TILE)))]
