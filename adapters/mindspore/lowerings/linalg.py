from ....harness.lowering import Lowerings
from ..framework import Tensor, ops

table = Lowerings()

table.directly("mindspore.ops", matmul="matmul", linear="dense")


@table.lowers("lstsq")
def lstsq(a: Tensor, b: Tensor) -> Tensor:
    return ops.Lstsq()(a, b)


@table.lowers("tril")
def tril(x: Tensor, *, k: int) -> Tensor:
    return ops.Tril(k)(x)


@table.lowers("band_part")
def band_part(x: Tensor, *, lower: int, upper: int) -> Tensor:
    return ops.MatrixBandPart()(x, lower, upper)
