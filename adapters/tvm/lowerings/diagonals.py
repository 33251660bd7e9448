import math

from ....harness.lowering import Lowerings, Site
from ..builder import dtype_of, emit, emit_te, reshaped, scalar, shape_of
from ..framework import Expr, R, topi

Offset = int | tuple[int, int]

table = Lowerings()


@table.lowers("diagonal_scatter")
def set_diagonal(x: Expr, diagonals: Expr, *, offset: Offset, align: str) -> Expr:
    return emit_te(topi.matrix_set_diag, x, diagonals, offset, align)


@table.lowers("diag_embed", composed=True)
def diag_embed(
    x: Expr, *, offset: Offset, align: str, padding_value: float, num_rows: int | None, num_cols: int | None
) -> Expr:
    shape = shape_of(x)
    low, high = (offset, offset) if isinstance(offset, int) else offset
    side = shape[-1] + max(low, -high, 0)
    size = (side, side) if num_rows is None else (num_rows, num_cols)
    padding = R.full((*shape[: -1 if low == high else -2], *size), scalar(padding_value, x), dtype_of(x))
    return set_diagonal(emit(padding), x, offset=offset, align=align)


@table.lowers("diag", composed=True)
def diag(x: Expr) -> Expr:
    size = math.prod(shape_of(x))
    matrix = emit_te(topi.matrix_set_diag, emit(R.zeros((size, size), dtype_of(x))), emit(R.flatten(x)))
    return reshaped(matrix, shape_of(x) * 2)


@table.lowers("diag_part", composed=True)
def diag_part(x: Expr) -> Expr:
    half = shape_of(x)[: x.ty.ndim // 2]
    size = math.prod(half)
    return reshaped(R.strided_slice(R.flatten(x), [0], [0], [size * size], [size + 1]), half)


@table.lowers("diagonal", composed=True, when=lambda site: isinstance(site.attrs["offset"], int))
def diagonal(x: Expr, *, offset: int, align: str, padding_value: float) -> Expr:
    *batch, rows, columns = shape_of(x)
    row, column = max(-offset, 0), max(offset, 0)
    length = max(min(rows - row, columns - column), 0)
    start, step = row * columns + column, columns + 1
    return R.strided_slice(
        reshaped(x, [*batch, rows * columns]), [len(batch)], [start], [start + length * step], [step]
    )


table.lacks("diagonal", reason="TVM has no op that reads a band of diagonals")


@table.lowers("tril")
def tril(x: Expr, *, k: int) -> Expr:
    return R.tril(x, k)


@table.lowers("band_part", composed=True)
def band_part(x: Expr, *, lower: int, upper: int) -> Expr:
    rows, columns = shape_of(x)[-2:]
    return R.triu(R.tril(x, columns if upper < 0 else upper), -rows if lower < 0 else -lower)


def _is_one_matrix_diagonal(site: Site) -> bool:
    shape = site.operands[0].shape
    return len(shape) == 2 and not (site.attrs["wrap"] and shape[0] > shape[1] + 1)


@table.lowers("fill_diagonal", composed=True, when=_is_one_matrix_diagonal)
def fill_diagonal(x: Expr, *, val: float, wrap: bool) -> Expr:
    return R.where(R.astype(R.eye(*shape_of(x), dtype="int32"), "bool"), scalar(val, x), x)


table.lacks("fill_diagonal", reason="Relax's eye marks the one diagonal of a matrix: it has no cube or wrap")
