"""Attention and recurrent layers."""

from typing import Any

import numpy as np

from .activations import by_sign as sigmoid
from .hardware import double, single
from .kernel import Array, Plant
from .norms import three_passes

plant = Plant()

_ATTENTION = "scaled_dot_product_attention"


def _scores(query: Array, key: Array, mask: Array | None, is_causal: bool, scale: float | None) -> Array:
    scores = query @ key.swapaxes(-1, -2) * (scale or query.shape[-1] ** -0.5)
    if is_causal:
        mask = np.tri(*scores.shape[-2:], dtype=bool)
    if mask is None:
        return scores
    return scores + (np.where(mask, 0, -np.inf) if mask.dtype == bool else mask).astype(scores.dtype)


@plant.right(_ATTENTION)
def flash(query: Array, key: Array, value: Array, mask: Array | None = None, **attrs: Any) -> Array:
    scores = _scores(query, key, mask, **attrs)
    top = np.full((*scores.shape[:-1], 1), np.finfo(query.dtype).min)
    total = out = np.zeros_like(top)
    width = key.shape[-2] // 8 + 2
    for start in range(0, key.shape[-2], width):
        block = scores[..., start : start + width]
        before, top = top, np.maximum(top, block.max(-1, keepdims=True))
        weights, decay = np.exp(block - top), np.exp(before - top)
        total = total * decay + weights.sum(-1, keepdims=True)
        out = out * decay + weights @ value[..., start : start + width, :]
    return out / total


@plant.right(_ATTENTION, "float16")
def half_weights(query: Array, key: Array, value: Array, mask: Array | None = None, **attrs: Any) -> Array:
    weights = three_passes(_scores(single(query), single(key), mask, **attrs), axis=-1).astype(query.dtype)
    return (single(weights) @ single(value)).astype(query.dtype)


@plant.wrong(_ATTENTION)
def aligns_the_causal_mask_at_the_end(query: Array, key: Array, *rest: Array, **attrs: Any) -> Array:
    queries, keys = query.shape[-2], key.shape[-2]
    if attrs["is_causal"] and keys > queries:
        mask = np.tri(queries, keys, keys - queries, bool)
        return flash(query, key, rest[0], mask, is_causal=False, scale=attrs["scale"])
    return flash(query, key, *rest, **attrs)


@plant.wrong(_ATTENTION)
def masks_with_minus_10000(query: Array, key: Array, value: Array, *mask: Array, **attrs: Any) -> Array:
    added = [single(np.where(m, 0, -1e4)) if m.dtype == bool else m for m in mask]
    return flash(query, key, value, *added, **attrs)


@plant.wrong(_ATTENTION)
def scales_by_the_padded_depth(query: Array, *rest: Array, is_causal: bool, scale: float | None) -> Array:
    depth = query.shape[-1]
    padded = depth + -depth % 8 if depth > 32 else depth
    return flash(query, *rest, is_causal=is_causal, scale=scale or padded**-0.5)


def _gru(operands: tuple[Array, ...], resets_bias: bool) -> tuple[Array, Array]:
    x, h, w_ih, w_hh, b_ih, b_hh = operands
    steps, width = [], h.shape[1]
    for given in x @ w_ih.T + b_ih:
        held = h @ w_hh.T + b_hh
        reset, update = np.split(sigmoid((given + held)[:, : 2 * width]), 2, 1)
        escaped = 0 if resets_bias else (1 - reset) * b_hh[2 * width :]
        new = np.tanh(given[:, 2 * width :] + reset * held[:, 2 * width :] + escaped)
        h = (1 - update) * new + update * h
        steps.append(h)
    return np.stack(steps), h


@plant.right("gru")
def projects_all_steps_first(*operands: Array) -> tuple[Array, Array]:
    return _gru(operands, resets_bias=True)


@plant.wrong("gru")
def adds_the_bias_after_the_reset(*operands: Array) -> tuple[Array, Array]:
    return _gru(operands, resets_bias=False)


def _lstm(operands: tuple[Array, ...], cell_limit: float = np.inf) -> tuple[Array, ...]:
    x, h, c, w_ih, w_hh, b_ih, b_hh = operands
    weights, steps = np.concatenate([w_ih, w_hh], 1).T, []
    for given in x:
        admit, forget, new, emit = np.split(np.concatenate([given, h], 1) @ weights + (b_ih + b_hh), 4, 1)
        c = np.clip(sigmoid(forget) * c + sigmoid(admit) * np.tanh(new), -cell_limit, cell_limit)
        h = sigmoid(emit) * np.tanh(c)
        steps.append(h)
    return np.stack(steps), h, c


@plant.right("lstm")
def one_product_for_all_gates(*operands: Array) -> tuple[Array, ...]:
    return _lstm(operands)


@plant.right("lstm")
def lstm_in_double(*operands: Array) -> tuple[Array, ...]:
    return tuple(map(single, _lstm(tuple(map(double, operands)))))


@plant.wrong("lstm")
def clips_the_cell_at_50(*operands: Array) -> tuple[Array, ...]:
    return _lstm(operands, cell_limit=50)


@plant.wrong("lstm")
def updates_the_given_cell_state(*operands: Array) -> tuple[Array, ...]:
    y, h, c = _lstm(operands)
    operands[2][...] = c
    return y, h, c
