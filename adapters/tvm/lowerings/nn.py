import math

from ....harness.lowering import Lowerings
from ..builder import dtype_of, fields, reshaped, scalar, shape_of
from ..framework import Expr, Ints, R, tirx

table = Lowerings()

table.directly("tvm.relax.op", matmul="matmul", linear="linear")


def _with_bias(images: Expr, bias: Expr | None) -> Expr:
    return images if bias is None else R.add(images, R.expand_dims(bias, [1, 2]))


@table.lowers("conv2d")
def conv2d(
    x: Expr, w: Expr, bias: Expr | None = None, *, stride: Ints, padding: Ints, dilation: Ints, groups: int
) -> Expr:
    return _with_bias(R.nn.conv2d(x, w, stride, padding, dilation, groups), bias)


@table.lowers("conv_transpose2d")
def conv_transpose2d(
    x: Expr,
    w: Expr,
    bias: Expr | None = None,
    *,
    stride: Ints,
    padding: Ints,
    dilation: Ints,
    groups: int,
    output_padding: Ints,
) -> Expr:
    return _with_bias(R.nn.conv2d_transpose(x, w, stride, padding, output_padding, dilation, groups), bias)


@table.lowers("max_pool2d")
def max_pool2d(
    x: Expr, *, kernel_size: Ints, stride: Ints | None, padding: Ints, ceil_mode: bool, dilation: Ints
) -> Expr:
    return R.nn.max_pool2d(x, kernel_size, stride or kernel_size, padding, dilation, ceil_mode)


@table.lowers("avg_pool2d")
def avg_pool2d(
    x: Expr,
    *,
    kernel_size: Ints,
    stride: Ints | None,
    padding: Ints,
    ceil_mode: bool,
    count_include_pad: bool,
) -> Expr:
    return R.nn.avg_pool2d(
        x, kernel_size, stride or kernel_size, padding, (1, 1), ceil_mode, count_include_pad
    )


table.directly("tvm.relax.op", adaptive_avg_pool2d="nn.adaptive_avg_pool2d")


@table.lowers("batch_norm")
def batch_norm(x: Expr, mean: Expr, var: Expr, weight: Expr, bias: Expr, *, eps: float) -> Expr:
    return fields(R.nn.batch_norm(x, weight, bias, mean, var, axis=1, epsilon=eps, training=False))[0]


def _affine(x: Expr, shape: Ints, weight: Expr | None, bias: Expr | None) -> tuple[Expr, Expr]:
    """Relax's norms always take a weight and a bias."""
    return (
        R.ones(shape, dtype_of(x)) if weight is None else weight,
        R.zeros(shape, dtype_of(x)) if bias is None else bias,
    )


@table.lowers("layer_norm")
def layer_norm(
    x: Expr, weight: Expr | None = None, bias: Expr | None = None, *, normalized_shape: Ints, eps: float
) -> Expr:
    axes = list(range(-len(normalized_shape), 0))
    return R.nn.layer_norm(x, *_affine(x, normalized_shape, weight, bias), axes, eps)


@table.lowers("rms_norm")
def rms_norm(x: Expr, weight: Expr | None = None, *, normalized_shape: Ints, eps: float) -> Expr:
    axes = list(range(-len(normalized_shape), 0))
    return R.nn.rms_norm(x, _affine(x, normalized_shape, weight, None)[0], axes, eps)


@table.lowers("group_norm")
def group_norm(
    x: Expr, weight: Expr | None = None, bias: Expr | None = None, *, num_groups: int, eps: float
) -> Expr:
    weight, bias = _affine(x, (shape_of(x)[1],), weight, bias)
    return R.nn.group_norm(x, weight, bias, num_groups, 1, list(range(2, x.ty.ndim)), eps)


def _by_step_and_head(x: Expr) -> Expr:
    """From (batch..., steps, features) to Relax's (batch, steps, heads, features)."""
    *batch, steps, features = shape_of(x)
    return R.permute_dims(
        reshaped(x, [math.prod(batch[:-1]), math.prod(batch[-1:]), steps, features]), [0, 2, 1, 3]
    )


@table.lowers("scaled_dot_product_attention")
def attention(
    query: Expr, key: Expr, value: Expr, mask: Expr | None = None, *, is_causal: bool, scale: float | None
) -> Expr:
    *batch, steps, _ = shape_of(query)
    *_, keys, features = shape_of(value)
    operands = [_by_step_and_head(operand) for operand in (query, key, value)]
    options = {
        "scale": None if scale is None else tirx.FloatImm(dtype_of(query), scale),
        "causal_mask": "TopLeft" if is_causal else None,
    }
    if mask is None:
        result = R.nn.attention(*operands, **options)
    else:
        if dtype_of(mask) == "bool":
            mask = R.where(mask, scalar(0, query), scalar(-math.inf, query))
        bias = R.broadcast_to(mask, [*batch, steps, keys])
        bias = reshaped(bias, [math.prod(batch[:-1]), math.prod(batch[-1:]), steps, keys])
        result = R.nn.attention_bias(*operands, bias, **options)
    return reshaped(R.permute_dims(result, [0, 2, 1, 3]), [*batch, steps, features])


table.lacks("lstsq", reason="TVM has no solver or matrix factorisation")
table.lacks("gru", "gru_grad", "lstm_grad", reason="Relax has no recurrent ops")
table.lacks("lstm", reason="Relax has no recurrent ops, and TOPI's lstm is a te.scan, which TVM cannot lower")
table.lacks("generate_eod_mask", "no_repeat_ngram", reason="TVM has no ops on sequences of tokens")
