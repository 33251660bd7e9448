"""Float references and their bounds, against mpmath and exact rational arithmetic."""

import math
from fractions import Fraction

import mpmath as mp
import numpy as np
import pytest
from cases import array, one_op, reference

from opconform.harness.dtypes import float_format
from opconform.harness.generate import batches
from opconform.harness.oracle import Expectation
from opconform.harness.registry import op_named

SAMPLES = 3
"""Elements of each input set."""


@pytest.fixture(autouse=True)
def high_precision():
    with mp.workprec(200):
        yield


def precise(number):
    numerator, denominator = number.as_integer_ratio()
    return mp.mpf(numerator) / denominator


def rational(function):
    """For steps such as floor, which no fixed precision gets right."""
    return lambda *xs: precise(Fraction(function(*(Fraction(float(x)) for x in xs))))


def sigmoid(x):
    return 1 / (1 + mp.exp(-x))


def softplus(x):
    return max(x, 0) + mp.log1p(mp.exp(-abs(x)))


def gelu(x, approximate):
    gate_at = min(max(x, -100), 100)
    if approximate == "none":
        return x * mp.ncdf(gate_at)
    return x * (1 + mp.tanh(mp.sqrt(2 / mp.pi) * (gate_at + mp.mpf("0.044715") * gate_at**3))) / 2


def mvlgamma(x, p):
    return p * (p - 1) * mp.log(mp.pi) / 4 + sum(mp.loggamma(x - mp.mpf(j) / 2) for j in range(p))


def divide(x, y, rounding):
    return x / y if rounding == "none" else rational(lambda a, b: math.trunc(a / b))(x, y)


def clip(x, **limits):
    x = x if limits["min"] is None else max(x, limits["min"])
    return x if limits["max"] is None else min(x, limits["max"])


def vector_norm(xs, ord):
    sizes = [abs(x) for x in xs]
    if math.isinf(ord):
        return max(sizes) if ord > 0 else min(sizes)
    if ord == 0:
        return sum(size != 0 for size in sizes)
    return 0 if ord < 0 and 0 in sizes else mp.fsum(size**ord for size in sizes) ** (1 / mp.mpf(ord))


def var(xs, correction):
    mean = mp.fsum(xs) / len(xs)
    return mp.fsum((x - mean) ** 2 for x in xs) / (len(xs) - correction)


def logsumexp(xs):
    greatest = max(xs)
    return greatest + mp.log(mp.fsum(mp.exp(x - greatest) for x in xs))


ELEMENTWISE = {
    "add": lambda x, y: x + y,
    "subtract": lambda x, y: x - y,
    "multiply": lambda x, y: x * y,
    "divide": divide,
    "floor_divide": rational(lambda x, y: x // y),
    "remainder": rational(lambda x, y: x % y),
    "fmod": rational(lambda x, y: x - y * math.trunc(x / y)),
    "pow": mp.power,
    "maximum": max,
    "minimum": min,
    "squared_difference": lambda x, y: (x - y) ** 2,
    "add_n": lambda *xs: mp.fsum(xs),
    "exp": mp.exp,
    "expm1": mp.expm1,
    "log": mp.log,
    "log1p": mp.log1p,
    "logaddexp": lambda x, y: logsumexp([x, y]),
    "sqrt": mp.sqrt,
    "rsqrt": lambda x: 1 / mp.sqrt(x),
    "reciprocal": lambda x: 1 / x,
    "sin": mp.sin,
    "cos": mp.cos,
    "tanh": mp.tanh,
    "erf": lambda x: mp.erf(min(max(x, -100), 100)),
    "sigmoid": sigmoid,
    "ceil": rational(math.ceil),
    "floor": rational(math.floor),
    "round": rational(round),
    "sign": mp.sign,
    "clip": clip,
    "mvlgamma": mvlgamma,
    "mvlgamma_grad": lambda dy, x, p: dy * sum(mp.digamma(x - mp.mpf(j) / 2) for j in range(p)),
    "relu": lambda x: max(x, 0),
    "leaky_relu": lambda x, negative_slope: x if x > 0 else negative_slope * x,
    "elu": lambda x, alpha: x if x > 0 else alpha * mp.expm1(x),
    "softplus": softplus,
    "log_sigmoid": lambda x: -softplus(-x),
    "silu": lambda x: x * sigmoid(x),
    "mish": lambda x: x * mp.tanh(softplus(x)),
    "gelu": gelu,
    "hardswish": lambda x: x * min(max(x + 3, 0), 6) / 6,
}

REDUCTIONS = {
    "sum": mp.fsum,
    "mean": lambda xs: mp.fsum(xs) / len(xs),
    "max": max,
    "min": min,
    "prod": mp.fprod,
    "vector_norm": vector_norm,
    "var": var,
    "logsumexp": logsumexp,
}


def sampled(name, dtype, operands_of):
    """Some checked, finite elements of generated cases: their operands, attributes, value and radius."""
    rng = np.random.default_rng(0)
    largest = float_format(dtype).max
    for batch in batches(op_named(name), dtype, seed=3, stop=8):
        expectation, attrs = Expectation(batch), dict(batch.program.nodes[0].attrs)
        for index in range(batch.size):
            (allowed,) = expectation.allowed(index)
            values = batch.case(index).values
            rows = operands_of([values[arg] for arg in batch.program.nodes[0].args], attrs)
            value, radius = np.ravel(allowed.value), np.ravel(allowed.error)
            usable = np.isfinite(rows).all(1) & (radius < np.inf) & (np.abs(value) <= largest)
            if 0 < rows.shape[1] < 300:
                for place in rng.permutation(np.flatnonzero(usable))[:SAMPLES]:
                    yield [precise(x) for x in rows[place]], attrs, value[place], radius[place]


def assert_agree(samples, dtype, truth_of):
    form, count = float_format(dtype), 0
    for operands, attrs, value, radius in samples:
        truth = truth_of(operands, attrs)
        gap = abs(truth - precise(value))
        assert gap <= precise(radius) + precise(form.subnormal) / 2, (operands, attrs, value, radius)
        # The reference's own error must leave nearly all of the bound to the kernel, but for SciPy's in
        # float64, which has an allowance, and a whole quotient, which may be either of two numbers.
        if radius < 1:
            assert gap <= precise(radius) / 4 + precise(form.subnormal), (operands, attrs, value, radius)
        count += 1
    assert count >= 50


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("name", ELEMENTWISE)
def test_an_elementwise_reference_is_true(name, dtype):
    def side_by_side(operands, attrs):
        return np.stack([np.ravel(x) for x in np.broadcast_arrays(*operands)], axis=1)

    assert_agree(sampled(name, dtype, side_by_side), dtype, lambda xs, attrs: ELEMENTWISE[name](*xs, **attrs))


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("name", REDUCTIONS)
def test_a_reduction_reference_is_true(name, dtype):
    def one_row_per_output(operands, attrs):
        (x,) = operands
        axes = attrs["axis"] or tuple(range(x.ndim))
        kept = x.ndim - len(axes)
        x = np.moveaxis(x, axes, range(kept, x.ndim))
        return x.reshape(math.prod(x.shape[:kept]), math.prod(x.shape[kept:]))

    def truth_of(xs, attrs):
        return REDUCTIONS[name](xs, **{k: v for k, v in attrs.items() if k not in ("axis", "keepdims")})

    assert_agree(sampled(name, dtype, one_row_per_output), dtype, truth_of)


def test_the_gradient_of_mvlgamma_is_its_finite_difference():
    rng, step = np.random.default_rng(0), 1e-6
    for p in (1, 2, 5):
        x, dy = (p - 1) / 2 + rng.uniform(0.1, 20, 50), rng.normal(size=50)
        above, below = (reference(one_op("mvlgamma", x + h, p=p))[0] for h in (step, -step))
        (gradient,) = reference(one_op("mvlgamma_grad", array(dy, "float64"), x, p=p))
        np.testing.assert_allclose(gradient, dy * (above - below) / (2 * step), rtol=1e-6, atol=1e-7)
