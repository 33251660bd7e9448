"""Activations, norms and attention."""

from ....harness.lowering import Lowerings
from ..framework import Ints, Tensor, ms, ops

table = Lowerings()

table.directly(
    "mindspore.ops",
    relu="relu",
    gelu="gelu",
    hardswish="hardswish",
    log_sigmoid="logsigmoid",
    mish="mish",
    silu="silu",
    softplus="softplus",
    softmax="softmax",
    log_softmax="log_softmax",
)


@table.lowers("elu")
def elu(x: Tensor, *, alpha: float) -> Tensor:
    if alpha != 1:
        raise NotImplementedError("elu documents that it supports only an alpha of 1")
    return ops.elu(x)


@table.lowers("leaky_relu")
def leaky_relu(x: Tensor, *, negative_slope: float) -> Tensor:
    return ops.leaky_relu(x, negative_slope)


@table.lowers("dropout", note="In inference MindSpore returns the operand, and runs no kernel.")
def dropout(x: Tensor, *, p: float) -> Tensor:
    return ops.dropout(x, p, training=False)


@table.lowers("batch_norm")
def batch_norm(x: Tensor, mean: Tensor, var: Tensor, weight: Tensor, bias: Tensor, *, eps: float) -> Tensor:
    return ops.batch_norm(x, mean, var, weight, bias, training=False, eps=eps)


@table.lowers("group_norm")
def group_norm(
    x: Tensor, weight: Tensor = None, bias: Tensor = None, *, num_groups: int, eps: float
) -> Tensor:
    return ops.group_norm(x, num_groups, weight, bias, eps)


@table.lowers("layer_norm")
def layer_norm(
    x: Tensor, weight: Tensor = None, bias: Tensor = None, *, normalized_shape: Ints, eps: float
) -> Tensor:
    weight = ops.ones(normalized_shape, x.dtype) if weight is None else weight
    bias = ops.zeros(normalized_shape, x.dtype) if bias is None else bias
    first = x.ndim - len(normalized_shape)
    return ops.LayerNorm(first, first, eps)(x, weight, bias)[0]


@table.lowers("rms_norm", composed=True, note="MindSpore has RmsNorm only on Ascend.")
def rms_norm(x: Tensor, weight: Tensor = None, *, normalized_shape: Ints, eps: float) -> Tensor:
    axes = tuple(range(x.ndim - len(normalized_shape), x.ndim))
    y = x * ops.rsqrt(ops.mean(ops.square(x), axes, True) + ms.Tensor(eps, x.dtype))
    return y if weight is None else y * weight


@table.lowers("scaled_dot_product_attention", composed=True, note="MindSpore fuses it only on Ascend.")
def attention(
    query: Tensor, key: Tensor, value: Tensor, mask: Tensor = None, *, is_causal: bool, scale: float | None
) -> Tensor:
    factor = (
        ops.rsqrt(ms.Tensor(query.shape[-1], query.dtype)) if scale is None else ms.Tensor(scale, query.dtype)
    )
    scores = ops.matmul(query, ops.swapaxes(key, -1, -2)) * factor
    if is_causal:
        mask = ops.tril(ops.ones(scores.shape[-2:], ms.bool_))
    if mask is not None and mask.dtype == ms.bool_:
        scores = ops.where(mask, scores, ms.Tensor(float("-inf"), query.dtype))
    elif mask is not None:
        scores = scores + mask
    return ops.matmul(ops.softmax(scores, -1), value)
