from functools import partial, reduce

import numpy as np

from ....harness.dtypes import FLOATS, numpy_dtype
from ....harness.errors import require
from ..schema import ELEMENT_TYPES
from .builder import Builder, Tensor, Translations, constant

table = Translations()

table.directly(
    Abs="abs",
    Add="add",
    And="logical_and",
    BitwiseAnd="bitwise_and",
    BitwiseOr="bitwise_or",
    BitwiseXor="bitwise_xor",
    Ceil="ceil",
    Cos="cos",
    Equal="equal",
    Erf="erf",
    Exp="exp",
    Expm1="expm1",
    Floor="floor",
    Greater="greater",
    GreaterOrEqual="greater_equal",
    HardSwish="hardswish",
    Identity="identity",
    Less="less",
    LessOrEqual="less_equal",
    Log="log",
    Log1p="log1p",
    Mish="mish",
    Mul="multiply",
    Neg="negative",
    Not="logical_not",
    Or="logical_or",
    Reciprocal="reciprocal",
    Relu="relu",
    Round="round",
    Sigmoid="sigmoid",
    Sign="sign",
    Sin="sin",
    Softplus="softplus",
    Sqrt="sqrt",
    Sub="subtract",
    Tanh="tanh",
    Where="where",
    Xor="logical_xor",
)


def scaled(b: Builder, x: Tensor, factor: float) -> Tensor:
    require(x.dtype in FLOATS or factor == 1, "it scales integers by a float")
    return x if factor == 1 else b.op("multiply", x, constant(factor, x.dtype))


def _fold(name: str, b: Builder, *inputs: Tensor) -> Tensor:
    return reduce(partial(b.op, name), inputs) if len(inputs) > 1 else b.op("identity", *inputs)


table["Max"] = partial(_fold, "maximum")
table["Min"] = partial(_fold, "minimum")


@table.of("Sum")
def sum_(b: Builder, *inputs: Tensor) -> Tensor:
    return b.op("add_n", *inputs) if len({x.shape for x in inputs}) == 1 else _fold("add", b, *inputs)


@table.of("Mean")
def mean(b: Builder, *inputs: Tensor) -> Tensor:
    return b.op("divide", _fold("add", b, *inputs), constant(len(inputs), inputs[0].dtype))


@table.of("Div")
def div(b: Builder, x: Tensor, y: Tensor) -> Tensor:
    return b.op("divide", x, y, rounding="none" if x.dtype in FLOATS else "trunc")


@table.of("Mod")
def mod(b: Builder, x: Tensor, y: Tensor, *, fmod: int) -> Tensor:
    return b.op("fmod" if fmod else "remainder", x, y)


@table.of("Pow")
def pow_(b: Builder, x: Tensor, y: Tensor) -> Tensor:
    if y.dtype != x.dtype:
        exponent = y.rearranged(lambda values: values.astype(numpy_dtype(x.dtype)))
        require(np.array_equal(exponent.array, y.array), f"the exponent does not fit {x.dtype}")
        y = exponent
    return b.op("pow", x, y)


@table.of("BitShift")
def bit_shift(b: Builder, x: Tensor, y: Tensor, *, direction: str) -> Tensor:
    return b.op(f"bitwise_{direction.lower()}_shift", x, y)


@table.of("BitwiseNot")
def bitwise_not(b: Builder, x: Tensor) -> Tensor:
    return b.op("bitwise_xor", x, constant(~np.zeros((), x.dtype), x.dtype))


@table.of("IsNaN")
def is_nan(b: Builder, x: Tensor) -> Tensor:
    return b.op("not_equal", x, x)


@table.of("Cast")
def cast(b: Builder, x: Tensor, *, to: int) -> Tensor:
    names = [dtype for dtype, code in ELEMENT_TYPES.items() if code == to]
    require(names, f"opconform has no dtype for ONNX's element type {to}")
    return b.op("astype", x, dtype=names[0])


@table.of("CastLike")
def cast_like(b: Builder, x: Tensor, like: Tensor) -> Tensor:
    require(like.dtype in ELEMENT_TYPES, f"opconform has no dtype {like.dtype}")
    return b.op("astype", x, dtype=like.dtype)


@table.of("Clip")
def clip(b: Builder, x: Tensor, low: Tensor | None = None, high: Tensor | None = None) -> Tensor:
    return b.op("clip", x, min=low and low.number(), max=high and high.number())


@table.of("Elu")
def elu(b: Builder, x: Tensor, *, alpha: float) -> Tensor:
    return b.op("elu", x, alpha=alpha)


@table.of("Selu")
def selu(b: Builder, x: Tensor, *, alpha: float, gamma: float) -> Tensor:
    return scaled(b, b.op("elu", x, alpha=alpha), gamma)


@table.of("Gelu")
def gelu(b: Builder, x: Tensor, *, approximate: str) -> Tensor:
    return b.op("gelu", x, approximate=approximate)


@table.of("LeakyRelu")
def leaky_relu(b: Builder, x: Tensor, *, alpha: float) -> Tensor:
    return b.op("leaky_relu", x, negative_slope=alpha)


@table.of("PRelu")
def prelu(b: Builder, x: Tensor, slope: Tensor) -> Tensor:
    return b.op("where", b.op("less", x, constant(0, x.dtype)), b.op("multiply", x, slope), x)


@table.of("ThresholdedRelu")
def thresholded_relu(b: Builder, x: Tensor, *, alpha: float) -> Tensor:
    return b.op("where", b.op("greater", x, constant(alpha, x.dtype)), x, constant(0, x.dtype))


@table.of("HardSigmoid")
def hard_sigmoid(b: Builder, x: Tensor, *, alpha: float, beta: float) -> Tensor:
    return b.op("clip", b.op("add", scaled(b, x, alpha), constant(beta, x.dtype)), min=0, max=1)


@table.of("Softsign")
def softsign(b: Builder, x: Tensor) -> Tensor:
    return b.op("divide", x, b.op("add", b.op("abs", x), constant(1, x.dtype)))


@table.of("Swish")
def swish(b: Builder, x: Tensor, *, alpha: float) -> Tensor:
    return b.op("silu", x) if alpha == 1 else b.op("multiply", x, b.op("sigmoid", scaled(b, x, alpha)))


@table.of("QuantizeLinear")
def quantize_linear(b: Builder, x: Tensor, scale: Tensor, zero: Tensor | None = None, *, axis: int) -> Tensor:
    return b.op("quantize_linear", x, *_scale_and_zero(scale, zero, "uint8"), axis=axis)


@table.of("DequantizeLinear")
def dequantize_linear(
    b: Builder, x: Tensor, scale: Tensor, zero: Tensor | None = None, *, axis: int
) -> Tensor:
    require(x.dtype in ELEMENT_TYPES, f"opconform has no dtype {x.dtype}")
    return b.op("dequantize_linear", x, *_scale_and_zero(scale, zero, x.dtype), axis=axis)


def _scale_and_zero(scale: Tensor, zero: Tensor | None, dtype: str) -> list[Tensor]:
    """A vector of one element stands for the whole tensor."""
    pair = scale, zero or constant(np.zeros(scale.shape), dtype)
    return [part.rearranged(np.squeeze) if part.shape == (1,) else part for part in pair]
