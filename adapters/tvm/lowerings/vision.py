import math

from ....harness.lowering import Lowerings
from ..builder import emit_te, fields, reshaped, shape_of
from ..framework import Expr, Ints, R, topi

table = Lowerings()


@table.lowers("get_valid_counts")
def get_valid_counts(data: Expr, *, score_threshold: float, id_index: int, score_index: int) -> list[Expr]:
    """Relax counts and indexes in int32."""
    counts, rows, indices = fields(R.vision.get_valid_counts(data, score_threshold, id_index, score_index))
    return [R.astype(counts, "int64"), rows, R.astype(indices, "int64")]


@table.lowers("non_max_suppression")
def non_max_suppression(
    data: Expr,
    valid_count: Expr,
    *,
    iou_threshold: float,
    force_suppress: bool,
    top_k: int,
    max_output_size: int,
) -> Expr:
    return R.vision.non_max_suppression(
        data,
        R.astype(valid_count, "int32"),
        R.zeros(shape_of(data)[:2], "int32"),  # read only for return_indices
        max_output_size,
        iou_threshold,
        force_suppress,
        top_k,
        return_indices=False,
        invalid_to_bottom=True,
    )


@table.lowers("resize")
def resize(x: Expr, *, size: Ints, mode: str, align_corners: bool) -> Expr:
    if mode == "bilinear":
        coordinates = "align_corners" if align_corners else "half_pixel"
        return R.image.resize2d(x, size, method="linear", coordinate_transformation_mode=coordinates)
    coordinates, rounding = (
        ("asymmetric", "floor") if mode == "nearest" else ("half_pixel", "round_prefer_ceil")
    )
    return R.image.resize2d(
        x,
        size,
        method="nearest_neighbor",
        coordinate_transformation_mode=coordinates,
        rounding_method=rounding,
    )


@table.lowers("affine_grid")
def affine_grid(theta: Expr, *, size: Ints, align_corners: bool) -> Expr:
    """Relax puts the coordinates on axis 1."""
    return R.permute_dims(R.image.affine_grid(theta, size[2:], align_corners), [0, *range(2, len(size)), 1])


@table.lowers("extract_volume_patches", composed=True, when=lambda site: site.attrs["padding"] == "valid")
def extract_volume_patches(x: Expr, *, kernel_size: Ints, stride: Ints, padding: str) -> Expr:
    windows = emit_te(topi.sliding_window, x, 2, kernel_size, stride)
    batch, channels, *counts = shape_of(windows)[:5]
    by_offset = R.permute_dims(windows, [0, 5, 6, 7, 1, 2, 3, 4])
    return reshaped(by_offset, [batch, math.prod(kernel_size) * channels, *counts])


table.lacks("extract_volume_patches", reason="TOPI's sliding_window does not pad")
table.lacks("affine_grid_grad", reason="Relax registers no gradient for affine_grid")
