from ....harness.lowering import Lowerings
from ..builder import dtype_of, fields, scalar
from ..framework import Expr, Ints, R, relax, tirx

table = Lowerings()


@table.lowers("arange", note="TVM calls NumPy for constant bounds while it compiles, so no kernel runs")
def arange(*, start: float, stop: float, step: float, dtype: str) -> Expr:
    """Left to itself, Relax holds Python numbers as int64 or float64, and uint64 needs more."""
    bounds = [tirx.const(n, dtype) if dtype == "uint64" else n for n in (start, stop, step)]
    return R.arange(*bounds, dtype)


@table.lowers("full")
def full(*, shape: Ints, fill_value: float, dtype: str) -> Expr:
    if fill_value in (0, 1):
        return R.ones(shape, dtype) if fill_value else R.zeros(shape, dtype)
    return R.full(shape, relax.const(fill_value, dtype), dtype)


@table.lowers("full_like")
def full_like(x: Expr, *, fill_value: float) -> Expr:
    if fill_value in (0, 1):
        return R.ones_like(x) if fill_value else R.zeros_like(x)
    return R.full_like(x, scalar(fill_value, x))


@table.lowers("logspace", composed=True, note="the exponents are constant, so TVM folds it while it compiles")
def logspace(*, start: float, stop: float, num: int, base: float, dtype: str) -> Expr:
    step = relax.const((stop - start) / max(num - 1, 1), dtype)
    exponents = R.add(R.multiply(R.arange(0, num, 1, dtype), step), relax.const(start, dtype))
    return R.power(relax.const(base, dtype), exponents)


@table.lowers("meshgrid")
def meshgrid(*vectors: Expr, indexing: str) -> list[Expr] | Expr:
    return fields(R.meshgrid(vectors, indexing))


@table.lowers("sequence_mask", composed=True)
def sequence_mask(lengths: Expr, *, maxlen: int) -> Expr:
    return R.less(R.arange(0, maxlen, 1, dtype_of(lengths)), R.expand_dims(lengths, -1))
