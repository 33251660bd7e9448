from ....harness.lowering import Lowerings
from ..graph import Graph, Ints, Value

table = Lowerings()

_SAMPLING = {
    "nearest": ("nearest", "asymmetric", "floor"),
    "nearest-exact": ("nearest", "half_pixel", "round_prefer_ceil"),
    "bilinear": ("linear", "half_pixel", None),
}
"""Resize's mode, coordinate transformation and rounding."""


@table.lowers("resize")
def resize(g: Graph, x: Value, *, size: Ints, mode: str, align_corners: bool) -> Value:
    kind, coordinates, rounding = _SAMPLING[mode]
    return g.op(
        "Resize",
        x,
        None,
        None,
        x.shape[:2] + size,
        mode=kind,
        coordinate_transformation_mode="align_corners" if align_corners else coordinates,
        nearest_mode=rounding,
    )


@table.lowers("affine_grid")
def affine_grid(g: Graph, theta: Value, *, size: Ints, align_corners: bool) -> Value:
    return g.op("AffineGrid", theta, size, align_corners=align_corners)


table.lacks("affine_grid_grad", reason="ONNX's default domain has no gradient ops")
table.lacks("extract_volume_patches", reason="ONNX has Col2Im, but no op that extracts patches")
table.lacks("get_valid_counts", reason="ONNX has no such op")
table.lacks(
    "non_max_suppression",
    reason="ONNX's NonMaxSuppression gives indices from a score per class, with no top_k or valid count",
)
