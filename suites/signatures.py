"""Attribute types and shape rules that several families share."""

from collections.abc import Sequence
from typing import Literal, TypeAlias

from ..harness.dtypes import DTYPES
from ..harness.errors import require
from ..harness.op import Attr
from ..harness.program import Shape, TensorType

Ints: TypeAlias = tuple[int, ...]
Axes: TypeAlias = Ints | None
"""None means every axis, and () none."""
Number: TypeAlias = int | float

DtypeName = Literal[DTYPES]  # pyright: ignore[reportInvalidTypeForm]

REDUCTION_ATTRS = {"axis": Attr(Axes, None), "keepdims": Attr(bool, False)}


def axis_in(axis: int, rank: int) -> int:
    """The axis, counted from the front."""
    require(-rank <= axis < rank, f"axis {axis} is out of range for rank {rank}")
    return axis % rank


def axes_in(axes: Sequence[int] | None, rank: int) -> Ints:
    """Distinct axes, counted from the front; all of them for None."""
    found = tuple(range(rank)) if axes is None else tuple(axis_in(axis, rank) for axis in axes)
    require(len(set(found)) == len(found), f"an axis is repeated in {list(axes or ())}")
    return found


def broadcast_shape(*shapes: Shape) -> Shape:
    if all(shape == shapes[0] for shape in shapes):
        return shapes[0]
    rank = max(map(len, shapes))
    result = []
    for extents in zip(*((1,) * (rank - len(shape)) + shape for shape in shapes)):
        stretched = set(extents) - {1}
        if len(stretched) > 1:
            require(False, f"shapes {' and '.join(str(list(shape)) for shape in shapes)} do not broadcast")
        result.append(stretched.pop() if stretched else 1)
    return tuple(result)


def same_type(x: TensorType, **_: object) -> TensorType:
    return x
