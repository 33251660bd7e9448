"""The logarithm of the multivariate gamma function, and its gradient. Both need x > (p - 1) / 2."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy import special

from ..harness.allowed import Allowed, finite_abs, multiply, rounded, through
from ..harness.domains import Domain, magnitude_up_to
from ..harness.draw import Draw
from ..harness.dtypes import Array, float_format, ulp
from ..harness.errors import require
from ..harness.op import Attr, Call, call
from ..harness.program import TensorType
from .constructors import elementwise, in_double, scipy_ulps

GAMMA_ULPS = 16
"""OpenCL's for tgamma; it has none for lgamma or digamma. They have zeros, so it is of max(1, |term|)."""

_LGAMMA_MINIMUM = 1.4616321449683623
_MAX_ORDER = 64


def _series(
    function: Callable[[Array], Any], x: Allowed, p: int, constant: float = 0, turns: Sequence[float] = ()
) -> Allowed:
    """constant + the sum of function(x - j/2) over j < p, added up in the dtype in any order."""
    form = float_format(x.dtype)
    value, scale = constant, constant
    error = 4 * form.roundoff * constant
    for j in range(p):
        term = through(in_double(function), x - j / 2 if j else x, turns=turns)
        size = finite_abs(term.value) + term.error
        error = error + term.error + (GAMMA_ULPS + scipy_ulps(x.dtype)) * ulp(np.maximum(size, 1), x.dtype)
        value, scale = value + term.value, scale + size
    result = rounded(np.asarray(value), x.dtype, carried=np.asarray(error + p * form.roundoff * scale))
    return result.unchecked(x.value - x.error <= (p - 1) / 2)


def _mvlgamma(x: Allowed, *, p: int) -> Allowed:
    return _series(special.gammaln, x, p, p * (p - 1) / 4 * math.log(math.pi), [_LGAMMA_MINIMUM])


def _mvlgamma_grad(dy: Allowed, x: Allowed, *, p: int) -> Allowed:
    return multiply(dy, _series(special.digamma, x, p).settled())


def _past_the_poles(x: TensorType, p: int) -> Domain:
    """Above (p - 1) / 2, and small enough that p terms of about x log x do not overflow."""
    form, pole = float_format(x.dtype), (p - 1) / 2
    least = float(max(pole * (1 + 8 * form.roundoff), 2 * form.tiny))
    bounded = magnitude_up_to(float(form.max / np.log(form.max)) / (2 * p))

    def fit(stack: Array, rng: Generator) -> Array:
        size = np.abs(bounded.fit(stack, rng))
        return np.fmax(np.where(size > pole, size, size + pole), least)

    return Domain(fit)


def _draw_order(d: Draw) -> dict[str, Any]:
    return {"p": d.choice((2, 1, 3, 4, 5, 8))}


def _draw_grad(d: Draw) -> Call:
    x = d.first()
    return call(x, x, **_draw_order(d))


def _infer(*operands: TensorType, p: int) -> TensorType:
    require(1 <= p <= _MAX_ORDER, f"p must be from 1 to {_MAX_ORDER}")
    require(len(set(operands)) == 1, "dy must have the shape of x")
    return operands[0]


mvlgamma = elementwise(
    "mvlgamma",
    "p(p - 1)/4 log(pi) + the sum of lgamma(x - j/2) over j < p",
    _mvlgamma,
    attrs={"p": Attr(int)},
    draw_attrs=_draw_order,
    infer=_infer,
    domains=lambda x, *, p: [_past_the_poles(x, p)],
    aliases=("Mvlgamma",),
)
mvlgamma_grad = elementwise(
    "mvlgamma_grad",
    "dy times the sum of digamma(x - j/2) over j < p",
    _mvlgamma_grad,
    operands="dy x",
    attrs={"p": Attr(int)},
    draw=_draw_grad,
    infer=_infer,
    domains=lambda dy, x, *, p: [None, _past_the_poles(x, p)],
    aliases=("MvlgammaGrad",),
)
