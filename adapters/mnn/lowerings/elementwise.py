import math

from ....harness.lowering import Lowerings
from ..framework import expr
from ..tensors import Var, element_type
from .operands import number

table = Lowerings()

_SAME_NAME = (
    "bitwise_and bitwise_or bitwise_xor ceil cos erf exp expm1 floor log log1p reciprocal rsqrt sigmoid "
    "sign sin sqrt squared_difference tanh"
)
table.directly("MNN.expr", where="select", **{op: op for op in _SAME_NAME.split()})
table.directly("MNN.numpy", logaddexp="logaddexp")


@table.lowers("add_n", composed=True)
def add_n(first: Var, *others: Var) -> Var:
    for other in others:
        first = expr.add(first, other)
    return first


@table.lowers("astype")
def astype(x: Var, *, dtype: str) -> Var:
    return expr.not_equal(x, number(0, x.dtype)) if dtype == "bool" else expr.cast(x, element_type(dtype))


@table.lowers("clip")
def clip(x: Var, *, min: float | None, max: float | None) -> Var:
    """`relu6` takes any two limits, but only floats."""
    if x.dtype == expr.float:
        return expr.relu6(x, -math.inf if min is None else min, math.inf if max is None else max)
    if min is not None:
        x = expr.maximum(x, number(min, x.dtype))
    return x if max is None else expr.minimum(x, number(max, x.dtype))


table.lacks(
    "bitwise_left_shift", "bitwise_right_shift", "rs_pclip", "requant", reason="MNN.expr has no shifts"
)
table.lacks("mvlgamma", "mvlgamma_grad", reason="MNN.expr has no gamma functions")
table.lacks("check_numerics", reason="MNN.expr has no op that raises on a value")
table.lacks("map_uniform", reason="MNN.expr has no embedding-cache ops")
table.lacks("real", reason="MNN has no complex numbers")
table.lacks("round", reason="MNN.expr.round takes halves away from zero, as its own example shows")
