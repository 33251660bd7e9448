from collections.abc import Sequence
from typing import Any

from ....harness.lowering import Lowerings
from ..graph import Graph, Ints, Value

table = Lowerings()


def _layer(
    g: Graph,
    op: str,
    gates: Ints,
    x: Value,
    states: Sequence[Value],
    parameters: Sequence[Value],
    **attrs: Any,
) -> list[Value]:
    """ONNX has its own order of gates, one bias for both products, and an axis of directions."""
    hidden = states[0].shape[1]
    rows = g.constant([[gate * hidden + row for gate in gates for row in range(hidden)]], "int64")
    w_ih, w_hh, b_ih, b_hh = (g.op("Gather", parameter, rows) for parameter in parameters)
    bias = g.op("Concat", b_ih, b_hh, axis=1)
    initial = [g.op("Unsqueeze", state, [0]) for state in states]
    count = 1 + len(states)
    y, *last = g.op_with_outputs(count, op, x, w_ih, w_hh, bias, None, *initial, hidden_size=hidden, **attrs)
    return [g.op("Squeeze", y, [1]), *(g.op("Squeeze", state, [0]) for state in last)]


@table.lowers("gru")
def gru(g: Graph, x: Value, h0: Value, *parameters: Value) -> list[Value]:
    """ONNX's gates are (update, reset, new)."""
    return _layer(g, "GRU", (1, 0, 2), x, [h0], parameters, linear_before_reset=1)


@table.lowers("lstm")
def lstm(g: Graph, x: Value, h0: Value, c0: Value, *parameters: Value) -> list[Value]:
    """ONNX's gates are (input, output, forget, cell)."""
    return _layer(g, "LSTM", (0, 3, 1, 2), x, [h0, c0], parameters)


table.lacks("gru_grad", "lstm_grad", reason="ONNX's default domain has no gradient ops")
