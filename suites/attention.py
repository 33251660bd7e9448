"""Scaled dot-product attention."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from ..harness.allowed import Allowed, add, multiply, rounded, summed
from ..harness.domains import Domain, chained, finite, headroom, magnitude_up_to, sparing
from ..harness.draw import Draw, ShapeClass
from ..harness.dtypes import FLOATS, Array, bits, float_format
from ..harness.errors import require
from ..harness.op import Attr, Call, Op, call
from ..harness.program import TensorType
from .signatures import broadcast_shape
from .softmax import probabilities


def _draw(d: Draw) -> Call:
    kind = d.plan.shapes
    if d.existing is not None:
        query = d.first(3, 4, empty=False, most=1200)
    else:
        batch = 0 if kind is ShapeClass.EMPTY else d.choice((1, 2))
        heads = (d.choice((1, 2, 3)),) if d.chance(0.85) else ()
        depth = min(d.plan.width, 65) if kind is ShapeClass.VECTOR else d.choice((4, 8, 2, 16, 3, 1))
        query = d.tensor(batch, *heads, d.extent(9), depth)
        if kind is ShapeClass.BLOCK:
            query = d.tensor(1, 1, min(d.plan.width, 67), depth)
    *lead, queries, depth = query.shape
    keys = d.extent(33) if d.chance(0.7) else queries
    if kind is ShapeClass.LONG and query.size <= 200:
        keys = d.choice((129, 257, 513) if query.size <= 16 else (65, 129))
    operands = [query, d.tensor(*lead, keys, depth), d.tensor(*lead, keys, d.choice((depth, d.extent(9))))]
    masking = d.choice((None, "causal", "bool", d.dtype))
    if masking not in (None, "causal"):
        operands.append(d.tensor(*d.broadcast_from(tuple(lead)), queries, keys, dtype=masking))
    return call(*operands, is_causal=masking == "causal", scale=d.choice((None, None, 0.25, 1.0, 0.0625)))


def _infer(
    query: TensorType,
    key: TensorType,
    value: TensorType,
    attn_mask: TensorType | None = None,
    *,
    is_causal: bool,
    scale: float | None,
) -> TensorType:
    require(query.rank == key.rank == value.rank >= 2, "needs operands of one rank, 2 or more")
    fits = query.shape[:-2] == key.shape[:-2] and query.shape[-1] == key.shape[-1]
    require(fits and key.shape[:-1] == value.shape[:-1], "needs (..., L, E), (..., S, E) and (..., S, V)")
    require(all(key.shape[-2:]), "needs at least one key, of at least one element")
    require(scale is None or scale > 0, "scale must be positive")
    if attn_mask is not None:
        scores = (*query.shape[:-1], key.shape[-2])
        require(not is_causal, "takes attn_mask or is_causal, not both")
        require(attn_mask.dtype in ("bool", query.dtype), "attn_mask must be bool or of the query's dtype")
        require(broadcast_shape(attn_mask.shape, scores) == scores, f"attn_mask must fit {list(scores)}")
    return query.shaped((*query.shape[:-1], value.shape[-1]))


def _scores(query: Allowed, key: Allowed, scale: float | None) -> Allowed:
    """The scale may multiply the products, or the query first, or both operands as its square root."""
    depth, wide = query.shape[-1], float_format(query.dtype).wide
    factor = rounded(np.asarray(1 / np.sqrt(wide(depth)) if scale is None else wide(scale)), query.dtype, 2)
    products = summed(lambda q, k: q @ k.swapaxes(-1, -2), query, key, terms=depth, roundings=2, divisor=1)
    return multiply(products, factor)


def _attend(
    query: Allowed,
    key: Allowed,
    value: Allowed,
    attn_mask: Allowed | None = None,
    *,
    is_causal: bool,
    scale: float | None,
) -> Allowed:
    """A row with every key masked is undefined. So is a head with infinity or NaN among its keys or values,
    which a kernel may skip under a mask or multiply by zero.
    """
    scores, keys = _scores(query, key, scale), key.shape[-2]
    if is_causal:
        attn_mask = Allowed.exact(np.tri(query.shape[-2], keys, dtype=bool))
    if attn_mask is not None and attn_mask.dtype == "bool":
        scores = replace(scores, value=scores.value + np.where(attn_mask.value, 0, -np.inf))
    elif attn_mask is not None:
        scores = add(scores, attn_mask)
    weights = probabilities(scores, axis=-1).settled()
    # An online kernel sums unnormalised weights, rescales the sum as it goes, and divides last.
    result = summed(np.matmul, weights, value, terms=2 * keys, roundings=1)
    largest = np.abs(value.value).sum(-2, keepdims=True) + (0 * key.value).sum((-1, -2), keepdims=True)
    closed = np.all(scores.value == -np.inf, -1, keepdims=True)
    infinite = np.isinf(query.value).any(-1, keepdims=True)
    return result.unchecked(closed | infinite | ~(largest <= float_format(query.dtype).max))


def _open_a_key(stack: Array, rng: Generator) -> Array:
    """Masks in which each row leaves some key open. One that is added closes a quarter of the others."""
    opened = np.arange(stack.shape[-1]) == rng.integers(0, stack.shape[-1], (*stack.shape[:-1], 1))
    if stack.dtype == bool:
        return stack | opened
    return np.where(opened | (rng.random(stack.shape) < 0.75), stack, -np.inf)


def _domains(
    query: TensorType, key: TensorType, value: TensorType, *_: TensorType, **__: object
) -> list[Domain]:
    """Scores can overflow a bare `exp`, yet are small enough that their rounding leaves the result sharp."""
    moderate = magnitude_up_to(32 if bits(query.dtype) > 16 else 4, strict=True)
    # Only scores in the tens of thousands show a mask that adds a finite number.
    factors = sparing(moderate, 1024) if bits(query.dtype) > 16 else moderate
    no_infinity = Domain(lambda stack, rng: np.where(np.isinf(stack), stack.dtype.type(1), stack))
    return [
        chained(no_infinity, factors),
        chained(finite, factors),
        chained(finite, headroom(value, 2 * key.shape[-2])),
        chained(finite, moderate, Domain(_open_a_key)),
    ]


scaled_dot_product_attention = Op(
    name="scaled_dot_product_attention",
    family="nn",
    summary="softmax(query @ key.T * scale + attn_mask) @ value; a bool mask is true where a key takes part",
    dtypes=FLOATS,
    operands="query key value attn_mask?",
    auxiliary=("attn_mask",),
    attrs={"is_causal": Attr(bool, False), "scale": Attr(float | None, None)},
    draw=_draw,
    infer=_infer,
    reference=_attend,
    domains=_domains,
)
