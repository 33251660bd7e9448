"""Comparisons and logic."""

from collections.abc import Callable

import numpy as np

from ..harness.allowed import Allowed, distance
from ..harness.dtypes import BOOL, FLOATS, NUMBERS, REALS
from ..harness.op import Op
from .constructors import elementwise, exactly


def _predicate(
    name: str, summary: str, reference: Callable[..., Allowed], dtypes: tuple[str, ...], operands: str = "x y"
) -> Op:
    return elementwise(
        name,
        summary,
        reference,
        operands=operands,
        dtypes=dtypes,
        family="comparison",
        result="bool",
        role="logic",
    )


def _ordering(function: np.ufunc, sign: str) -> Op:
    summary = f"x {sign} y; false where either is NaN"
    return _predicate(function.__name__, summary, exactly(function, dtype="bool"), NUMBERS)


def _equality(function: np.ufunc, summary: str) -> Op:
    def reference(x: Allowed, y: Allowed) -> Allowed:
        result = Allowed.exact(function(x.value, y.value))
        if x.radius is None and y.radius is None:
            return result
        reach = x.error + y.error
        may_meet = distance(x.value, y.value) <= reach if x.dtype in FLOATS else True
        return result.unchecked((reach > 0) & may_meet)

    return _predicate(function.__name__, summary, reference, REALS)


def _logic(function: np.ufunc, summary: str, operands: str = "x y") -> Op:
    return _predicate(function.__name__, summary, exactly(function), BOOL, operands)


equal = _equality(np.equal, "x == y; false where either is NaN")
not_equal = _equality(np.not_equal, "x != y; true where either is NaN")
less = _ordering(np.less, "<")
less_equal = _ordering(np.less_equal, "<=")
greater = _ordering(np.greater, ">")
greater_equal = _ordering(np.greater_equal, ">=")
logical_and = _logic(np.logical_and, "x and y")
logical_or = _logic(np.logical_or, "x or y")
logical_xor = _logic(np.logical_xor, "x or y, but not both")
logical_not = _logic(np.logical_not, "not x", "x")
