"""Writes of successive elements to the places where a mask is true."""

import math

import numpy as np
from numpy.random import Generator

from ..harness.allowed import Allowed, joined
from ..harness.domains import Domain, headroom
from ..harness.draw import Draw
from ..harness.dtypes import NUMBERS, REALS, Array
from ..harness.errors import require
from ..harness.op import Call, Op, call
from ..harness.program import TensorType
from .addressing import dealt
from .combining import slot_sums
from .signatures import broadcast_shape


def _require_mask(mask: TensorType) -> None:
    require(mask.dtype == "bool", f"mask must be bool, but is {mask.dtype}")


def _draw_masked_scatter(d: Draw) -> Call:
    x = d.first()
    mask = TensorType("bool", d.broadcast_from(x.shape) if d.chance(0.4) else x.shape)
    return call(x, mask, d.choice((x, d.tensor(x.size), d.tensor(x.size + 3))))


def _infer_masked_scatter(x: TensorType, mask: TensorType, _: TensorType) -> TensorType:
    _require_mask(mask)
    require(broadcast_shape(x.shape, mask.shape) == x.shape, f"{mask} does not broadcast to {x}")
    return x


def _masked_scatter(x: Allowed, mask: Allowed, source: Allowed) -> Allowed:
    chosen = np.broadcast_to(mask.value, x.shape)
    count = np.count_nonzero(chosen)
    require(
        count <= source.value.size, f"the mask takes {count} elements, but source has {source.value.size}"
    )

    def write(parts: list[Array]) -> Array:
        result = np.array(parts[0], np.result_type(*parts))
        result[chosen] = parts[1].ravel()[:count]
        return result

    return joined(write, [x, source])


masked_scatter = Op(
    name="masked_scatter",
    family="scatter",
    summary="x with the successive elements of source where the mask is true, in row-major order",
    dtypes=REALS,
    operands="x mask source",
    auxiliary=("mask",),
    draw=_draw_masked_scatter,
    infer=_infer_masked_scatter,
    reference=_masked_scatter,
    aliases=("MaskedScatter",),
)


def _stretch(operand: TensorType, other: TensorType) -> int:
    """How often each element of the operand is repeated when the two broadcast."""
    return max(math.prod(broadcast_shape(operand.shape, other.shape)) // max(operand.size, 1), 1)


def _draw_masked_select_grad(d: Draw) -> Call:
    x = d.first(most=4200)
    shape = d.broadcast_from(x.shape) if d.chance(0.3) else x.shape
    if x.rank < 5 and d.chance(0.4):
        shape = (d.integer(2, 3), *(2 if extent == 1 else extent for extent in x.shape))
    mask = TensorType("bool", shape)
    chosen = d.choice(((mask.size + 1) // 2, d.integer(0, mask.size), mask.size)) if x.size else 0
    return call(x, mask, d.tensor(chosen * _stretch(mask, x)))


def _infer_masked_select_grad(x: TensorType, mask: TensorType, dy: TensorType) -> TensorType:
    _require_mask(mask)
    broadcast_shape(x.shape, mask.shape)
    require(dy.rank == 1, f"dy must be a vector, but is {dy}")
    return x


def _masked_select_grad(x: Allowed, mask: Allowed, dy: Allowed) -> Allowed:
    places, chosen = np.broadcast_arrays(np.arange(x.value.size).reshape(x.shape), mask.value)
    targets = places[chosen]
    require(
        targets.size == dy.value.size, f"the mask selects {targets.size} elements, but dy has {dy.shape[0]}"
    )
    return slot_sums(dy, targets, x.value.size).reshape(x.shape)


def _masked_select_grad_domains(x: TensorType, mask: TensorType, dy: TensorType) -> list[Domain | None]:
    def exactly_enough(stack: Array, rng: Generator) -> Array:
        ranks = dealt(rng, (len(stack), mask.size), mask.size)
        return (ranks < dy.size // _stretch(mask, x)).reshape(stack.shape)

    terms = _stretch(x, mask)
    return [None, Domain(exactly_enough), headroom(dy, terms) if terms > 1 else None]


masked_select_grad = Op(
    name="masked_select_grad",
    family="scatter",
    summary="the gradient of masked_select: dy at the true places of zeros, summed where x was broadcast",
    dtypes=NUMBERS,
    operands="x mask dy",
    auxiliary=("mask",),
    draw=_draw_masked_select_grad,
    infer=_infer_masked_select_grad,
    reference=_masked_select_grad,
    domains=_masked_select_grad_domains,
    aliases=("MaskedSelectGrad",),
)
