from ....harness.lowering import Lowerings
from ..framework import expr, mnp
from ..tensors import Var, element_type
from .operands import Ints, ints, number

table = Lowerings()


@table.lowers("full")
def full(*, shape: Ints, fill_value: float, dtype: str) -> Var:
    return expr.fill(ints(shape), number(fill_value, element_type(dtype)))


@table.lowers("full_like")
def full_like(x: Var, *, fill_value: float) -> Var:
    return expr.fill(expr.shape(x), number(fill_value, x.dtype))


@table.lowers("arange")
def arange(*, start: float, stop: float, step: float, dtype: str) -> Var:
    if dtype not in ("float32", "int32"):
        raise NotImplementedError("MNN.expr.range takes float32 or int32 only")
    return expr.range(*[number(bound, element_type(dtype)) for bound in (start, stop, step)])


@table.lowers("meshgrid")
def meshgrid(*vectors: Var, indexing: str) -> Var:
    return mnp.meshgrid(*vectors, indexing=indexing)


@table.lowers("sequence_mask", composed=True)
def sequence_mask(lengths: Var, *, maxlen: int) -> Var:
    return expr.less(expr.range(0, maxlen, 1), expr.expand_dims(lengths, -1))


table.lacks("logspace", reason="MNN.numpy.logspace refuses to include its end point")
