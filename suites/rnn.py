"""Recurrent layers, one layer in one direction, with PyTorch's equations and gate order, and their gradients.

`x` is (steps, batch, inputs) and a state is (batch, hidden). `w_ih` is (gates * hidden, inputs), `w_hh` is
(gates * hidden, hidden), and each bias is (gates * hidden). A layer gives every step's hidden state, then the
last states. A gradient op also takes a gradient for each of those, and gives one per operand of the layer.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ..harness.allowed import Allowed, joined, summed, through
from ..harness.domains import Domain, chained, finite, magnitude_up_to, sparing
from ..harness.draw import Draw, ShapeClass
from ..harness.dtypes import Array, float_format
from ..harness.errors import require
from ..harness.op import Call, Op, call
from ..harness.program import Shape, TensorType
from .linalg import dense

States = Sequence[Allowed]


class _Pulled(NamedTuple):
    """The gradients of one step."""

    from_input: Allowed
    from_hidden: Allowed
    direct: States
    """Of the earlier states, but for what reaches the hidden one through `w_hh`."""


Pullback = Callable[[States], _Pulled]
Cell = Callable[[Allowed, Allowed, States], tuple[States, Pullback]]
"""From the gates' two affine parts and the states: the next states, and how gradients pass back."""


def _gate(function: Callable[[Array], Array], x: Allowed) -> Allowed:
    """Kernels derive sigmoid and tanh from each other, so a gate has 4 ULP of 1 as an absolute error."""
    return through(function, x, ulps=0.5).widened(8 * float_format(x.dtype).roundoff)


def _sigmoid(a: Array) -> Array:
    return 1 / (1 + np.exp(-a))


def _split(gates: Allowed, count: int) -> list[Allowed]:
    width = gates.shape[1] // count
    return [gates[:, i * width : (i + 1) * width] for i in range(count)]


def _side_by_side(*parts: Allowed) -> Allowed:
    return joined(lambda arrays: np.concatenate(arrays, axis=1), parts)


def _gru_cell(from_input: Allowed, from_hidden: Allowed, states: States) -> tuple[States, Pullback]:
    (h,) = states
    new_gate = np.s_[:, 2 * h.shape[1] :]
    both = _gate(_sigmoid, (from_input + from_hidden)[:, : 2 * h.shape[1]])
    reset, update = _split(both, 2)
    new = _gate(np.tanh, from_input[new_gate] + reset * from_hidden[new_gate])
    gap = h - new
    # As (1 - update) * new + update * h, it has two more roundings of terms up to |new| and |h|.
    other_form = 2 * float_format(h.dtype).roundoff * (np.abs(new.value) + np.abs(h.value))

    def pullback(gradients: States) -> _Pulled:
        (dh,) = gradients
        d_new = dh * (1 - update) * (1 - new * new)
        d_both = _side_by_side(d_new * from_hidden[new_gate], dh * gap) * (both * (1 - both))
        return _Pulled(_side_by_side(d_both, d_new), _side_by_side(d_both, d_new * reset), [dh * update])

    return [(new + update * gap).widened(other_form)], pullback


def _lstm_cell(from_input: Allowed, from_hidden: Allowed, states: States) -> tuple[States, Pullback]:
    gates, earlier = from_input + from_hidden, states[1]
    admit, forget, _, emit = _split(_gate(_sigmoid, gates), 4)
    new = _gate(np.tanh, _split(gates, 4)[2])
    c = forget * earlier + admit * new
    squashed = _gate(np.tanh, c)

    def pullback(gradients: States) -> _Pulled:
        dh, dc = gradients
        dc = dc + dh * emit * (1 - squashed * squashed)
        sigmoids = _side_by_side(admit, forget, emit)
        reaching = _side_by_side(dc, dc, dh) * _side_by_side(new, earlier, squashed)
        d_admit, d_forget, d_emit = _split(reaching * (sigmoids * (1 - sigmoids)), 3)
        d_gates = _side_by_side(d_admit, d_forget, dc * admit * (1 - new * new), d_emit)
        return _Pulled(d_gates, d_gates, [Allowed.exact(np.zeros(dh.shape), dh.dtype), dc * forget])

    return [emit * squashed, c], pullback


def _unroll(cell: Cell, x: Allowed, *rest: Allowed) -> tuple[list[States], list[Pullback]]:
    """The states before each step and after the last, and each step's pullback."""
    *states, w_ih, w_hh, b_ih, b_hh = rest
    # A kernel may sum both products and both biases in one accumulator, or round each on its own.
    terms = w_ih.shape[1] + w_hh.shape[1] + 2
    from_inputs = summed(dense, x, w_ih, b_ih, terms=terms, roundings=2).settled()
    history: list[States] = [states]
    pullbacks = []
    for step in range(x.shape[0]):
        from_hidden = summed(dense, history[-1][0], w_hh, b_hh, terms=terms, roundings=2).settled()
        after, pullback = cell(from_inputs[step], from_hidden, history[-1])
        history.append(after)
        pullbacks.append(pullback)
    return history, pullbacks


def _forward(cell: Cell, operands: Sequence[Allowed]) -> list[Allowed]:
    history, _ = _unroll(cell, *operands)
    return [joined(np.stack, [states[0] for states in history[1:]]), *history[-1]]


def _backward(cell: Cell, operands: Sequence[Allowed], dy: Allowed, *gradients: Allowed) -> list[Allowed]:
    x, *_, w_ih, w_hh, _, _ = operands
    history, pullbacks = _unroll(cell, *operands)
    (steps, batch, _), rows = x.shape, w_hh.shape[0]

    def passed_back(d_gates: Array, w: Array, *addends: Array) -> Array:
        return dense(d_gates, w.T, *addends)

    pulled: list[_Pulled] = []
    dh, *others = gradients
    dh = dh + dy[-1]
    for step in reversed(range(steps)):
        pulled.insert(0, pullbacks[step]([dh, *others]))
        direct, *others = pulled[0].direct
        addends = [direct, dy[step - 1]] if step else [direct]
        dh = summed(passed_back, pulled[0].from_hidden, w_hh, *addends, terms=rows + 2, roundings=2).settled()

    def over_steps(function: Callable[..., Array], *factors: Allowed) -> Allowed:
        """A parameter's gradient may be rounded as each step adds to it."""
        flat = (factor.reshape((steps * batch, -1)) for factor in factors)
        return summed(function, *flat, terms=steps * batch, roundings=steps)

    from_inputs = joined(np.stack, [step.from_input for step in pulled])
    from_hiddens = joined(np.stack, [step.from_hidden for step in pulled])
    hiddens = joined(np.stack, [states[0] for states in history[:-1]])
    return [
        summed(passed_back, from_inputs, w_ih, terms=rows),
        dh,
        *others,
        over_steps(lambda d, a: d.T @ a, from_inputs, x),
        over_steps(lambda d, a: d.T @ a, from_hiddens, hiddens),
        over_steps(lambda d: d.sum(0), from_inputs),
        over_steps(lambda d: d.sum(0), from_hiddens),
    ]


class _Layer(NamedTuple):
    cell: Cell
    gates: int
    states: tuple[str, ...]

    def shapes(self, x: Shape, hidden: int) -> tuple[list[Shape], list[Shape]]:
        """Those of the operands, and those of the results."""
        steps, batch, inputs = x
        rows, states = self.gates * hidden, [(batch, hidden)] * len(self.states)
        parameters = [(rows, inputs), (rows, hidden), (rows,), (rows,)]
        return [x, *states, *parameters], [(steps, batch, hidden), *states]


def _draw_sequence(d: Draw) -> TensorType:
    """Few steps, since a worst-case bound grows with each."""
    if d.existing is not None:
        x = d.first(3, 3, empty=False, most=300)
        return d.shaped(min(x.shape[0], 4), *x.shape[1:])
    if d.plan.shapes is ShapeClass.BLOCK:
        return d.tensor(d.choice((2, 1)), d.choice((5, 9)), d.extent(40))
    steps = d.plan.pick((4, 4, 9)) if d.plan.shapes is ShapeClass.LONG else d.choice((2, 1, 2, 2, 3, 1))
    return d.tensor(steps, d.choice((2, 1, 3)), d.extent(17))


def _recurrent(name: str, summary: str, layer: _Layer, *aliases: str, gradient: bool = False) -> Op:
    names = ["x", *(f"{state}0" for state in layer.states), "w_ih", "w_hh", "b_ih", "b_hh"]
    count = len(names)
    if gradient:
        names += ["dy", *(f"d{state}" for state in layer.states)]

    def signature(x: TensorType, hidden: int) -> tuple[list[TensorType], list[TensorType]]:
        operands, results = ([x.shaped(shape) for shape in part] for part in layer.shapes(x.shape, hidden))
        return (operands + results, operands) if gradient else (operands, results)

    def draw(d: Draw) -> Call:
        return call(*signature(_draw_sequence(d), d.extent(9 if gradient else 33))[0])

    def infer(*operands: TensorType) -> list[TensorType]:
        x, h0 = operands[:2]
        require(x.rank == 3 and h0.rank == 2, "needs x (steps, batch, inputs) and h0 (batch, hidden)")
        require(x.size and h0.size, "has no value for an empty operand")
        wanted, results = signature(x, h0.shape[1])
        for operand_name, operand, expected in zip(names, operands, wanted):
            require(operand == expected, f"{operand_name} must be {expected}, but is {operand}")
        return results

    def reference(*operands: Allowed) -> list[Allowed]:
        if gradient:
            return _backward(layer.cell, operands[:count], *operands[count:])
        return _forward(layer.cell, operands)

    def domains(*operands: TensorType) -> list[Domain]:
        """Weights shrink with their fan-in, as trained ones do; larger ones would only saturate the gates."""
        caps = [2 / math.sqrt(w.shape[1]) if n.startswith("w_") else 4 for n, w in zip(names, operands)]
        capped = [chained(finite, magnitude_up_to(cap, strict=True)) for cap in caps]
        # Nothing bounds a cell state, and inputs may saturate the gates.
        return [sparing(domain, 100) if n in ("x", "c0") else domain for n, domain in zip(names, capped)]

    return Op(
        name=name,
        family="rnn",
        summary=summary,
        dtypes=("float32", "float64", "float16"),
        operands=" ".join(names),
        draw=draw,
        infer=infer,
        reference=reference,
        domains=domains,
        aliases=aliases,
    )


_GRU = _Layer(_gru_cell, 3, ("h",))
_LSTM = _Layer(_lstm_cell, 4, ("h", "c"))

gru = _recurrent(
    "gru",
    "a GRU layer, gates (reset, update, new), where reset scales w_hh @ h + b_hh; gives y and the last h",
    _GRU,
    "GRUV2",
    "CudnnGRU",
    "DynamicGRUV2",
)
lstm = _recurrent(
    "lstm",
    "an LSTM layer, gates (input, forget, cell, output); gives y and the last h and c",
    _LSTM,
    "LSTMV2",
    "DynamicRNN",
)
gru_grad = _recurrent(
    "gru_grad",
    "the gradients of gru's six operands, from those of its results",
    _GRU,
    "GRUV2Grad",
    "DynamicGRUV2Grad",
    gradient=True,
)
lstm_grad = _recurrent(
    "lstm_grad",
    "the gradients of lstm's seven operands, from those of its results",
    _LSTM,
    "DynamicRNNGrad",
    gradient=True,
)
