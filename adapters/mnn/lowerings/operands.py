"""Operands and conventions that the lowerings of several families need."""

from collections.abc import Sequence

from ..framework import expr
from ..tensors import Var

NO_SUCH_OP = "MNN.expr has no such op, and it would take more than three others"

Ints = tuple[int, ...]
Axes = Ints | None
Widths = tuple[tuple[int, int], ...]


def ints(values: Sequence[int]) -> Var:
    """MNN would take an empty list for floats."""
    return expr.const(list(values), [len(values)], expr.NCHW, expr.int)


def pairs(widths: Widths) -> Var:
    return expr.const([list(pair) for pair in widths], [len(widths), 2], expr.NCHW, expr.int)


def number(value: float, dtype: object) -> Var:
    if dtype == expr.float:
        return expr.scalar(float(value))
    return expr.const([int(value)], [], expr.NCHW, dtype)


def reshaped(x: Var, shape: Sequence[int]) -> Var:
    """MNN reads 0 as "the operand's extent here", so an empty axis has to be spelt as the inferred one."""
    unlike = [i for i, extent in enumerate(shape) if extent == 0 and x.shape[i : i + 1] != [0]]
    if len(unlike) + list(shape).count(-1) > 1 or (unlike and list(shape).count(0) > 1):
        raise NotImplementedError("MNN's reshape cannot spell several empty axes")
    return expr.reshape(x, [-1 if i in unlike else extent for i, extent in enumerate(shape)])


def from_front(indices: Var, extents: Var | int) -> Var:
    """MNN promises nothing for a negative index."""
    return expr.add(indices, expr.multiply(expr.less(indices, 0), extents))


def packed(x: Var) -> Var:
    """In the layout that MNN's image ops require."""
    return expr.convert(x, expr.NC4HW4)


def unpacked(x: Var) -> Var:
    return expr.convert(x, expr.NCHW)


def require_float(x: Var, function: str) -> None:
    if x.dtype != expr.float:
        raise NotImplementedError(f"MNN's {function} takes float32 only")
