from typing import Any

from ....harness.lowering import Lowerings, Site
from ..framework import Ints, Tensor, ms, ops

table = Lowerings()

OUTSIDE = "MindSpore documents that a diagonal lies inside the matrix"

table.directly("mindspore.ops", diag="diag")


def _one_diagonal(site: Site) -> bool:
    return isinstance(site.attrs["offset"], int)


def int32(value: int | Ints) -> Tensor:
    return ms.Tensor(value, ms.int32)


@table.lowers("diag_part")
def diag_part(x: Tensor) -> Tensor:
    return ops.DiagPart()(x)


@table.lowers("diag_embed")
def matrix_diag(
    x: Tensor,
    *,
    offset: int | Ints,
    align: str,
    padding_value: float,
    num_rows: int | None,
    num_cols: int | None,
) -> Tensor:
    if x.shape[-1] == 0:
        raise NotImplementedError(OUTSIDE)
    rows = int32(-1 if num_rows is None else num_rows)
    columns = int32(-1 if num_cols is None else num_cols)
    return ops.MatrixDiagV3(align)(x, int32(offset), rows, columns, ms.Tensor(padding_value, x.dtype))


def require_inside(shape: Ints, offset: int | Ints) -> None:
    band = (offset,) if isinstance(offset, int) else offset
    if band[0] <= -shape[-2] or band[-1] >= shape[-1]:
        raise NotImplementedError(OUTSIDE)


@table.lowers("diagonal", "MatrixDiagPartV3")
def matrix_diag_part(x: Tensor, *, offset: int | Ints, align: str, padding_value: float) -> Tensor:
    require_inside(x.shape, offset)
    return ops.MatrixDiagPartV3(align)(x, int32(offset), ms.Tensor(padding_value, x.dtype))


@table.lowers("diagonal", "Diagonal", when=_one_diagonal)
def diagonal(x: Tensor, *, offset: int, **_: Any) -> Tensor:
    return ops.diagonal(x, offset, -2, -1)


@table.lowers("diagonal_scatter")
def matrix_set_diag(x: Tensor, src: Tensor, *, offset: int | Ints, align: str) -> Tensor:
    require_inside(x.shape, offset)
    return ops.MatrixSetDiagV3(align)(x, src, int32(offset))


@table.lowers("fill_diagonal")
def fill_diagonal(x: Tensor, *, val: float, wrap: bool) -> Tensor:
    if abs(val) > 2**24 and not ops.is_floating_point(x):
        raise NotImplementedError("FillDiagonal takes its value as a float32, which cannot hold this integer")
    return ops.FillDiagonal(float(val), wrap)(x)
