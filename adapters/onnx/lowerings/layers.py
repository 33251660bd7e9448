from typing import Any

import numpy as np

from ....harness.lowering import Lowerings
from ..graph import Graph, Ints, Value, float_attribute, single_nodes
from ..schema import ELEMENT_TYPES

table = Lowerings()

single_nodes(table, softmax="Softmax", log_softmax="LogSoftmax")


@table.lowers("dropout")
def dropout(g: Graph, x: Value, *, p: float) -> Value:
    return g.op("Dropout", x, g.constant(p, "float32"))


@table.lowers("batch_norm")
def batch_norm(
    g: Graph, x: Value, mean: Value, var: Value, weight: Value, bias: Value, *, eps: float
) -> Value:
    return g.op("BatchNormalization", x, weight, bias, mean, var, epsilon=float(eps))


def _normalise(g: Graph, op: str, x: Value, *affine: Value | None, eps: float, **attrs: Any) -> Value:
    """Statistics are float32 unless `stash_type` says otherwise, even for float64."""
    stash = ELEMENT_TYPES[x.dtype] if x.dtype == "float64" else None
    return g.op(op, x, *affine, epsilon=float(eps), stash_type=stash, **attrs)


@table.lowers("group_norm")
def group_norm(
    g: Graph, x: Value, weight: Value | None = None, bias: Value | None = None, *, num_groups: int, eps: float
) -> Value:
    weight = weight or g.constant(np.ones(x.shape[1]), x.dtype)
    bias = bias or g.constant(np.zeros(x.shape[1]), x.dtype)
    return _normalise(g, "GroupNormalization", x, weight, bias, eps=eps, num_groups=num_groups)


@table.lowers("layer_norm")
def layer_norm(
    g: Graph,
    x: Value,
    weight: Value | None = None,
    bias: Value | None = None,
    *,
    normalized_shape: Ints,
    eps: float,
) -> Value:
    weight = weight or g.constant(np.ones(normalized_shape), x.dtype)
    return _normalise(g, "LayerNormalization", x, weight, bias, eps=eps, axis=-len(normalized_shape))


@table.lowers("rms_norm")
def rms_norm(g: Graph, x: Value, weight: Value | None = None, *, normalized_shape: Ints, eps: float) -> Value:
    weight = weight or g.constant(np.ones(normalized_shape), x.dtype)
    return _normalise(g, "RMSNormalization", x, weight, eps=eps, axis=-len(normalized_shape))


@table.lowers("scaled_dot_product_attention")
def attention(
    g: Graph,
    query: Value,
    key: Value,
    value: Value,
    attn_mask: Value | None = None,
    *,
    is_causal: bool,
    scale: float | None,
) -> Value:
    if query.rank not in (3, 4):
        raise NotImplementedError("ONNX's Attention takes a batch axis and at most one axis of heads")
    heads = 1 if query.rank == 3 else None
    if heads and attn_mask is not None and attn_mask.rank == 3:
        # A mask lines up with (batch, heads, queries, keys) even where the operands have no axis of heads.
        attn_mask = g.op("Unsqueeze", attn_mask, [1])
    return g.op(
        "Attention",
        query,
        key,
        value,
        attn_mask,
        is_causal=is_causal,
        scale=None if scale is None else float_attribute(scale, query.dtype),
        q_num_heads=heads,
        kv_num_heads=heads,
    )
