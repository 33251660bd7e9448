from __future__ import annotations

from ....harness.lowering import Lowerings
from ..framework import torch

table = Lowerings()

table.directly(
    "torch",
    exp="exp",
    expm1="expm1",
    log="log",
    log1p="log1p",
    logaddexp="logaddexp",
    sqrt="sqrt",
    rsqrt="rsqrt",
    reciprocal="reciprocal",
    sin="sin",
    cos="cos",
    tanh="tanh",
    erf="erf",
    sigmoid="sigmoid",
    ceil="ceil",
    floor="floor",
    round="round",
    sign="sign",
    where="where",
    real="real",
    mvlgamma="mvlgamma",
    bitwise_and="bitwise_and",
    bitwise_or="bitwise_or",
    bitwise_xor="bitwise_xor",
    bitwise_left_shift="bitwise_left_shift",
    bitwise_right_shift="bitwise_right_shift",
)
table.lacks("check_numerics", reason="PyTorch has no operator that raises on NaN or infinity")


@table.lowers("clip")
def clip(x: torch.Tensor, *, min: float | None, max: float | None) -> torch.Tensor:
    if min is None and max is None:
        raise NotImplementedError("torch.clamp needs at least one limit")
    return torch.clamp(x, min, max)


@table.lowers("astype")
def astype(x: torch.Tensor, *, dtype: str) -> torch.Tensor:
    return x.to(getattr(torch, dtype))


@table.lowers("squared_difference", composed=True)
def squared_difference(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    return torch.square(x - y)


@table.lowers("add_n", composed=True)
def add_n(*xs: torch.Tensor) -> torch.Tensor:
    return torch.stack(xs).sum(0, dtype=xs[0].dtype)


@table.lowers("map_uniform", composed=True)
def map_uniform(x: torch.Tensor, *, groups: int, group_size: int) -> torch.Tensor:
    return x % groups * group_size + x // groups


@table.lowers("mvlgamma_grad", note="by automatic differentiation")
def mvlgamma_grad(dy: torch.Tensor, x: torch.Tensor, *, p: int) -> torch.Tensor:
    x = x.detach().requires_grad_()
    return torch.autograd.grad(torch.mvlgamma(x, p), x, dy)[0]
