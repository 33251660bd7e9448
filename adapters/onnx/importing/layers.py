from collections.abc import Sequence

import numpy as np

from ....harness.errors import require
from .builder import Builder, Ints, Tensor, Translations, constant
from .elementwise import scaled

table = Translations()

table.directly(MatMul="matmul")


@table.of("Gemm")
def gemm(
    b: Builder,
    x: Tensor,
    w: Tensor,
    c: Tensor | None = None,
    *,
    alpha: float,
    beta: float,
    transA: int,
    transB: int,
) -> Tensor:
    if transA:
        x = b.op("permute_dims", x, axes=[1, 0])
    outputs = w.shape[0 if transB else 1]
    if alpha == 1 and (c is None or (beta == 1 and c.shape in [(outputs,), (1, outputs)])):
        return b.op("linear", x, w if transB else w.rearranged(np.transpose), c and c.rearranged(np.ravel))
    product = scaled(b, b.op("linear" if transB else "matmul", x, w), alpha)
    return product if c is None or beta == 0 else b.op("add", product, scaled(b, c, beta))


@table.of("Softmax")
def softmax(b: Builder, x: Tensor, *, axis: int) -> Tensor:
    return b.op("softmax", x, axis=axis)


@table.of("LogSoftmax")
def log_softmax(b: Builder, x: Tensor, *, axis: int) -> Tensor:
    return b.op("log_softmax", x, axis=axis)


@table.of("Dropout")
def dropout(
    b: Builder, x: Tensor, ratio: Tensor | None = None, training: Tensor | None = None, *, seed: int = 0
) -> Tensor:
    require(training is None or not training.number(), "dropout in training is random")
    return b.op("dropout", x, p=ratio.number() if ratio else 0.5)


@table.of("BatchNormalization")
def batch_norm(
    b: Builder,
    x: Tensor,
    scale: Tensor,
    bias: Tensor,
    mean: Tensor,
    var: Tensor,
    *,
    epsilon: float,
    momentum: float,
) -> Tensor:
    return b.op("batch_norm", x, mean, var, scale, bias, eps=epsilon)


@table.of("InstanceNormalization")
def instance_norm(b: Builder, x: Tensor, scale: Tensor, bias: Tensor, *, epsilon: float) -> Tensor:
    return b.op("group_norm", x, scale, bias, num_groups=x.shape[1], eps=epsilon)


@table.of("GroupNormalization")
def group_norm(
    b: Builder, x: Tensor, scale: Tensor, bias: Tensor, *, epsilon: float, num_groups: int, stash_type: int
) -> Tensor:
    return b.op("group_norm", x, scale, bias, num_groups=num_groups, eps=epsilon)


@table.of("LayerNormalization")
def layer_norm(
    b: Builder,
    x: Tensor,
    scale: Tensor,
    bias: Tensor | None = None,
    *,
    axis: int,
    epsilon: float,
    stash_type: int,
) -> Tensor:
    return b.op("layer_norm", x, scale, bias, normalized_shape=x.shape[axis:], eps=epsilon)


@table.of("RMSNormalization")
def rms_norm(b: Builder, x: Tensor, scale: Tensor, *, axis: int, epsilon: float, stash_type: int) -> Tensor:
    return b.op("rms_norm", x, scale, normalized_shape=x.shape[axis:], eps=epsilon)


@table.of("Attention")
def attention(
    b: Builder,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None = None,
    *,
    is_causal: int,
    scale: float | None = None,
) -> Tensor:
    require(query.rank == 4, "scaled_dot_product_attention takes heads on an axis of their own")
    return b.op("scaled_dot_product_attention", query, key, value, mask, is_causal=is_causal, scale=scale)


def _recurrent(
    b: Builder,
    name: str,
    gates: Ints,
    x: Tensor,
    weights: Sequence[Tensor],
    bias: Tensor | None,
    lengths: Tensor | None,
    states: Sequence[Tensor | None],
) -> list[Tensor]:
    """`gates` says where ONNX keeps each canonical gate. It also has an axis of directions, and one bias."""
    require(lengths is None or set(lengths.numbers()) <= {x.shape[0]}, f"{name} has no sequence lengths")
    hidden = weights[1].shape[2]
    rows = np.concatenate([np.arange(hidden) + gate * hidden for gate in gates])
    bias = bias or constant(np.zeros((1, 2 * rows.size)), x.dtype)
    parameters = [weight.rearranged(lambda a: a[0, rows]) for weight in weights]
    parameters += [bias.rearranged(lambda a, start=start: a[0, start + rows]) for start in (0, rows.size)]
    initial = [
        state.rearranged(lambda a: a[0]) if state else constant(np.zeros((x.shape[1], hidden)), x.dtype)
        for state in states
    ]
    y, *last = b.op_with_outputs(name, x, *initial, *parameters)
    return [b.op("expand_dims", y, axis=1), *(b.op("expand_dims", state, axis=0) for state in last)]


@table.of("GRU")
def gru(
    b: Builder,
    x: Tensor,
    w: Tensor,
    r: Tensor,
    bias: Tensor | None = None,
    lengths: Tensor | None = None,
    h0: Tensor | None = None,
    *,
    linear_before_reset: int,
    hidden_size: int = 0,
) -> list[Tensor]:
    require(linear_before_reset, "gru applies the reset gate after the product with the state")
    return _recurrent(b, "gru", (1, 0, 2), x, (w, r), bias, lengths, [h0])


@table.of("LSTM")
def lstm(
    b: Builder,
    x: Tensor,
    w: Tensor,
    r: Tensor,
    bias: Tensor | None = None,
    lengths: Tensor | None = None,
    h0: Tensor | None = None,
    c0: Tensor | None = None,
    *,
    hidden_size: int = 0,
) -> list[Tensor]:
    return _recurrent(b, "lstm", (0, 2, 3, 1), x, (w, r), bias, lengths, [h0, c0])
