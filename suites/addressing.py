"""Index operands of the ops that search and scatter: their types, their valid values and their domains."""

import math

import numpy as np
from numpy.random import Generator

from ..harness.domains import Domain
from ..harness.draw import Draw
from ..harness.dtypes import Array
from ..harness.errors import require
from ..harness.program import Shape, TensorType

INDEX_DTYPES = ("int64", "int32")


def draw_indices(d: Draw, *shape: int) -> TensorType:
    return TensorType(d.choice(INDEX_DTYPES), shape)


def require_indices(tensor: TensorType, name: str) -> None:
    require(tensor.dtype in INDEX_DTYPES, f"{name} must be int32 or int64, but is {tensor.dtype}")


def require_addressable(indices: TensorType, *extents: int) -> None:
    require(all(extents) or not indices.size, "an index cannot point into an empty axis")


def require_within(positions: Array, low: int | Array, high: int | Array) -> None:
    """From `low` up to, but not including, `high`."""
    if not np.all((positions >= low) & (positions < high)):
        require(False, f"an index is out of range: each must be at least {low} and below {high}")


def wrapped(positions: Array, extent: int | Array) -> Array:
    """Positions that may count from the end, counted from the front."""
    require_within(positions, -extent, extent)
    return np.where(positions < 0, positions + extent, positions).astype(np.int64)


def dealt(rng: Generator, shape: Shape, slots: int) -> Array:
    """Positions below `slots`, which repeat along the last axis only once all have been used."""
    count, slots = shape[-1], max(slots, 1)
    deck = np.broadcast_to(np.arange(max(count, slots)) % slots, (*shape[:-1], max(count, slots)))
    return rng.permuted(deck, axis=-1)[..., :count]


def _spread(rng: Generator, shape: Shape, slots: int) -> Array:
    """In half of the input sets positions repeat as little as they can, and in the others by chance."""
    evenly = rng.random((shape[0], *(1,) * (len(shape) - 1))) < 0.5
    return np.where(evenly, dealt(rng, shape, slots), rng.integers(0, max(slots, 1), shape))


def _some_from_the_end(rng: Generator, positions: Array, extent: int | Array) -> Array:
    """In a third of the input sets, half of the positions are negative."""
    chosen = rng.random((len(positions), *(1,) * (positions.ndim - 1))) < 1 / 3
    return positions - extent * (chosen & (rng.random(positions.shape) < 0.5))


def targets_along(axis: int, extent: int) -> Domain:
    """Positions on an axis of `extent` elements, for an operand that runs along it on its own `axis`."""

    def fit(stack: Array, rng: Generator) -> Array:
        positions = _spread(rng, np.moveaxis(stack, axis + 1, -1).shape, extent)
        return _some_from_the_end(rng, np.moveaxis(positions, -1, axis + 1), extent)

    return Domain(fit)


def coordinates_in(shape: Shape) -> Domain:
    """Coordinates on the operand's last axis, of elements of a tensor of this shape."""

    def fit(stack: Array, rng: Generator) -> Array:
        if not stack.size:
            return stack
        flat = _spread(rng, (len(stack), math.prod(stack.shape[1:-1])), math.prod(shape))
        coordinates = np.stack(np.unravel_index(flat.ravel(), shape), -1).reshape(stack.shape)
        return _some_from_the_end(rng, coordinates, np.array(shape))

    return Domain(fit)
