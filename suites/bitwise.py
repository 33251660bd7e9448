"""Ops on the bits of integers. A shift by a negative count, or by the width or more, is undefined."""

from typing import Any

import numpy as np

from ..harness.allowed import Allowed, where_exact
from ..harness.domains import Domain
from ..harness.dtypes import BOOL, INTEGERS, bits
from ..harness.op import Op
from ..harness.program import TensorType
from .constructors import elementwise


def _bitwise(function: np.ufunc, summary: str) -> Op:
    def reference(x: Allowed, y: Allowed) -> Allowed:
        return where_exact(Allowed.exact(function(x.value, y.value)), x, y)

    return elementwise(function.__name__, summary, reference, operands="x y", dtypes=INTEGERS + BOOL)


def _counts(x: TensorType, y: TensorType) -> list[Domain | None]:
    return [None, Domain(lambda stack, rng: stack % bits(x.dtype))]


def _shift(name: str, function: np.ufunc, summary: str, **fields: Any) -> Op:
    def reference(x: Allowed, y: Allowed) -> Allowed:
        result = Allowed.exact(function(x.value, y.value))
        return where_exact(result.unchecked((y.value < 0) | (y.value >= bits(x.dtype))), x, y)

    return elementwise(name, summary, reference, operands="x y", dtypes=INTEGERS, domains=_counts, **fields)


bitwise_and = _bitwise(np.bitwise_and, "x & y")
bitwise_or = _bitwise(np.bitwise_or, "x | y")
bitwise_xor = _bitwise(np.bitwise_xor, "x ^ y")
bitwise_left_shift = _shift(
    "bitwise_left_shift", np.left_shift, "x << y; high bits are dropped", aliases=("left_shift", "LeftShift")
)
bitwise_right_shift = _shift(
    "bitwise_right_shift", np.right_shift, "x >> y, which is floor(x / 2^y)", aliases=("right_shift",)
)
