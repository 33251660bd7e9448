"""Constructors that the elementwise families share."""

from collections.abc import Callable, Sequence
from typing import Any

from ..harness.allowed import Allowed, through
from ..harness.draw import Draw
from ..harness.dtypes import FLOATS
from ..harness.op import Call, Op
from ..harness.program import TensorType
from .signatures import broadcast_shape

TRANSCENDENTAL_ULPS = 4
"""The least that any transcendental is allowed, even where OpenCL's full profile asks for 2 or 3."""


def elementwise(
    name: str,
    summary: str,
    reference: Callable[..., Allowed],
    *,
    operands: str = "x",
    dtypes: tuple[str, ...] = FLOATS,
    family: str = "elementwise",
    result: str | None = None,
    draw_attrs: Callable[[Draw], dict[str, Any]] = lambda d: {},
    **fields: Any,
) -> Op:
    """An op whose operands broadcast. Its result has their dtype, or the dtype `result`."""
    count = len(operands.split())

    def draw(d: Draw) -> Call:
        return Call(tuple(d.broadcasting(count)), draw_attrs(d))

    def infer(*types: TensorType, **_: object) -> TensorType:
        return TensorType(result or types[-1].dtype, broadcast_shape(*(tensor.shape for tensor in types)))

    fields = {"draw": draw, "infer": infer} | fields
    return Op(
        name=name,
        family=family,
        summary=summary,
        dtypes=dtypes,
        operands=operands,
        reference=reference,
        elementwise=True,
        **fields,
    )


def within_ulps(
    function: Callable[..., Any], ulps: float = TRANSCENDENTAL_ULPS, *, turns: Sequence[float] = ()
) -> Callable[..., Allowed]:
    """The reference for a rounded function that is monotone between the points `turns`."""
    return lambda *operands: through(function, *operands, ulps=ulps, turns=turns)


def exactly(
    function: Callable[..., Any], *, turns: Sequence[float] = (), dtype: str | None = None
) -> Callable[..., Allowed]:
    """The reference for a function that rounds nothing, and is monotone between the points `turns`."""
    return lambda *operands: through(function, *operands, turns=turns, dtype=dtype)
