"""Filters for detected boxes. A batch of images has a row per box; dropped rows become -1 at the end."""

import numpy as np
from numpy.random import Generator

from ..harness.allowed import Allowed, scalar
from ..harness.domains import Domain, indices
from ..harness.draw import Draw
from ..harness.dtypes import FLOATS, Array, float_format
from ..harness.errors import require
from ..harness.op import Attr, Call, Op, call
from ..harness.program import TensorType
from .addressing import dealt, require_indices, require_within
from .ordering import stable_order, tied

_IOU_MARGIN = 32 * 2.0**-24
"""Relative. An area takes 3 roundings; a + b - i at most 12 of the union, as a + b <= 2 * union; the quotient
5; and the threshold, which may be held as float32 in any dtype, 1. That is 21 roundoffs of float32."""


def _draw_get_valid_counts(d: Draw) -> Call:
    shape = d.existing.shape if d.existing else (d.choice((1, 2, 3)), d.shape(1, 1)[0], d.choice((6, 5, 2)))
    data = d.first(3, 3) if d.existing else d.tensor(*shape)
    score_index = d.integer(0, shape[2] - 1) if shape[2] < 2 or d.chance(0.4) else 1
    others = [column for column in range(shape[2]) if column != score_index]
    id_index = d.choice([*others[:1], -1, *others[-1:]])
    threshold = d.choice((0.0, 0.5, 1.0, -1.0))
    return call(data, score_threshold=threshold, id_index=id_index, score_index=score_index)


def _infer_get_valid_counts(
    data: TensorType, *, id_index: int, score_index: int, **_: object
) -> list[TensorType]:
    require(data.rank == 3, f"data must be (batch, boxes, columns), but is {data}")
    require(0 <= score_index < data.shape[2], f"score_index {score_index} is not a column")
    require(id_index < data.shape[2], f"id_index {id_index} is not a column")
    return [TensorType("int64", data.shape[:1]), data, TensorType("int64", data.shape[:2])]


def _get_valid_counts(
    data: Allowed, *, score_threshold: float, id_index: int, score_index: int
) -> list[Allowed]:
    scores = data.value[..., score_index]
    valid = scores > score_threshold
    if id_index >= 0:
        valid &= data.value[..., id_index] >= 0
    order = np.argsort(~valid, kind="stable")
    kept = np.take_along_axis(valid, order, 1)
    rows = np.where(kept[..., None], np.take_along_axis(data.value, order[..., None], 1), -1)
    # A kernel may round the threshold, to the dtype or to float32.
    roundings = (scalar(score_threshold, data.dtype).narrowed(), np.float32(score_threshold))
    doubtful = np.any([(scores > held) != (scores > score_threshold) for held in roundings], axis=(0, 2))
    return [
        Allowed.exact(valid.sum(1), "int64").unchecked(doubtful),
        Allowed(data.dtype, rows).unchecked(doubtful[:, None, None]),
        Allowed.exact(np.where(kept, order, -1), "int64").unchecked(doubtful[:, None]),
    ]


get_valid_counts = Op(
    name="get_valid_counts",
    family="vision",
    summary="the count, rows and indices of the boxes with a score over a threshold and an id from 0",
    dtypes=FLOATS,
    operands="data",
    attrs={"score_threshold": Attr(float, 0.0), "id_index": Attr(int, 0), "score_index": Attr(int, 1)},
    draw=_draw_get_valid_counts,
    infer=_infer_get_valid_counts,
    reference=_get_valid_counts,
    propagates=False,
    aliases=("vision.get_valid_counts",),
)


def _draw_suppression(d: Draw) -> Call:
    images, boxes = d.choice((1, 2, 1)), d.choice((3, 1, 1)) * d.shape(1, 1, most=40)[0]
    return call(
        d.shaped(images, boxes, 6),
        d.tensor(images, dtype="int32"),
        iou_threshold=d.choice((0.5, 0.3, 0.7, 0.1)),
        force_suppress=d.chance(),
        top_k=d.integer(1, boxes + 1) if d.chance(0.3) else -1,
        max_output_size=d.integer(1, boxes // 2 + 1) if d.chance(0.3) else -1,
    )


def _infer_suppression(
    data: TensorType,
    valid_count: TensorType,
    *,
    iou_threshold: float,
    top_k: int,
    max_output_size: int,
    **_: object,
) -> TensorType:
    require(data.rank == 3 and data.shape[2] == 6, f"data must be (batch, boxes, 6), but is {data}")
    require_indices(valid_count, "valid_count")
    require(valid_count.shape == data.shape[:1], "needs one valid_count for each image")
    require(0 < iou_threshold <= 1, "iou_threshold must be above 0 and at most 1")
    for limit in (top_k, max_output_size):
        require(limit == -1 or limit > 0, "top_k and max_output_size must be positive, or -1 for no limit")
    return data


def _areas(low: Array, high: Array) -> Array:
    return np.prod(np.maximum(high - low, 0), axis=-1)


def _survivors(
    rows: Array, threshold: float, across_classes: bool, limit: int
) -> tuple[list[int], int | None]:
    """The rows that are kept, in order, and how many are certain if rounding could decide the rest."""
    low, high = rows[:, 2:4], rows[:, 4:6]
    areas = _areas(low, high)
    shared = _areas(np.maximum(low[:, None], low), np.minimum(high[:, None], high))
    overlap = shared / (areas[:, None] + areas - shared) * (across_classes | (rows[:, :1] == rows[:, 0]))
    worst = np.zeros(len(rows))
    kept: list[int] = []
    certain = None
    for row in range(len(rows)):
        if len(kept) == limit:
            break
        if certain is None and abs(worst[row] - threshold) <= _IOU_MARGIN * threshold:
            certain = len(kept)
        if worst[row] < threshold:
            kept.append(row)
            worst = np.maximum(worst, overlap[row])
    return kept, certain


def _suppression(
    data: Allowed,
    valid_count: Allowed,
    *,
    iou_threshold: float,
    force_suppress: bool,
    top_k: int,
    max_output_size: int,
) -> Allowed:
    require_within(valid_count.value, 0, data.shape[1] + 1)
    form = float_format(data.dtype)
    result = np.full_like(data.value, -1)
    doubtful = np.zeros((*data.shape[:2], 1), bool)
    for image, count in enumerate(valid_count.value):
        rows = data.value[image, :count]
        sides = rows[:, 4:] - rows[:, 2:4]
        require(
            np.isfinite(rows).all() and np.all(sides > 0), "a valid box needs finite corners, the lower first"
        )
        require(np.all(rows[:, 1] > 0), "a valid box needs a positive score")
        require(np.all((rows[:, 0] >= 0) & (rows[:, 0] % 1 == 0)), "a class id must be a whole number from 0")
        rows = rows[stable_order(rows[:, 1], descending=True)]
        leading = rows if top_k < 0 else rows[:top_k]
        kept, certain = _survivors(leading, iou_threshold, force_suppress, max_output_size)
        result[image, : len(kept)] = rows[kept]
        if certain is not None:
            doubtful[image, certain:] = True
        if (ties := np.flatnonzero(tied(rows[:, 1])[: len(leading)])).size:
            doubtful[image, np.searchsorted(kept, ties[0]) :] = True
        if np.any((sides**2 < form.tiny * 2**24) | (sides**2 > form.max / 4)):
            doubtful[image] = True  # an area may underflow or overflow
    return Allowed(data.dtype, result).unchecked(doubtful)


def _crowded_boxes(stack: Array, rng: Generator) -> Array:
    """Boxes of a few classes that overlap to every degree, with distinct scores."""
    shape, per_image = stack.shape[:-1], (*stack.shape[:2], 1, 1)
    ids = rng.integers(0, rng.integers(1, 4, per_image), (*shape, 1))
    scores = (dealt(rng, shape, shape[-1]) + rng.uniform(0.25, 0.75, shape)) / max(shape[-1], 1)
    low = rng.uniform(-1, 1, (*shape, 2)) * rng.choice([0.1, 0.3, 1], per_image)
    corners = np.concatenate([low, low + rng.uniform(0.5, 1.5, low.shape)], -1)
    return np.concatenate([ids, scores[..., None], corners * rng.choice([0.25, 4, 300], per_image)], -1)


def _suppression_domains(data: TensorType, _: TensorType, **__: object) -> list[Domain]:
    boxes = data.shape[1]

    def counts(stack: Array, rng: Generator) -> Array:
        return np.where(rng.random(stack.shape) < 0.6, boxes, indices(boxes + 1).fit(stack, rng))

    return [Domain(_crowded_boxes), Domain(counts)]


non_max_suppression = Op(
    name="non_max_suppression",
    family="vision",
    summary="rows (id, score, x1, y1, x2, y2) by falling score, but for those that overlap a kept one",
    dtypes=("float32", "float64"),
    operands="data valid_count",
    auxiliary=("valid_count",),
    attrs={
        "iou_threshold": Attr(float, 0.5),
        "force_suppress": Attr(bool, False),
        "top_k": Attr(int, -1),
        "max_output_size": Attr(int, -1),
    },
    draw=_draw_suppression,
    infer=_infer_suppression,
    reference=_suppression,
    domains=_suppression_domains,
    propagates=False,
    aliases=("vision.non_max_suppression",),
)
