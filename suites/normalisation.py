"""Normalisation layers and dropout, as they run in inference."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from ..harness.allowed import Allowed, distance, finite_abs, multiply, rounded, scalar
from ..harness.domains import Domain, chained, headroom, magnitude_up_to
from ..harness.draw import Draw
from ..harness.dtypes import FLOATS, Array, accumulator_format, float_format
from ..harness.errors import require
from ..harness.op import Attr, Call, Op, call
from ..harness.program import Shape, TensorType
from .reduction import average
from .signatures import Ints

_INVERSE_ROOT_ULPS = 6
"""Adding eps, then OpenCL's bounds for a square root and a division."""

_MOST_ELEMENTS = 2100


def _underflow(dtype: str) -> Any:
    """The most that a step loses to underflow: it rounds to a subnormal, or the accumulator is flushed."""
    return max(float_format(dtype).subnormal, accumulator_format(dtype).tiny)


def _inverse_root(variance: Array, least: Array, most: Array, eps: float, dtype: str) -> Allowed:
    """1 / sqrt(variance + eps). Model formats hold eps as a float32, whatever the dtype."""
    eps_error = scalar(eps, dtype).error + abs(eps - float(np.float32(eps))) + _underflow(dtype)
    value = 1 / np.sqrt(variance + eps)
    ends = (1 / np.sqrt(least + eps - eps_error), 1 / np.sqrt(most + eps + eps_error))
    result = rounded(value, dtype, _INVERSE_ROOT_ULPS, np.maximum(*(distance(end, value) for end in ends)))
    return replace(result, radius=np.where(np.isnan(value) & np.isnan(ends[1]), 0, result.error))


def _standardised(
    x: Allowed, mean: Allowed, inverse: Allowed, weight: Allowed | None = None, bias: Allowed | None = None
) -> Allowed:
    """(x - mean) * gain + bias, where gain = inverse * weight.

    A kernel may fold this into x * gain + (bias - mean * gain), so its three further roundings are relative
    to (|x| + |mean|) |gain| rather than to the result. With an infinite gain the two forms differ.
    """
    form = float_format(x.dtype)
    gain = inverse if weight is None else multiply(inverse, weight).settled()
    bias = bias or Allowed.exact(0, x.dtype)
    centred = x.value - mean.value
    value = centred * gain.value + bias.value
    gain_most, moved = finite_abs(gain.value) + gain.error, x.error + mean.error
    operands = finite_abs(x.value) + finite_abs(mean.value) + moved
    stretch = np.fmax(inverse.value, 1) * (1 if weight is None else np.maximum(finite_abs(weight.value), 1))
    carried = moved * gain_most + finite_abs(centred) * gain.error + bias.error
    rounding = form.roundoff * (3 * operands * gain_most + finite_abs(bias.value))
    result = rounded(value, x.dtype, carried=carried + rounding + 4 * _underflow(x.dtype) * stretch)
    undefined = np.isinf(gain.value) | (operands * stretch + finite_abs(bias.value) > form.max)
    if not np.isfinite(value).all():
        vanishes = np.isinf(centred) & (gain.error >= np.abs(gain.value))
        free = (x.error == np.inf) | (bias.error == np.inf) | vanishes
        result.radius = np.where(np.isfinite(value), result.error, np.where(free, np.inf, 0))
    return result.unchecked(undefined)


def _normalised(x: Allowed, axes: Ints, *affine: Allowed, eps: float, centre: bool = True) -> Allowed:
    """Standardise by the statistics of `x` itself over `axes`.

    The deviation s is a norm, so errors in x move it by no more than their root mean square. Taken about a
    mean that is off by d, the variance gains d^2. Welford's update errs by up to n u s sqrt(s^2 + mean^2)
    (Chan, Golub and LeVeque, Algorithms for Computing the Sample Variance, 1983). The one-pass formula
    E[x^2] - E[x]^2 has no such bound, and is a fault where it cancels.
    """
    form, count = float_format(x.dtype), math.prod(x.shape[axis] for axis in axes)

    def mean_square(a: Array) -> Array:
        return np.add.reduce(a * a, axes, keepdims=True) / count

    mean = average(x, axis=axes, keepdims=True) if centre else Allowed.exact(0, x.dtype)
    variance = mean_square(x.value - mean.value)
    deviation, moved = np.sqrt(variance), 0 if x.radius is None else np.sqrt(mean_square(x.radius))
    steps = (count + 1) * accumulator_format(x.dtype).roundoff
    # Six roundings in the dtype: the difference counts twice, as does the division; the square; the sum.
    relative = np.expm1(steps + 6 * form.roundoff)
    drift = 2 * steps * finite_abs((deviation + moved) * mean.value) + 2 * _underflow(x.dtype)
    least = np.maximum(np.maximum(deviation - moved, 0) ** 2 * (1 - relative) - drift, 0)
    most = ((deviation + moved) ** 2 + mean.error**2) * (1 + relative) + drift
    result = _standardised(x, mean, _inverse_root(variance, least, most, eps, x.dtype), *affine)
    if form is not accumulator_format(x.dtype):
        result.slack = result.error * (count / _INVERSE_ROOT_ULPS)  # an accumulator as narrow as the dtype
    squares = mean_square(finite_abs(x.value - mean.value) + x.error) * count
    return result.unchecked(~(squares * (1 + relative) <= form.max))


def _domains(x: TensorType, count: int, eps: float) -> list[Domain]:
    """For x, a weight and a bias. The sum of `count` squared differences fits the dtype, and so does x times
    the largest gain, which is that of a zero variance.
    """
    largest = float(float_format(x.dtype).max)
    weight = largest**0.125
    folded = magnitude_up_to(largest / (4 * weight) * min(math.sqrt(eps) or 1, 1))
    return [chained(headroom(x, 2 * count, factors=2), folded), *[magnitude_up_to(weight, strict=True)] * 2]


def _draw_eps(d: Draw) -> float:
    return d.choice((1e-5, 1e-5, 1e-3, 0.125, 1e-6, 1e-5 if d.dtype == "float16" else 1e-12))


def _require_parameters(parameters: tuple[TensorType, ...], shape: Shape, eps: float) -> None:
    require(eps >= 0, "eps must not be negative")
    for parameter in parameters:
        require(parameter.shape == shape, f"needs parameters of shape {list(shape)}, but got {parameter}")


def _draw_with_channels(d: Draw) -> TensorType:
    """An (N, C, ...) operand, of which only N may be 0."""
    x = d.first(min_rank=2, most=8200 if d.existing else _MOST_ELEMENTS)
    return d.shaped(x.shape[0] if x.size else 0, *(extent or 2 for extent in x.shape[1:]))


def _infer_by_channel(x: TensorType, *parameters: TensorType, eps: float, num_groups: int = 1) -> TensorType:
    require(x.rank >= 2 and all(x.shape[1:]), f"needs (N, C, ...) where only N may be 0, but got {x}")
    require(num_groups > 0 and x.shape[1] % num_groups == 0, "num_groups must divide the channels")
    _require_parameters(parameters, x.shape[1:2], eps)
    return x


def _draw_batch_norm(d: Draw) -> Call:
    x = _draw_with_channels(d)
    return call(x, *[d.tensor(x.shape[1])] * 4, eps=_draw_eps(d))


def _batch_norm(x: Allowed, *parameters: Allowed, eps: float) -> Allowed:
    mean, var, weight, bias = (part.reshape((-1, *(1,) * (x.ndim - 2))) for part in parameters)
    inverse = _inverse_root(var.value, var.value - var.error, var.value + var.error, eps, x.dtype)
    result = _standardised(x, mean, inverse, weight, bias)
    return result.unchecked((mean.error == np.inf) | (inverse.error == np.inf) | (weight.error == np.inf))


def _batch_norm_domains(x: TensorType, *_: TensorType, eps: float) -> list[Domain]:
    values, weight, bias = _domains(x, 2, eps)
    return [values, values, chained(values, Domain(lambda stack, rng: np.abs(stack))), weight, bias]


batch_norm = Op(
    name="batch_norm",
    family="nn",
    summary="(x - mean) / sqrt(var + eps) * weight + bias, with given statistics for each channel on axis 1",
    dtypes=FLOATS,
    operands="x mean var weight bias",
    attrs={"eps": Attr(float, 1e-5)},
    draw=_draw_batch_norm,
    infer=_infer_by_channel,
    reference=_batch_norm,
    domains=_batch_norm_domains,
    aliases=("nn.batch_norm",),
    role="norm",
)


def _draw_group_norm(d: Draw) -> Call:
    x = _draw_with_channels(d)
    channels = x.shape[1]
    groups = d.choice([count for count in range(1, channels + 1) if channels % count == 0])
    return call(x, *[d.tensor(channels)] * d.choice((2, 2, 2, 0, 1)), num_groups=groups, eps=_draw_eps(d))


def _group_norm(x: Allowed, *affine: Allowed, num_groups: int, eps: float) -> Allowed:
    grouped = x.reshape((x.shape[0], num_groups, x.shape[1] // num_groups, math.prod(x.shape[2:])))
    parameters = (part.reshape((num_groups, -1, 1)) for part in affine)
    return _normalised(grouped, (2, 3), *parameters, eps=eps).reshape(x.shape)


group_norm = Op(
    name="group_norm",
    family="nn",
    summary="standardise each sample's groups of channels, then scale and shift each channel",
    dtypes=FLOATS,
    operands="x weight? bias?",
    attrs={"num_groups": Attr(int), "eps": Attr(float, 1e-5)},
    draw=_draw_group_norm,
    infer=_infer_by_channel,
    reference=_group_norm,
    domains=lambda x, *_, num_groups, eps: _domains(x, math.prod(x.shape[1:]) // num_groups, eps),
    role="norm",
)


def _over_trailing_axes(name: str, summary: str, operands: str, *, eps: float, centre: bool) -> Op:
    most = operands.count("?")

    def draw(d: Draw) -> Call:
        x = d.first(min_rank=1, most=8200 if d.existing else _MOST_ELEMENTS)
        if not x.size:
            x = d.shaped(0, *(extent or 2 for extent in x.shape[1:] or (3,)))
        shape = x.shape[-d.choice((1, 1, d.integer(1, x.rank - (not x.size)))) :]
        parameters = [d.tensor(*shape)] * d.choice((most, most, most, 0, 1))
        return call(x, *parameters, normalized_shape=shape, eps=_draw_eps(d))

    def infer(x: TensorType, *parameters: TensorType, normalized_shape: Ints, eps: float) -> TensorType:
        trailing = normalized_shape and x.shape[-len(normalized_shape) :] == normalized_shape
        require(
            trailing and all(normalized_shape), f"normalized_shape must be the last extents of {x}, not 0"
        )
        _require_parameters(parameters, normalized_shape, eps)
        return x

    def reference(x: Allowed, *affine: Allowed, normalized_shape: Ints, eps: float) -> Allowed:
        return _normalised(x, tuple(range(-len(normalized_shape), 0)), *affine, eps=eps, centre=centre)

    return Op(
        name=name,
        family="nn",
        role="norm",
        summary=summary,
        dtypes=FLOATS,
        operands=operands,
        attrs={"normalized_shape": Attr(Ints), "eps": Attr(float, eps)},
        draw=draw,
        infer=infer,
        reference=reference,
        domains=lambda x, *_, normalized_shape, eps: _domains(x, math.prod(normalized_shape), eps),
    )


layer_norm = _over_trailing_axes(
    "layer_norm",
    "(x - mean) / sqrt(variance + eps) * weight + bias, over the trailing axes",
    "x weight? bias?",
    eps=1e-5,
    centre=True,
)
rms_norm = _over_trailing_axes(
    "rms_norm",
    "x / sqrt(mean(x^2) + eps) * weight, over the trailing axes; eps defaults to float32's epsilon",
    "x weight?",
    eps=2.0**-23,
    centre=False,
)


def _infer_dropout(x: TensorType, *, p: float) -> TensorType:
    require(0 <= p < 1, "p must be from 0 to below 1")
    return x


dropout = Op(
    name="dropout",
    family="nn",
    summary="the identity, as dropout is in inference, whatever the rate p",
    dtypes=FLOATS,
    operands="x",
    attrs={"p": Attr(float, 0.5)},
    draw=lambda d: call(d.first(), p=d.choice((0.5, 0.0, 0.1, 0.9))),
    infer=_infer_dropout,
    reference=lambda x, *, p: x,
    elementwise=True,
    aliases=("nn.dropout",),
    role="layout",
)
