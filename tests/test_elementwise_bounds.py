"""Bounds pass every stable way to compute an op in its own dtype, and catch the usual mistakes."""

import math
from functools import cache, reduce

import numpy as np
import pytest
from scipy import special

from opconform.harness.answer import Answer, Status
from opconform.harness.dtypes import numpy_dtype
from opconform.harness.generate import LAP, batches
from opconform.harness.oracle import Expectation
from opconform.harness.program import Buffer
from opconform.harness.registry import op_named


@cache
def expectations(name, dtype):
    return [
        Expectation(batch)
        for batch in batches(op_named(name), dtype, seed=4, stop=24 if name == "vector_norm" else LAP)
    ]


def verdicts(name, dtype, kernel):
    found = set()
    for expectation in expectations(name, dtype):
        batch, answers = expectation.batch, []
        node = batch.program.nodes[0]
        result = numpy_dtype(batch.program.types[node.out[0]].dtype)
        for index in range(batch.size):
            values = batch.case(index).values
            with np.errstate(all="ignore"):
                output = np.asarray(kernel(*(values[arg] for arg in node.args), **node.attrs)).astype(result)
            answers.append(Answer(Status.RETURNED, (Buffer.of(output),)))
        found |= {str(judgement.verdict) for judgement in expectation.judge(answers)}
    return found - {"unchecked"}


def erf(x):
    return special.erf(np.float64(x)).astype(x.dtype)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def two_sided_sigmoid(x):
    small = np.exp(-np.abs(x))
    return np.where(x > 0, 1, small) / (1 + small)


def softplus(x):
    return np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x)))


def tanh_argument(x):
    return math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)


def gelu(x, approximate):
    return 0.5 * x * (1 + (erf(x / math.sqrt(2)) if approximate == "none" else np.tanh(tanh_argument(x))))


def gelu_without_cancelling(x, approximate):
    return x * (special.ndtr(x).astype(x.dtype) if approximate == "none" else sigmoid(2 * tanh_argument(x)))


def accumulated(x):
    return x.astype(np.promote_types(x.dtype, np.float32))


def along_rows(kernel):
    """A reduction, from a function of an array whose first axis is the one to reduce."""

    def reduced(x, axis, keepdims, **attrs):
        axes = tuple(a % x.ndim for a in axis or range(x.ndim))
        kept = [1 if a in axes else n for a, n in enumerate(x.shape) if keepdims or a not in axes]
        count = math.prod(x.shape[a] for a in axes)
        rows = np.moveaxis(accumulated(x), axes, range(len(axes))).reshape(count, math.prod(kept))
        return kernel(rows, **attrs).reshape(kept)

    return reduced


def welford(rows, correction):
    counts = np.arange(1, len(rows) + 1, dtype=rows.dtype)[:, None]
    means = np.cumsum(rows, 0) / counts
    before = np.concatenate([rows[:1], means[:-1]])
    return np.sum((rows - before) * (rows - means), 0) / (len(rows) - correction)


def one_pass_variance(rows, correction):
    return (np.mean(rows * rows, 0) - np.mean(rows, 0) ** 2) * len(rows) / (len(rows) - correction)


def scaled_norm(rows, ord):
    greatest = np.abs(rows).max(0)
    scale = np.where((greatest > 0) & (greatest < np.inf) & (ord > 0), greatest, 1)
    return scale * np.linalg.norm(rows / scale, ord, axis=0)


def shifted_logsumexp(rows):
    greatest = rows.max(0, initial=-np.inf)
    shift = np.where(np.isfinite(greatest), greatest, 0)
    return shift + np.log(np.exp(rows - shift).sum(0))


def quantize(rounding):
    def kernel(x, scale, zero_point, axis):
        shape = [-1 if scale.ndim and a == axis % x.ndim else 1 for a in range(x.ndim)]
        limits = np.iinfo(zero_point.dtype)
        levels = rounding(x, scale.reshape(shape)) + zero_point.reshape(shape)
        return np.clip(levels, limits.min, limits.max)

    return kernel


def half_away(x):
    return np.trunc(x + np.copysign(0.5, x))


def norm_of_whole_order(rows, ord):
    return np.linalg.norm(rows, np.ceil(ord), axis=0)


RIGHT = [
    ("sigmoid", sigmoid),
    ("sigmoid", two_sided_sigmoid),
    ("rsqrt", lambda x: 1 / np.sqrt(x)),
    ("silu", lambda x: x * sigmoid(x)),
    ("silu", lambda x: x / (1 + np.exp(-x))),
    ("silu", lambda x: x * two_sided_sigmoid(x)),
    ("gelu", gelu),
    ("gelu", gelu_without_cancelling),
    ("softplus", softplus),
    ("softplus", lambda x: np.logaddexp(x, 0)),
    ("log_sigmoid", lambda x: -softplus(-x)),
    ("mish", lambda x: x * np.tanh(softplus(x))),
    ("hardswish", lambda x: x * (np.clip(x + 3, 0, 6) / 6)),
    ("hardswish", lambda x: x * np.clip(x * (1 / 6) + 0.5, 0, 1)),
    ("elu", lambda x, alpha: np.where(x > 0, x, alpha * np.expm1(x))),
    ("leaky_relu", lambda x, negative_slope: np.maximum(x, 0) + negative_slope * np.minimum(x, 0)),
    ("logaddexp", np.logaddexp),
    ("logaddexp", lambda x, y: shifted_logsumexp(np.stack(np.broadcast_arrays(x, y)))),
    ("squared_difference", lambda x, y: (x - y) * (x - y)),
    ("add_n", lambda *xs: reduce(np.add, xs[::-1])),
    ("floor_divide", np.floor_divide),
    ("floor_divide", lambda x, y: np.floor(x / y)),
    ("divide", lambda x, y, rounding: np.trunc(x / y) if rounding == "trunc" else x / y),
    ("astype", lambda x, dtype: x.astype(numpy_dtype(dtype))),
    ("prod", along_rows(lambda rows: rows.prod(0))),
    ("prod", along_rows(lambda rows: np.sort(rows, 0).prod(0))),
    ("var", along_rows(lambda rows, correction: rows.var(0, ddof=correction))),
    ("var", along_rows(welford)),
    ("vector_norm", along_rows(lambda rows, ord: np.linalg.norm(rows, ord, axis=0))),
    ("vector_norm", along_rows(scaled_norm)),
    ("logsumexp", along_rows(shifted_logsumexp)),
    ("logsumexp", along_rows(lambda rows: np.logaddexp.reduce(rows, 0))),
    ("cumulative_sum", lambda x, **attrs: np.cumulative_sum(accumulated(x), **attrs)),
]

FAULTY = [
    ("log1p", "imprecise", lambda x: np.log(1 + x)),
    ("expm1", "imprecise", lambda x: np.exp(x) - 1),
    ("sigmoid", "imprecise", lambda x: 0.5 + 0.5 * np.tanh(x / 2)),
    ("sigmoid", "wrong", lambda x: np.exp(x) / (1 + np.exp(x))),
    ("softplus", "wrong", lambda x: np.log1p(np.exp(x))),
    ("log_sigmoid", "wrong", lambda x: np.log(sigmoid(x))),
    ("logaddexp", "wrong", lambda x, y: np.log(np.exp(x) + np.exp(y))),
    ("logsumexp", "wrong", along_rows(lambda rows: np.log(np.exp(rows).sum(0)))),
    ("round", "wrong", half_away),
    ("relu", "special", lambda x: np.fmax(x, 0)),
    ("gelu", "imprecise", lambda x, approximate: gelu(x, "tanh")),
    ("leaky_relu", "wrong", lambda x, negative_slope: np.maximum(x, negative_slope * x)),
    ("squared_difference", "wrong", lambda x, y: x * x - 2 * x * y + y * y),
    ("floor_divide", "wrong", lambda x, y: np.trunc(x / y)),
    ("astype", "wrong", lambda x, dtype: np.rint(x) if "int" in dtype else x),
    ("var", "imprecise", along_rows(one_pass_variance)),
    ("var", "wrong", along_rows(lambda rows, correction: rows.var(0))),
    ("vector_norm", "wrong", along_rows(norm_of_whole_order)),
    ("quantize_linear", "wrong", quantize(lambda x, scale: half_away(x / scale))),
]


@pytest.mark.parametrize("dtype", ["float32", "float64", "float16"])
@pytest.mark.parametrize(("name", "kernel"), RIGHT, ids=[name for name, _ in RIGHT])
def test_a_stable_formulation_passes(name, kernel, dtype):
    assert verdicts(name, dtype, kernel) == {"pass"}


def test_quantising_may_multiply_by_the_reciprocal():
    assert verdicts("quantize_linear", "float32", quantize(lambda x, s: np.rint(x * (1 / s)))) == {"pass"}


@pytest.mark.parametrize(("name", "verdict", "kernel"), FAULTY, ids=[name for name, *_ in FAULTY])
def test_a_known_mistake_is_caught(name, verdict, kernel):
    assert verdict in verdicts(name, "float32", kernel)
