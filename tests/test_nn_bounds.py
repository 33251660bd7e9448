"""The error rules of the nn ops pass every right formulation, and catch the faults that kernels have."""

import math

import numpy as np
import pytest

from opconform.harness.answer import Answer, Status
from opconform.harness.generate import batches
from opconform.harness.oracle import Expectation
from opconform.harness.program import Buffer
from opconform.harness.registry import op_named


def verdicts(name, kernel, dtype, programs=16):
    found = set()
    for batch in batches(op_named(name), dtype, seed=3, stop=programs):
        node, answers = batch.program.nodes[0], []
        if not all(tensor.size for tensor in batch.program.types.values()):
            continue
        for index in range(batch.size):
            operands = [batch.case(index).values[arg] for arg in node.args]
            with np.errstate(all="ignore"):
                result = np.asarray(kernel(*operands, **node.attrs)).astype(operands[0].dtype)
            answers.append(Answer(Status.RETURNED, (Buffer.of(result),)))
        found |= {str(judgement.verdict) for judgement in Expectation(batch).judge(answers)}
    return found - {"unchecked"}


def accumulated(x):
    return x.astype(np.promote_types(x.dtype, np.float32))


def total(x, axis=-1):
    """Summed in order, in float32 or wider, and then rounded."""
    return np.cumsum(accumulated(x), axis).take([-1], axis).astype(x.dtype)


def stepwise_softmax(x, *, axis):
    terms = np.exp(x - x.max(axis, keepdims=True))
    return terms * (1 / total(terms, axis))


def base_two_softmax(x, *, axis):
    terms = np.exp2((x - x.max(axis, keepdims=True)) * math.log2(math.e))
    return terms / total(terms, axis)


def online_softmax(x, *, axis):
    x = np.moveaxis(accumulated(x), axis, -1)
    top, running = np.finfo(x.dtype).min, 0
    for tile in np.array_split(x, min(x.shape[-1], 40), axis=-1):
        higher = np.maximum(top, tile.max(-1, keepdims=True))
        top, running = higher, running * np.exp(top - higher) + total(np.exp(tile - higher))
    return np.moveaxis(np.exp(x - top) / running, -1, axis)


def stepwise_log_softmax(x, *, axis):
    shifted = x - x.max(axis, keepdims=True)
    return shifted - np.log(total(np.exp(shifted), axis))


def two_pass(rows):
    mean = total(rows) / rows.shape[1]
    return mean, total((rows - mean) ** 2) / rows.shape[1]


def welford(rows):
    mean = squares = 0
    for count, column in enumerate(accumulated(rows).T[..., None], 1):
        gap = column - mean
        mean = mean + gap / count
        squares = squares + gap * (column - mean)
    return mean, squares / rows.shape[1]


def one_pass(rows):
    mean = total(rows) / rows.shape[1]
    return mean, np.maximum(total(rows * rows) / rows.shape[1] - mean * mean, 0)


def unbiased(rows):
    mean, variance = two_pass(rows)
    return mean, variance * (rows.shape[1] / max(rows.shape[1] - 1, 1))


def dividing(x, mean, variance, weight=1, bias=0, *, eps):
    return (x - mean) / np.sqrt(variance + eps) * weight + bias


def folded(x, mean, variance, weight=1, bias=0, *, eps):
    gain = weight / np.sqrt(variance + eps)
    return x * gain + (bias - mean * gain)


def eps_outside(x, mean, variance, weight=1, bias=0, *, eps):
    return (x - mean) / (np.sqrt(variance) + eps) * weight + bias


def layer_norm(statistics, standardise):
    def kernel(x, *affine, normalized_shape, eps):
        rows = x.reshape(-1, math.prod(normalized_shape))
        return standardise(rows, *statistics(rows), *map(np.ravel, affine), eps=eps).reshape(x.shape)

    return kernel


def batch_norm(standardise):
    return lambda x, *rest, eps: standardise(x, *(p.reshape(-1, *[1] * (x.ndim - 2)) for p in rest), eps=eps)


def attention(softmax):
    def kernel(query, key, value, attn_mask=0, *, is_causal, scale):
        root = (scale or query.shape[-1] ** -0.5) ** 0.5
        scores = (query * root) @ (key * root).swapaxes(-1, -2)
        mask = np.tri(*scores.shape[-2:], dtype=bool) if is_causal else attn_mask
        scores = np.where(mask, scores, -np.inf) if np.asarray(mask).dtype == bool else scores + mask
        return softmax(scores, axis=-1).astype(value.dtype) @ value

    return kernel


def unshifted_softmax(x, *, axis):
    return np.exp(x) / total(np.exp(x), axis)


def softmax_without_its_tail(x, *, axis):
    terms = np.exp(x - x.max(axis, keepdims=True))
    return terms / total(terms.take(range(x.shape[axis] // 16 * 16 or x.shape[axis]), axis), axis)


def linear_without_a_term(x, w, bias=0):
    kept = x.shape[-1] - (x.shape[-1] > 64)
    return x[..., :kept] @ w[:, :kept].T + bias


RIGHT = {
    "stepwise": ("softmax", stepwise_softmax),
    "base two": ("softmax", base_two_softmax),
    "online": ("softmax", online_softmax),
    "stepwise log": ("log_softmax", stepwise_log_softmax),
    "two passes": ("layer_norm", layer_norm(two_pass, dividing)),
    "two passes, folded": ("layer_norm", layer_norm(two_pass, folded)),
    "Welford": ("layer_norm", layer_norm(welford, dividing)),
    "dividing": ("batch_norm", batch_norm(dividing)),
    "folded": ("batch_norm", batch_norm(folded)),
    "stepwise attention": ("scaled_dot_product_attention", attention(stepwise_softmax)),
    "online attention": ("scaled_dot_product_attention", attention(online_softmax)),
    "bias after rounding": (
        "linear",
        lambda x, w, bias=0: total(accumulated(x)[..., None, :] * w)[..., 0].astype(x.dtype) + bias,
    ),
}
WRONG = {
    "no max-subtraction": ("softmax", unshifted_softmax),
    "a dropped tail": ("softmax", softmax_without_its_tail),
    "the log of softmax": ("log_softmax", lambda x, *, axis: np.log(stepwise_softmax(x, axis=axis))),
    "unbiased variance": ("layer_norm", layer_norm(unbiased, dividing)),
    "eps outside the root": ("layer_norm", layer_norm(two_pass, eps_outside)),
    "eps outside the given root": ("batch_norm", batch_norm(eps_outside)),
    "attention without max-subtraction": ("scaled_dot_product_attention", attention(unshifted_softmax)),
    "a dropped term": ("linear", linear_without_a_term),
}


@pytest.mark.parametrize("dtype", ["float32", "float64", "float16"])
@pytest.mark.parametrize(("name", "kernel"), RIGHT.values(), ids=list(RIGHT))
def test_a_right_formulation_passes(name, kernel, dtype):
    assert verdicts(name, kernel, dtype, programs=8) == {"pass"}


@pytest.mark.parametrize(("name", "kernel"), WRONG.values(), ids=list(WRONG))
def test_a_fault_is_wrong(name, kernel):
    assert "wrong" in verdicts(name, kernel, "float32")


def test_a_variance_that_cancels_is_caught():
    found = verdicts("layer_norm", layer_norm(one_pass, dividing), "float32", programs=48)
    assert found & {"imprecise", "wrong"}


def test_a_half_precision_accumulator_is_imprecise():
    def kernel(x, w, bias=0):
        return np.cumsum(x[..., None, :] * w, axis=-1, dtype=np.float16)[..., -1] + bias

    assert verdicts("linear", kernel, "float16") == {"pass", "imprecise"}
