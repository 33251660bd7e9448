"""Ops at the shapes of real models, at batch size 1, and the arithmetic that products take."""

import math
from typing import Any

from ..harness.op import Layer
from ..harness.program import Shape


def _layers(model: str, *rows: tuple[str, str, list[Shape], dict[str, Any], int]) -> list[Layer]:
    return [Layer(model, *row) for row in rows]


def _window(stride: int, padding: int) -> dict[str, Any]:
    return {"stride": (stride, stride), "padding": (padding,) * 4}


_RESNET = _layers(
    "ResNet-50",
    ("stem", "conv2d", [(1, 3, 224, 224), (64, 3, 7, 7)], _window(2, 3), 1),
    ("stem pool", "max_pool2d", [(1, 64, 112, 112)], {"kernel_size": (3, 3)} | _window(2, 1), 0),
    ("stage 1, 1x1", "conv2d", [(1, 256, 56, 56), (64, 256, 1, 1)], {}, 1),
    ("stage 3, 3x3", "conv2d", [(1, 256, 14, 14), (256, 256, 3, 3)], _window(1, 1), 1),
    ("norm", "batch_norm", [(1, 64, 56, 56), *[(64,)] * 4], {}, 4),
    ("residual", "add", [(1, 256, 56, 56)] * 2, {}, 0),
    ("activation", "relu", [(1, 256, 56, 56)], {}, 0),
    ("global pool", "mean", [(1, 2048, 7, 7)], {"axis": (2, 3)}, 0),
    ("classifier", "linear", [(1, 2048), (1000, 2048), (1000,)], {}, 2),
)

# 128 tokens, a width of 768, and 12 heads of 64.
_BERT = _layers(
    "BERT-base",
    ("projection", "linear", [(1, 128, 768), (768, 768), (768,)], {}, 2),
    ("split heads", "permute_dims", [(1, 128, 12, 64)], {"axes": (0, 2, 1, 3)}, 0),
    ("scores", "matmul", [(1, 12, 128, 64), (1, 12, 64, 128)], {}, 0),
    ("mask", "add", [(1, 12, 128, 128), (1, 1, 1, 128)], {}, 0),
    ("weights", "softmax", [(1, 12, 128, 128)], {}, 0),
    ("norm", "layer_norm", [(1, 128, 768), (768,), (768,)], {"normalized_shape": (768,)}, 2),
    ("activation", "gelu", [(1, 128, 3072)], {}, 0),
)


def _decoder(phase: str, tokens: int, context: int) -> list[Layer]:
    """SmolLM-135M, a Llama: a width of 576, 9 heads of 64, and a feed-forward width of 1,536."""
    heads = [(1, 9, length, 64) for length in (tokens, context, context)]
    return _layers(
        f"decoder, {phase}",
        ("norm", "rms_norm", [(1, tokens, 576), (576,)], {"normalized_shape": (576,)}, 1),
        ("attention", "scaled_dot_product_attention", heads, {"is_causal": tokens > 1}, 0),
        ("up projection", "linear", [(1, tokens, 576), (1536, 576)], {}, 1),
        ("activation", "silu", [(1, tokens, 1536)], {}, 0),
        ("gate", "multiply", [(1, tokens, 1536)] * 2, {}, 0),
    )


_NEXT_TOKEN = _layers(
    "decoder, one token",
    ("cache append", "concat", [(1, 3, 511, 64), (1, 3, 1, 64)], {"axis": 2}, 0),
    ("probabilities", "softmax", [(1, 49152)], {}, 0),
    ("greedy choice", "argmax", [(1, 49152)], {"axis": -1}, 0),
)

LAYERS = [*_RESNET, *_BERT, *_decoder("prefill", 128, 128), *_decoder("one token", 1, 512), *_NEXT_TOKEN]

# A multiply-add counts as two, by the direct algorithm, whatever a kernel really does.
FLOPS = {
    "matmul": lambda out, x, y: 2 * out.size * x.shape[-1],
    "linear": lambda out, x, *_: 2 * out.size * x.shape[-1],
    "conv2d": lambda out, x, w, *_: 2 * out.size * math.prod(w.shape[1:]),
    "conv_transpose2d": lambda out, x, w, *_: 2 * x.size * math.prod(w.shape[1:]),
    "scaled_dot_product_attention": lambda out, query, key, *_: 2 * (query.size + out.size) * key.shape[-2],
}
