"""Elementwise ops that are a few steps of arithmetic."""

from functools import reduce

import numpy as np

from ..harness.allowed import Allowed, add, summed, through, where_exact
from ..harness.domains import Domain, headroom
from ..harness.draw import Draw
from ..harness.dtypes import FLOATS, NUMBERS, SIGNED, integer_range
from ..harness.errors import require
from ..harness.op import Attr, Call, call
from ..harness.program import TensorType
from .arithmetic import wrapping
from .constructors import elementwise


def _squared_difference(x: Allowed, y: Allowed) -> Allowed:
    if x.dtype in FLOATS:
        return through(np.square, add(x, -y), ulps=0.5, turns=[0])
    return wrapping(lambda a, b: np.square(np.subtract(a, b)), x, y)


squared_difference = elementwise(
    "squared_difference",
    "(x - y)^2",
    _squared_difference,
    operands="x y",
    dtypes=NUMBERS,
    domains=lambda x, y: [headroom(x, 4, factors=2)] * 2 if x.dtype in SIGNED else [],
    aliases=("SquaredDifference",),
)


def _add_n(*xs: Allowed) -> Allowed:
    """A chain of additions rounds each partial sum to the dtype."""
    return summed(lambda *parts: reduce(np.add, parts), *xs, terms=len(xs), roundings=max(len(xs) - 2, 0))


def _draw_add_n(d: Draw) -> Call:
    return call(*[d.first()] * d.choice((2, 3, 1, 4, 5, 9)))


def _infer_add_n(*xs: TensorType) -> TensorType:
    require(len(set(xs)) == 1, "needs operands of one shape")
    return xs[0]


add_n = elementwise(
    "add_n",
    "the sum of tensors of one shape",
    _add_n,
    operands="x*",
    dtypes=NUMBERS,
    draw=_draw_add_n,
    infer=_infer_add_n,
    domains=lambda *xs: [headroom(xs[0], len(xs))] * len(xs),
    aliases=("AccumulateNV2",),
)


def _map_uniform(x: Allowed, *, groups: int, group_size: int) -> Allowed:
    result = wrapping(lambda a: a % groups * group_size + a // groups, x)
    return where_exact(result.unchecked(x.value < 0), x)


def _infer_map_uniform(x: TensorType, *, groups: int, group_size: int) -> TensorType:
    require(groups > 0 and group_size > 0, "groups and group_size must be positive")
    require(groups * group_size <= integer_range(x.dtype)[1], f"groups * group_size must fit in {x.dtype}")
    return x


map_uniform = elementwise(
    "map_uniform",
    "(x mod groups) * group_size + x // groups, for x from 0 to below groups * group_size",
    _map_uniform,
    dtypes=("int32", "int64"),
    attrs={"groups": Attr(int), "group_size": Attr(int)},
    draw_attrs=lambda d: {
        "groups": d.choice((2, 3, 1, 4, 7, 8, 100)),
        "group_size": d.choice((4, 1, 3, 10, 64, 1000, 65537)),
    },
    infer=_infer_map_uniform,
    domains=lambda x, *, groups, group_size: [Domain(lambda stack, rng: stack % (groups * group_size))],
    aliases=("MapUniform",),
)
