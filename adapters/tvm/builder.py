"""What lowerings ask of the Relax function that is being built."""

from collections.abc import Callable, Sequence
from typing import Any

from .framework import Expr, R, relax, tirx, topi


def emit(expr: Expr) -> Expr:
    """Bind the expression, which gives it a type."""
    return relax.BlockBuilder.current().emit(expr)


def emit_te(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Expr:
    return relax.BlockBuilder.current().emit_te(function, *args, **kwargs)


def fields(expr: Expr) -> list[Expr] | Expr:
    """The members of a tuple. Relax gives a single result bare, and so does this."""
    result = emit(expr)
    if not isinstance(result.ty, relax.TupleType):
        return result
    members = [relax.TupleGetItem(result, index) for index in range(len(result.ty.fields))]
    return members if len(members) > 1 else members[0]


def sized(expr: Expr, *extents: int | None) -> Expr:
    """Name the extents that depend on the data (None), without which no op can take the result."""
    result = emit(expr)
    shape = [tirx.Var("n", "int64") if extent is None else extent for extent in extents]
    return relax.BlockBuilder.current().match_cast(result, relax.TensorType(shape, result.ty.dtype))


def shape_of(x: Expr) -> list[Any]:
    """Extents as Python integers, but for those that depend on the data."""
    return [extent.value if isinstance(extent, tirx.IntImm) else extent for extent in x.ty.shape]


def dtype_of(x: Expr) -> str:
    return str(x.ty.dtype.dtype)


def scalar(value: float, like: Expr) -> Expr:
    """Relax does not promote, so a number needs the dtype of the operand that it meets."""
    return relax.const(value, like.ty.dtype)


def reshaped(x: Expr, shape: Sequence[Any]) -> Expr:
    """Relax reads 0 as "keep this extent", and TOPI as an extent."""
    if any(isinstance(extent, int) and extent == 0 for extent in shape):
        return emit_te(topi.reshape, emit(x), shape)
    return R.reshape(x, shape)


def from_the_front(indices: Expr, extent: int | Sequence[int]) -> Expr:
    """For the kernels that promise nothing of negative indices. TVM's ONNX importer does the same."""
    negative = R.less(indices, scalar(0, indices))
    return R.where(negative, R.add(indices, relax.const(extent, indices.ty.dtype)), indices)
