"""Where MindSpore has no CPU kernel for a dtype, and silently casts to another that has one.

A result there says nothing of the dtype under test, so it is neither a pass nor a fault. The tables come
from the casts that MindSpore 2.10 logs under `MS_SUBMODULE_LOG_v={KERNEL:0}`, which a test reads too.
"""

from collections.abc import Sequence

from ...harness.lowering import Lowering
from ...harness.program import Node, Program

_STAND_INS = {"float16": "float32", "float64": "float32", "int16": "int32", "int64": "int32"}

_CAST = {
    "float16": """
        abs affine_grid band_part batch_norm ceil clip conv2d conv_transpose2d elu exp floor gelu
        in_top_k leaky_relu linear log_softmax logaddexp logsumexp lstm lstm_grad matmul max mean min minimum
        mish pow prod real reciprocal reverse_sequence rms_norm round scaled_dot_product_attention softplus
        strided_slice_grad sum tanh update_cache var vector_norm
        broadcast_to/DynamicBroadcastTo gru/default gru_grad/default masked_select_grad/summed pad/Pad
        concat_offset/ConcatOffset
    """,
    "float64": """
        coalesce fill_diagonal log_softmax logspace lstm lstm_grad mish softplus sort update_cache var
        arange/default broadcast_to/DynamicBroadcastTo depth_to_space/DepthToSpace
    """,
    "int16": """
        diag update_cache fmod/Mod broadcast_to/DynamicBroadcastTo strided_slice_grad/SliceGrad
    """,
    "int64": "strided_slice_grad/SliceGrad",
}
"""By dtype: ops, or `op/lowering` where only that lowering is cast."""


def require_kernels(program: Program, lowerings: Sequence[Lowering]) -> None:
    """Decline a program that MindSpore would compute in another dtype."""
    for node, lowering in zip(program.nodes, lowerings):
        for dtype in _dtypes_of(program, node):
            if {node.op, f"{node.op}/{lowering.name}"} & set(_CAST.get(dtype, "").split()):
                raise NotImplementedError(
                    f"MindSpore has no {dtype} CPU kernel for {node.op}: it computes in {_STAND_INS[dtype]}"
                )


def _dtypes_of(program: Program, node: Node) -> list[str]:
    return sorted({program.types[name].dtype for name in (*node.args, *node.out)})
