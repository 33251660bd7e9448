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
    remainder="floor_mod",
    pow="pow",
)


@table.lowers("divide")
def divide(x: Tensor, y: Tensor, *, rounding: str) -> Tensor:
    return ops.div(x, y) if rounding == "none" else ops.truncate_div(x, y)


@table.lowers("fmod")
def mod(x: Tensor, y: Tensor) -> Tensor:
    return ops.Mod()(x, y)


def _has_scalar(site: Site) -> bool:
    """Whether `with_number` picks a constant, whose value survives: a Python float counts as float32."""
    x, y = site.operands
    position = 1 if y.rank == 0 else 0
    scalar = site.operands[position]
    return scalar.rank == 0 and site.constant[position] and scalar.dtype not in ("float64", "uint64")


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
