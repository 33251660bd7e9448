"""Elementwise ops that round to whole numbers or choose among values. All are exact."""

from typing import Any

import numpy as np

from ..harness.allowed import Allowed, scalar, through, where_exact
from ..harness.draw import Draw
from ..harness.dtypes import FLOATS, NUMBERS, REALS, integer_range
from ..harness.errors import require
from ..harness.op import Attr, Call, call
from ..harness.program import TensorType
from .constructors import elementwise, exactly
from .signatures import Number, broadcast_shape

ceil = elementwise("ceil", "the least whole number not below x", exactly(np.ceil))
floor = elementwise("floor", "the greatest whole number not above x", exactly(np.floor))
round_ = elementwise("round", "the nearest whole number; halves go to the even one", exactly(np.rint))
sign = elementwise("sign", "-1, 0 or 1; NaN stays", exactly(np.sign), dtypes=NUMBERS)


def clipped(x: Allowed, *, min: Number | None, max: Number | None) -> Allowed:
    for limit, choose in ((min, np.maximum), (max, np.minimum)):
        if limit is not None:
            x = through(choose, x, scalar(limit, x.dtype))
    return x


def _draw_limits(d: Draw) -> dict[str, Any]:
    if d.dtype in FLOATS:
        options: list[Number] = [0.0, 1.0, -1.0, 6.0, -2.5, 0.5, 0.1, -0.3, 3.0, 100.0, -1000.0]
    else:
        low, high = integer_range(d.dtype)
        wanted = (0, 1, -1, 6, -3, 2, 10, 100, -100, 2**24 + 1, -(2**24) - 1, 2**53 + 1, low, high)
        options = [limit for limit in wanted if low <= limit <= high]
    limits = sorted((d.choice(options), d.choice(options)), reverse=d.chance(0.1))
    return {name: None if d.chance(0.18) else limit for name, limit in zip(("min", "max"), limits)}


def _infer_clip(x: TensorType, **limits: Number | None) -> TensorType:
    if x.dtype not in FLOATS:
        low, high = integer_range(x.dtype)
        for name, limit in limits.items():
            fits = limit is None or (low <= limit <= high and limit == int(limit))
            require(fits, f"{name} must be a whole number that {x.dtype} can hold")
    return x


clip = elementwise(
    "clip",
    "minimum(maximum(x, min), max), without a limit that is None; NaN stays",
    clipped,
    dtypes=NUMBERS,
    attrs={"min": Attr(Number | None, None), "max": Attr(Number | None, None)},
    draw_attrs=_draw_limits,
    infer=_infer_clip,
    aliases=("nn.hardtanh",),
    role="clamp",
)


def _where(condition: Allowed, x: Allowed, y: Allowed) -> Allowed:
    exact = x.radius is None and y.radius is None
    radius = None if exact else np.where(condition.value, x.error, y.error)
    return where_exact(Allowed(x.dtype, np.where(condition.value, x.value, y.value), radius), condition)


def _draw_where(d: Draw) -> Call:
    if d.chance(0.25):
        # One condition for two whole branches, as in an `if`.
        x = d.first()
        return call(d.tensor(dtype="bool"), x, x)
    x, y, condition = d.broadcasting(3)
    return call(d.tensor(*condition.shape, dtype="bool"), x, y)


def _infer_where(condition: TensorType, x: TensorType, y: TensorType) -> TensorType:
    require(condition.dtype == "bool", "the condition must be bool")
    return x.shaped(broadcast_shape(condition.shape, x.shape, y.shape))


where = elementwise(
    "where",
    "x where the condition holds, else y",
    _where,
    operands="condition x y",
    auxiliary=("condition",),
    dtypes=REALS,
    draw=_draw_where,
    infer=_infer_where,
    aliases=("if", "array_to_scalar"),
    role="logic",
)

check_numerics = elementwise(
    "check_numerics",
    "x itself; it must raise if x holds NaN or infinity",
    lambda x: x,
    rejects=lambda x: not np.isfinite(x).all(),
    aliases=("CheckNumerics",),
)
