"""The functions behind `nn.GRU` and `nn.LSTM`, which take the parameters as operands."""

from __future__ import annotations

from ....harness.lowering import Lowerings
from ..framework import torch

ONE_LAYER = {
    "has_biases": True,
    "num_layers": 1,
    "dropout": 0.0,
    "bidirectional": False,
    "batch_first": False,
}

table = Lowerings()


@table.lowers("gru")
def gru(x: torch.Tensor, h0: torch.Tensor, *parameters: torch.Tensor) -> tuple[torch.Tensor, ...]:
    y, h = torch.gru(x, h0[None], parameters, train=x.requires_grad, **ONE_LAYER)
    return y, h[0]


@table.lowers("lstm")
def lstm(
    x: torch.Tensor, h0: torch.Tensor, c0: torch.Tensor, *parameters: torch.Tensor
) -> tuple[torch.Tensor, ...]:
    y, h, c = torch.lstm(x, (h0[None], c0[None]), parameters, train=x.requires_grad, **ONE_LAYER)
    return y, h[0], c[0]


@table.lowers("gru_grad")
def gru_grad(*operands: torch.Tensor) -> tuple[torch.Tensor, ...]:
    leaves = [operand.detach().requires_grad_() for operand in operands[:6]]
    return torch.autograd.grad(gru(*leaves), leaves, operands[6:])


@table.lowers("lstm_grad")
def lstm_grad(*operands: torch.Tensor) -> tuple[torch.Tensor, ...]:
    leaves = [operand.detach().requires_grad_() for operand in operands[:7]]
    return torch.autograd.grad(lstm(*leaves), leaves, operands[7:])
