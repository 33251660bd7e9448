from ....harness.lowering import Lowerings
from ..framework import Tensor, ms, ops, rnn_layers, rnn_ops

table = Lowerings()

_CELL_BY_CELL = "It is what nn.GRU runs on the CPU: a loop over small ops."


@table.lowers("lstm")
def lstm(
    x: Tensor, h0: Tensor, c0: Tensor, w_ih: Tensor, w_hh: Tensor, b_ih: Tensor, b_hh: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """The body of `nn.LSTM`, which packs the weights as the device's kernel wants them."""
    y, (h, c) = rnn_layers._DynamicLSTMCPUGPU()(x, (h0, c0), None, w_ih, w_hh, b_ih, b_hh)
    return y, h.squeeze(0), c.squeeze(0)


@table.lowers("gru", composed=True, note=_CELL_BY_CELL)
def gru(
    x: Tensor, h0: Tensor, w_ih: Tensor, w_hh: Tensor, b_ih: Tensor, b_hh: Tensor
) -> tuple[Tensor, Tensor]:
    return rnn_layers._DynamicGRUCPUGPU()(x, h0, None, w_ih, w_hh, b_ih, b_hh)


@table.lowers("gru", "GRUV2", note="Its documentation promises the equations and both biases of nn.GRU.")
def gru_v2(x: Tensor, h0: Tensor, *weights: Tensor) -> tuple[Tensor, Tensor]:
    lengths = ms.Tensor((x.shape[0],) * x.shape[1], ms.int32)
    flat = ops.concat([weight.reshape((-1, 1, 1)) for weight in weights])
    layer = rnn_ops.GRUV2(x.shape[2], h0.shape[1], 1, True, False, 0.0)
    y, h, _, _ = layer(x, h0.unsqueeze(0), flat, lengths)
    return y, h.squeeze(0)


@table.lowers("lstm_grad")
def lstm_grad(*operands: Tensor) -> tuple[Tensor, ...]:
    return ops.GradOperation(get_all=True, sens_param=True)(lstm)(*operands[:7], operands[7:])


@table.lowers("gru_grad", composed=True, note=_CELL_BY_CELL)
def gru_grad(*operands: Tensor) -> tuple[Tensor, ...]:
    return ops.GradOperation(get_all=True, sens_param=True)(gru)(*operands[:6], operands[6:])


@table.lowers("gru_grad", "GRUV2Grad")
def gru_v2_grad(*operands: Tensor) -> tuple[Tensor, ...]:
    return ops.GradOperation(get_all=True, sens_param=True)(gru_v2)(*operands[:6], operands[6:])
