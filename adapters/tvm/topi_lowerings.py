"""Lowerings to tensor expressions: overloaded operators in each of their forms, and TOPI's plain calls."""

from collections.abc import Callable
from typing import Any

from ...harness.lowering import Lowerings, Site
from .framework import Tensor, te, topi

table = Lowerings(otherwise="this route covers overloads and one-call TOPI ops; `tvm` reaches the others")


def _one_scalar(site: Site) -> int | None:
    """The position of the operand that can be written as a scalar, if there is just one."""
    found = [i for i, operand in enumerate(site.operands) if site.constant[i] and operand.rank == 0]
    return found[0] if len(found) == 1 else None


def _highest_rank(site: Site) -> int:
    return max(operand.rank for operand in site.operands)


SCALAR_FORMS: dict[str, Callable[[Site], bool]] = {
    "tensor-scalar": lambda site: _one_scalar(site) == 1 and _highest_rank(site) > 0,
    "scalar-tensor": lambda site: _one_scalar(site) == 0 and _highest_rank(site) > 0,
    "rank0-scalar": lambda site: _one_scalar(site) is not None and _highest_rank(site) == 0,
}
"""The lowerings that are handed a constant of rank 0 as a scalar, each with the calls that it serves."""


def _overload(op: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    def register(function: Callable[..., Any]) -> Callable[..., Any]:
        table.lowers(op, "tensor-tensor")(function)
        for form, when in SCALAR_FORMS.items():
            table.lowers(op, form, when=when)(function)
        return function

    return register


@_overload("add")
def add(x: Tensor, y: Tensor) -> Tensor:
    return x + y


@_overload("subtract")
def subtract(x: Tensor, y: Tensor) -> Tensor:
    return x - y


@_overload("multiply")
def multiply(x: Tensor, y: Tensor) -> Tensor:
    return x * y


@_overload("divide")
def divide(x: Tensor, y: Tensor, *, rounding: str) -> Tensor:
    """TVM refuses `/` on integers as ambiguous, and asks for the function that says how to round."""
    tensor = x if isinstance(x, te.Tensor) else y
    if "int" in str(tensor.dtype):
        return topi.divide(x, y)
    return topi.trunc(x / y) if rounding == "trunc" else x / y


@table.lowers("negative")
def negative(x: Tensor) -> Tensor:
    return -x


@table.lowers("astype", "tensor")
def astype(x: Tensor, *, dtype: str) -> Tensor:
    return x.astype(dtype)


@table.lowers("astype", "element", when=lambda site: _highest_rank(site) > 0)
def astype_elements(x: Tensor, *, dtype: str) -> Tensor:
    return te.compute(x.shape, lambda *index: x[index].astype(dtype))


@table.lowers("astype", "scalar", when=lambda site: _highest_rank(site) == 0)
def cast_scalar(x: Tensor, *, dtype: str) -> Tensor:
    return te.compute((), lambda: topi.cast(x(), dtype))


table.directly(
    "tvm.topi",
    fmod="mod",
    remainder="floor_mod",
    pow="power",
    bitwise_left_shift="left_shift",
    bitwise_right_shift="right_shift",
    logaddexp="log_add_exp",
    relu="nn.relu",
    softmax="nn.softmax",
    log_softmax="nn.log_softmax",
)

_SAME_NAME = """
    abs ceil cos erf exp floor log round rsqrt sigmoid sign sin sqrt tanh
    floor_divide maximum minimum bitwise_and bitwise_or bitwise_xor where
    equal not_equal less less_equal greater greater_equal logical_and logical_or logical_xor logical_not
    sum prod max min all any
"""
table.directly("tvm.topi", **{op: op for op in _SAME_NAME.split()})
