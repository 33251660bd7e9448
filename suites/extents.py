"""Ops that read only their operands' shapes. They give int64."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..harness.allowed import Allowed
from ..harness.draw import Draw
from ..harness.op import Attr, Call, Op, call
from ..harness.program import Shape, TensorType
from .joining import draw_concat, infer_concat
from .signatures import broadcast_shape


def _of_shapes(
    name: str, summary: str, draw: Callable[[Draw], Call], function: Callable[..., Any], **fields: Any
) -> Op:
    """An op whose result is a function of its operands' shapes and its attributes."""

    def reference(*operands: Allowed | TensorType, **attrs: Any) -> Allowed:
        return Allowed.exact(np.array(function(*(operand.shape for operand in operands), **attrs), np.int64))

    def infer(*operands: TensorType, **attrs: Any) -> TensorType:
        return TensorType("int64", np.shape(function(*(operand.shape for operand in operands), **attrs)))

    fields = {"operands": "x", "family": "shape", "dtypes": ("float32", "int32", "int64", "float16")} | fields
    return Op(name=name, summary=summary, draw=draw, infer=infer, reference=reference, **fields)


def _offsets(*shapes: Shape, axis: int) -> list[list[int]]:
    rank = infer_concat(*(TensorType("", shape) for shape in shapes), axis=axis).rank
    starts = [sum(shape[axis] for shape in shapes[:part]) for part in range(len(shapes))]
    return [[start if place == axis % rank else 0 for place in range(rank)] for start in starts]


shape = _of_shapes(
    "shape", "the extents, as a vector", lambda d: call(d.first()), list, aliases=("DynamicShape",)
)
size = _of_shapes(
    "size", "the number of elements, as a scalar", lambda d: call(d.first()), math.prod, aliases=("Size",)
)
broadcast_shapes = _of_shapes(
    "broadcast_shapes",
    "the shape to which two tensors broadcast, as a vector",
    lambda d: call(*d.broadcasting(2)),
    broadcast_shape,
    operands="x y",
    aliases=("broadcast_shape",),
)
concat_offset = _of_shapes(
    "concat_offset",
    "a row for each operand, with the position at which it starts in their concatenation along `axis`",
    draw_concat,
    _offsets,
    operands="x*",
    attrs={"axis": Attr(int, 0)},
    aliases=("ConcatOffset", "ConcatOffsetV1"),
)
