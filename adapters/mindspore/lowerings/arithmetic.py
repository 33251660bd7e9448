from ....harness.lowering import Lowerings, Site
from ..framework import Tensor, ops

table = Lowerings()

table.directly(
    "mindspore.ops",
    add="add",
    subtract="sub",
    multiply="mul",
    negative="neg",
    abs="abs",
    maximum="maximum",
    minimum="minimum",
    floor_divide="floor_div",
    fmod="fmod",
    remainder="remainder",
    pow="pow",
)


@table.lowers("divide")
def divide(x: Tensor, y: Tensor, *, rounding: str) -> Tensor:
    return ops.div(x, y, rounding_mode=None if rounding == "none" else rounding)


@table.lowers("divide", "TruncateDiv", when=lambda site: site.attrs["rounding"] == "trunc")
def truncate_div(x: Tensor, y: Tensor, **_: object) -> Tensor:
    return ops.TruncateDiv()(x, y)


@table.lowers("remainder", "FloorMod")
def floor_mod(x: Tensor, y: Tensor) -> Tensor:
    return ops.FloorMod()(x, y)


@table.lowers("fmod", "Mod")
def mod(x: Tensor, y: Tensor) -> Tensor:
    return ops.Mod()(x, y)


_SCALAR_DTYPES = ("float32", "float16", "int8", "int16", "int32", "int64", "uint8")
"""A Python number counts as float32 or int64, and mixes with no wider unsigned. `item` reads no bfloat16."""


def _has_scalar(site: Site) -> bool:
    """Whether the operand that `with_number` picks is a constant, and survives as a Python number."""
    position = 1 if site.operands[1].rank == 0 else 0
    scalar = site.operands[position]
    return scalar.rank == 0 and site.constant[position] and scalar.dtype in _SCALAR_DTYPES


def with_number(x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    return (x, y.item()) if y.ndim == 0 else (x.item(), y)


@table.lowers("add", "scalar", when=_has_scalar)
def add_scalar(x: Tensor, y: Tensor) -> Tensor:
    x, y = with_number(x, y)
    return x + y


@table.lowers("subtract", "scalar", when=_has_scalar)
def subtract_scalar(x: Tensor, y: Tensor) -> Tensor:
    x, y = with_number(x, y)
    return x - y


@table.lowers("multiply", "scalar", when=_has_scalar)
def multiply_scalar(x: Tensor, y: Tensor) -> Tensor:
    x, y = with_number(x, y)
    return x * y


@table.lowers("divide", "scalar", when=lambda site: _has_scalar(site) and site.attrs["rounding"] == "none")
def divide_scalar(x: Tensor, y: Tensor, **_: object) -> Tensor:
    x, y = with_number(x, y)
    return x / y
