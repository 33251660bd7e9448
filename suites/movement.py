"""The constructor for ops that only rearrange, pick or repeat the elements of their operands."""

from collections.abc import Callable, Sequence
from typing import Any

from ..harness.allowed import Allowed
from ..harness.draw import Draw
from ..harness.dtypes import REALS, Array
from ..harness.errors import require
from ..harness.op import Call, Op
from ..harness.program import Shape, TensorType

LARGEST_DRAWN = 20_000
"""The most elements that an op which grows its operand aims to produce."""


def movement(
    name: str,
    summary: str,
    draw: Callable[[Draw], Call],
    infer: Callable[..., TensorType | list[TensorType]],
    reference: Callable[..., Allowed | list[Allowed]],
    **fields: Any,
) -> Op:
    """An op of the shape family on one operand of any real dtype, unless `fields` say otherwise."""
    fields = {"family": "shape", "dtypes": REALS, "operands": "x"} | fields
    return Op(name=name, summary=summary, draw=draw, infer=infer, reference=reference, **fields)


def moving(move: Callable[..., Array]) -> Callable[..., Allowed]:
    """The reference that applies a function of one array and the attributes to values and bounds alike."""
    return lambda x, **attrs: x.moved(lambda part: move(part, **attrs))


def spliced(shape: Shape, axis: int, *extents: int) -> Shape:
    """The shape with `extents` in place of one axis, which is counted from the front."""
    return (*shape[:axis], *extents, *shape[axis + 1 :])


def require_not_negative(name: str, values: Sequence[int]) -> None:
    require(all(value >= 0 for value in values), f"{name} must not be negative, but got {list(values)}")
