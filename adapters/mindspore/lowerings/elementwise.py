from ....harness.lowering import Lowerings, Site
from ..framework import Tensor, grad_ops, ms, ops
from .dialect import dtype_named

table = Lowerings()

table.directly(
    "mindspore.ops",
    bitwise_and="bitwise_and",
    bitwise_or="bitwise_or",
    bitwise_xor="bitwise_xor",
    ceil="ceil",
    cos="cos",
    erf="erf",
    exp="exp",
    expm1="expm1",
    floor="floor",
    log="log",
    log1p="log1p",
    logaddexp="logaddexp",
    real="real",
    reciprocal="reciprocal",
    round="round",
    rsqrt="rsqrt",
    sigmoid="sigmoid",
    sign="sign",
    sin="sin",
    sqrt="sqrt",
    tanh="tanh",
    where="where",
    mvlgamma="mvlgamma",
)


@table.lowers("bitwise_left_shift")
def left_shift(x: Tensor, y: Tensor) -> Tensor:
    return ops.LeftShift()(x, y)


@table.lowers("bitwise_right_shift")
def right_shift(x: Tensor, y: Tensor) -> Tensor:
    return ops.RightShift()(x, y)


@table.lowers("add_n")
def add_n(*terms: Tensor) -> Tensor:
    return ops.addn(terms)


@table.lowers("squared_difference")
def squared_difference(x: Tensor, y: Tensor) -> Tensor:
    return ops.SquaredDifference()(x, y)


@table.lowers("astype")
def astype(x: Tensor, *, dtype: str) -> Tensor:
    return ops.cast(x, dtype_named(dtype))


@table.lowers("check_numerics")
def check_numerics(x: Tensor) -> Tensor:
    return ops.CheckNumerics()(x)


@table.lowers("clip")
def clamp(x: Tensor, *, min: float | None, max: float | None) -> Tensor:
    """The limits go in as tensors, since a Python float counts as float32."""
    if min is None and max is None:
        raise NotImplementedError("clamp documents that it needs at least one limit")
    low = None if min is None else ms.Tensor(min, x.dtype)
    high = None if max is None else ms.Tensor(max, x.dtype)
    return ops.clamp(x, low, high)


@table.lowers("map_uniform")
def map_uniform(x: Tensor, *, groups: int, group_size: int) -> Tensor:
    return ops.MapUniform()(x, group_size, groups)


@table.lowers("mvlgamma_grad")
def mvlgamma_grad(dy: Tensor, x: Tensor, *, p: int) -> Tensor:
    return grad_ops.MvlgammaGrad(p)(dy, x)


def _picks_one_branch(site: Site) -> bool:
    condition, x, y = site.operands
    return condition.rank == 0 and x.shape == y.shape


@table.lowers("where", "if", when=_picks_one_branch)
def branch(condition: Tensor, x: Tensor, y: Tensor) -> Tensor:
    if condition:
        return x
    return y
