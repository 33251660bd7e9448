"""Reductions that measure size and spread: norms, the variance and logsumexp."""

import math
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.random import Generator

from ..harness.allowed import Allowed, finite_abs, rounded, through
from ..harness.domains import Domain, headroom, magnitude_up_to
from ..harness.draw import Draw
from ..harness.dtypes import FLOATS, Array, float_format
from ..harness.op import Attr, Call, Op
from ..harness.program import TensorType
from .arithmetic import POW_ULPS
from .constructors import within_roundoffs
from .conversion import is_nonzero
from .reduction import accumulator_roundoff, reduced_count, reduction, total
from .signatures import Axes, Number
from .transcendental import SQRT_ULPS

_ORDERS = (2, 1, math.inf, 2, -math.inf, 0, 3, 0.5, -1, 1.5, -2, 4)


def _vector_norm(x: Allowed, *, axis: Axes, keepdims: bool, ord: Number) -> Allowed:
    if math.isinf(ord):
        choose, initial = (np.maximum, 0) if ord > 0 else (np.minimum, np.inf)
        return through(lambda a: choose.reduce(a, axis, keepdims=keepdims, initial=initial), abs(x))
    if ord == 0:
        nonzero = is_nonzero(x)
        doubt = None if nonzero.radius is None else np.minimum(nonzero.radius, 1)
        return total(
            replace(Allowed.exact(nonzero.value, x.dtype), radius=doubt), axis=axis, keepdims=keepdims
        )
    return _power_norm(x, axis, keepdims, ord)


def _power_norm(x: Allowed, axis: Axes, keepdims: bool, order: Number) -> Allowed:
    """Powers, their sum and its root, each with its own error. The sum has no cancellation.

    A kernel that first scales by the greatest element spends 5u on that division, which a power multiplies by
    its order. Powers that underflow may be lost, and a sum that overflows is undefined.
    """
    form, count = float_format(x.dtype), reduced_count(x.shape, axis)
    add_up = partial(np.sum, axis=axis, keepdims=keepdims)
    if order in (1, 2):
        powers = through(np.abs if order == 1 else np.square, x, turns=[0])
    else:
        powers = through(lambda a, p: np.abs(a) ** p, x, x.like(order), turns=[0])
    sizes = finite_abs(powers.value) + powers.error
    reach = add_up(sizes)
    roundoffs = 2 + 5 * abs(order) + (0 if order in (1, 2) else 2 * POW_ULPS)
    growth = np.expm1(roundoffs * form.roundoff + count * accumulator_roundoff(x.dtype))
    error = (
        add_up(powers.error + np.where(powers.value < form.tiny + powers.error, sizes, 0)) + growth * reach
    )
    sums = Allowed(x.dtype, np.asarray(add_up(powers.value)), np.asarray(error))
    exponent = x.like(1 / order) if order in (1, 2) else rounded(np.asarray(1 / form.wide(order)), x.dtype, 1)
    root_ulps = 0.5 if order == 1 else SQRT_ULPS if order == 2 else POW_ULPS
    result = through(lambda s, p: np.maximum(s, 0) ** p, sums, exponent, ulps=root_ulps)
    result.slack = finite_abs(result.value) * count * form.roundoff / min(abs(order), 1)
    overflows = np.any(
        np.isinf(powers.value) & np.isfinite(x.value) & (x.value != 0), axis, keepdims=keepdims
    )
    return result.unchecked(overflows | ~(reach + error <= form.max))


def _powers_in_range(x: TensorType, *, axis: Axes, ord: Number, **_: object) -> list[Domain]:
    if ord == 0 or math.isinf(ord):
        return []
    form, count = float_format(x.dtype), max(reduced_count(x.shape, axis), 1)
    room = float(form.max) / 4 / count
    if ord > 0:
        return [magnitude_up_to(room ** (1 / max(ord, 1)), strict=True)]
    bounded = magnitude_up_to(float(16 * form.tiny) ** (1 / ord))
    least = room ** (1 / ord)

    def fit(stack: Array, rng: Generator) -> Array:
        wide = bounded.fit(stack, rng)
        return np.where(np.abs(wide) < least, np.frexp(wide)[0] * 2 * least, wide)

    return [Domain(fit)]


vector_norm = reduction(
    "vector_norm",
    "sum(|x|^ord)^(1/ord); the greatest or least |x| for infinite ord, and the count of nonzeros for 0",
    _vector_norm,
    dtypes=FLOATS,
    needs_elements=True,
    attrs={"ord": Attr(Number, 2)},
    draw_attrs=lambda d: {"ord": d.choice(_ORDERS)},
    domains=_powers_in_range,
    aliases=("norm", "frobenius_norm"),
)


def _var(x: Allowed, *, axis: Axes, keepdims: bool, correction: Number) -> Allowed:
    """Bounds S, the sum of squared deviations, for the two-pass and the updating algorithms.

    A mean that is off by e adds n e^2 to S, and up to 2 e sqrt(n S) if it is off differently for each term,
    as a running mean is (Chan, Golub and LeVeque 1983). E[x^2] - E[x]^2 errs by u sum(x^2), which is far more
    where the values are close. An operand's error moves sqrt(S) by no more than its own length.
    """
    form, count = float_format(x.dtype), reduced_count(x.shape, axis)
    add_up = partial(np.sum, axis=axis, keepdims=keepdims)
    squares = np.square(x.value - np.add.reduce(x.value, axis, keepdims=True) / count)
    exact, scale = np.asarray(add_up(squares)), add_up(finite_abs(x.value) + x.error)
    spread = finite_abs(exact)
    reach = spread if x.radius is None else np.square(np.sqrt(spread) + np.sqrt(add_up(np.square(x.radius))))
    summing = (count + 1) * accumulator_roundoff(x.dtype)
    drift = summing * scale / count
    offset = drift + 3 * form.roundoff * scale / count + form.tiny
    # Each square is rounded three times, their sum once, and the division costs 5u and its divisor one more.
    growth = np.expm1(summing + 10 * form.roundoff)
    shifted = (reach + 2 * drift * np.sqrt(count * reach) + count * offset**2) * (1 + growth)
    error = shifted - spread + np.minimum(shifted, count * form.tiny)
    freedom = max(count - correction, 0)
    result = rounded(exact / freedom, x.dtype, carried=error / freedom)
    result.slack = (spread * count * form.roundoff + count * (scale * form.roundoff) ** 2) / freedom
    return result.unchecked(~(np.maximum(shifted, scale) <= form.max) | (freedom == 0))


def _with_correction(op: Op) -> Op:
    """The correction must stay below the count, which is known only once the axes are drawn."""

    def draw(d: Draw) -> Call:
        operands, attrs = op.draw(d)
        count = reduced_count(operands[0].shape, attrs["axis"])
        corrections = [correction for correction in (0, 1, 1, 0, 2, 0.5, 1.5) if correction < count]
        return Call(operands, attrs | {"correction": d.choice(corrections)})

    return replace(op, draw=draw)


var = _with_correction(
    reduction(
        "var",
        "the sum of squared deviations from the mean, over the count less the correction",
        _var,
        dtypes=FLOATS,
        needs_elements=True,
        attrs={"correction": Attr(Number, 0)},
        domains=lambda x, *, axis, **_: [headroom(x, 2 * reduced_count(x.shape, axis), factors=2)],
    )
)


def _logsumexp(x: Allowed, *, axis: Axes, keepdims: bool) -> Allowed:
    """The greatest element plus log(S), where S sums exp(x - greatest) and lies in [1, n].

    Relative errors of S are absolute ones of the result: 8u from exp, u from rounding S, and u log n from the
    differences. log adds 8u log n. A running result, as in a chain of logaddexp, is rounded n times.
    """

    def function(a: Array) -> Array:
        greatest = np.max(a, axis, keepdims=True, initial=-np.inf)
        shift = np.where(np.isfinite(greatest), greatest, 0)
        result = np.log(np.sum(np.exp(a - shift), axis, keepdims=True)) + shift
        return result if keepdims else np.squeeze(result, axis)

    form, count = float_format(x.dtype), max(reduced_count(x.shape, axis), 1)
    exact = through(function, x)
    running = finite_abs(exact.value) + 3
    steps = 9 * (1 + math.log(count)) * form.roundoff + (count - 1) * accumulator_roundoff(x.dtype) * running
    result = within_roundoffs(exact, 0, steps)
    result.slack = np.full(result.shape, count * form.roundoff)
    return result


logsumexp = reduction(
    "logsumexp", "log(sum(exp(x))), without overflow; -infinity over an empty axis", _logsumexp, dtypes=FLOATS
)
