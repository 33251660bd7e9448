"""Activation functions. Bounds count roundoffs u: a step that is right to k ULP costs 2k of them."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Literal

import numpy as np
from scipy import special

from ..harness.allowed import Allowed, finite_abs, through
from ..harness.dtypes import FLOATS, SIGNED, Array, float_format
from ..harness.op import Attr
from .constructors import coefficient, elementwise, exactly, in_double, scipy_ulps, within_roundoffs
from .transcendental import logistic

_activation = partial(elementwise, family="nn", role="activation")

_SOFTPLUS_ROUNDOFFS = 16
"""exp and log1p cost 8 each, and log1p does not magnify a relative error."""


def _rectified(x: Allowed, below_zero: Callable[[Array], Array], factor: float, roundoffs: int) -> Allowed:
    """Exactly x above zero, and factor * below_zero(x) elsewhere. Rounding the factor costs one roundoff."""
    exact = through(lambda a: np.where(a > 0, a, factor * below_zero(a)), x, turns=[0])
    flushed = np.where(np.abs(x.value) < float_format(x.dtype).tiny, finite_abs(exact.value), 0)
    inexact = within_roundoffs(exact, roundoffs + 1, flushed)
    return replace(exact, radius=np.where(x.value >= x.error, exact.error, inexact.error))


def _leaky_relu(x: Allowed, *, negative_slope: float) -> Allowed:
    result = _rectified(x, lambda a: a, negative_slope, 0)
    return result.unchecked(x.value == -np.inf) if negative_slope == 0 else result


def _elu(x: Allowed, *, alpha: float) -> Allowed:
    return _rectified(x, np.expm1, alpha, 8)


relu = _activation(
    "relu",
    "max(x, 0); NaN stays",
    exactly(lambda x: np.maximum(x, 0)),
    dtypes=FLOATS + SIGNED,
    aliases=("nn.relu",),
    role="clamp",
)
leaky_relu = _activation(
    "leaky_relu",
    "x above 0, else negative_slope * x",
    _leaky_relu,
    attrs={"negative_slope": Attr(float, 0.01)},
    draw_attrs=lambda d: {"negative_slope": coefficient(d, (0.01, 0.25, 0.2, 0, 1, 1.5, 3, -0.5, -2))},
    aliases=("nn.leaky_relu",),
    role="clamp",
)
elu = _activation(
    "elu",
    "x above 0, else alpha * expm1(x)",
    _elu,
    attrs={"alpha": Attr(float, 1.0)},
    draw_attrs=lambda d: {"alpha": coefficient(d, (1, 1, 0.5, 2, 1.67, 0.1, 0, -1))},
)


def _soft_ramp(x: Array) -> Array:
    return np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x)))


def _softplus(x: Allowed) -> Allowed:
    return within_roundoffs(through(_soft_ramp, x), _SOFTPLUS_ROUNDOFFS)


softplus = _activation("softplus", "log(1 + exp(x)), without overflow", _softplus)
log_sigmoid = _activation("log_sigmoid", "-softplus(-x)", lambda x: -_softplus(-x))


def _gated(
    x: Allowed,
    gate: Callable[[Array], Array],
    *,
    lowest_at: float,
    relative: float,
    absolute: float = 0,
    shut: float = np.inf,
) -> Allowed:
    """x * gate(x), for a gate that rises from 0 to 1 and errs by `relative` and `absolute` roundoffs.

    A subnormal gate may be flushed. Below -`shut` the gate has long reached 0, so its absolute error is no
    longer multiplied by a growing x. At -infinity the formula gives NaN and the limit is 0: either will do.
    """
    form = float_format(x.dtype)
    exact = through(lambda a: a * gate(a), x, turns=[lowest_at])
    size = np.where(x.value + x.error < -shut, shut, finite_abs(x.value) + x.error)
    result_size = finite_abs(exact.value) + exact.error
    flushed = np.minimum(result_size, 2 * form.tiny * size) * (result_size < 2 * form.tiny * size)
    result = within_roundoffs(exact, relative, absolute * form.roundoff * size + flushed)
    return result.unchecked(x.value == -np.inf)


def _silu(x: Allowed) -> Allowed:
    """The sigmoid costs 8 for exp, 1 for the sum and 5 for the division."""
    return _gated(x, logistic, lowest_at=-1.2784645427610738, relative=14)


def _mish(x: Allowed) -> Allowed:
    """tanh costs 10 more than softplus, and does not magnify a relative error."""
    return _gated(
        x, lambda a: np.tanh(_soft_ramp(a)), lowest_at=-1.1924312145154952, relative=_SOFTPLUS_ROUNDOFFS + 11
    )


def _tanh_gate(x: Array) -> Array:
    """(1 + tanh(t)) / 2 is the sigmoid of 2t, which does not cancel."""
    pi = np.arccos(x.dtype.type(-1))
    return logistic(np.sqrt(8 / pi) * (x + x * x * x * 44715 / 1_000_000))


def _gelu(x: Allowed, *, approximate: str) -> Allowed:
    """The gate (1 + erf(t)) / 2 cancels, so its error is absolute.

    It is half of erf's 16u and of 4u that the rounding of t can cause, and u for the sum. tanh errs less.
    """
    if approximate == "tanh":
        return _gated(x, _tanh_gate, lowest_at=-0.7524614220710163, relative=1, absolute=11, shut=10)
    absolute = 11 + scipy_ulps(x.dtype)
    return _gated(
        x, in_double(special.ndtr), lowest_at=-0.7517915246935645, relative=1, absolute=absolute, shut=10
    )


def _hardswish(x: Allowed) -> Allowed:
    """As x/6 + 1/2 the gate cancels: it errs by half of the division's 5u, and u for the sum.

    Dividing by 6 last costs 6 relative roundoffs instead.
    """
    return _gated(x, lambda a: np.clip(a + 3, 0, 6) / 6, lowest_at=-1.5, relative=3, absolute=3.5, shut=4)


silu = _activation("silu", "x * sigmoid(x)", _silu, aliases=("nn.silu",))
mish = _activation("mish", "x * tanh(softplus(x))", _mish)
hardswish = _activation("hardswish", "x * clip(x + 3, 0, 6) / 6, without overflow", _hardswish)
gelu = _activation(
    "gelu",
    'x times the normal distribution function of x, or with approximate="tanh" its tanh form',
    _gelu,
    attrs={"approximate": Attr(Literal["none", "tanh"], "none")},
    draw_attrs=lambda d: {"approximate": d.choice(("none", "tanh"))},
)
