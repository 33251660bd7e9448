"""Constructors that the elementwise families share."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..harness.allowed import Allowed, finite_abs, rounded, through
from ..harness.draw import Draw
from ..harness.dtypes import FLOATS, Array, float_format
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


def within_roundoffs(exact: Allowed, roundoffs: Any, absolute: Any = 0) -> Allowed:
    """Round an unrounded result, after steps whose relative errors add up to `roundoffs` times u.

    A step that is right to k ULP has a relative error of at most 2k u, or k ULP if its result is subnormal.
    """
    form = float_format(exact.dtype)
    reach = np.maximum(finite_abs(exact.value) + exact.error, form.tiny)
    own = np.expm1(roundoffs * form.roundoff) * reach + absolute
    return rounded(exact.value, exact.dtype, carried=exact.error + own)


def in_double(function: Callable[[Array], Any]) -> Callable[[Array], Array]:
    """One of SciPy's special functions, which stop at double precision, for values held in a wider type."""
    return lambda x: np.asarray(function(np.asarray(x, np.float64)), x.dtype)


def scipy_ulps(dtype: str) -> float:
    """What a reference that uses `in_double` may itself be off by: it is no better than a float64 kernel."""
    return 5 if dtype == "float64" else 0


def coefficient(d: Draw, options: Sequence[float]) -> float:
    """A float attribute. Graph formats hold it as float32, so float64 programs get one that loses nothing."""
    chosen = d.choice(options)
    return float(np.float32(chosen) if d.dtype == "float64" else chosen)
