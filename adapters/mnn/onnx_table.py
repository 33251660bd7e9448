"""The shared ONNX lowerings, as MNN's converter reads them."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from ...harness.lowering import Lowering, Lowerings, Site
from ...harness.program import Program
from .. import onnx

OPSET = 22
"""The converter takes any opset and reads every one alike, so it is not given what later ones added."""

BAKED = "baked-weights"
"""Under a lowering of this name, the model is converted for each input set, with its weights as constants."""

_FIRST_WEIGHT = {
    **dict.fromkeys(("batch_norm", "conv2d", "conv_transpose2d", "layer_norm", "linear", "matmul"), 1),
    **dict.fromkeys(("quantize_linear", "dequantize_linear"), 1),
    "gru": 2,
    "lstm": 3,
}
"""Where weights start among the operands. The converter takes other kernels for constants, or needs them."""

_GAPS = {
    "affine_grid": "MNN's converter has no AffineGrid",
    "dropout": "MNN has no kernel for a Dropout that its converter leaves in",
    "group_norm": "MNN's converter has no GroupNormalization",
    "mish": "MNN's converter has no Mish",
    "rms_norm": "MNN's converter has no RMSNormalization",
    "rs_pclip": f"ONNX's BitShift takes no signed integers up to opset {OPSET}",
    "scaled_dot_product_attention": "MNN's converter has no Attention",
}


def _derived() -> Lowerings:
    table = Lowerings(onnx.table)
    for op, reason in _GAPS.items():
        table.by_op.pop(op, None)
        table.lacks(op, reason=reason)
    table.by_op["silu"] = [lowering for lowering in table.by_op["silu"] if lowering.composed]  # no Swish
    for op, first in _FIRST_WEIGHT.items():
        fed = table.by_op[op][0]
        table.add(replace(fed, name=BAKED, when=_has_fed_weights(fed, first)))
    return table


def _has_fed_weights(fed: Lowering, first: int) -> Callable[[Site], object]:
    return lambda site: not all(site.constant[first:]) and (fed.when is None or fed.when(site))


def baked_inputs(program: Program, lowerings: Sequence[Lowering]) -> list[str]:
    """The run-time inputs that the converter is given as constants."""
    weights = {
        name
        for node, lowering in zip(program.nodes, lowerings)
        if lowering.name == BAKED
        for name in node.args[_FIRST_WEIGHT[node.op] :]
    }
    return [name for name in program.inputs if name in weights]


table = _derived()
