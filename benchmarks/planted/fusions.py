"""Back ends that run whole graphs: right ones that round differently, and optimisers with a planted fault.

A rewrite takes a node together with the node that made its operand. Every op is right when it runs alone.
"""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from opconform.harness.backend import Backend, Executable
from opconform.harness.dtypes import FLOATS, numpy_dtype
from opconform.harness.functions import FunctionEngine
from opconform.harness.lowering import Lowering
from opconform.harness.program import Node, Program
from opconform.harness.source import Source

Array: TypeAlias = NDArray[Any]


def clip(x: Array, *, min: float | None, max: float | None) -> Array:
    x = x if min is None else np.maximum(x, x.dtype.type(min))
    return x if max is None else np.minimum(x, x.dtype.type(max))


def softmax(x: Array, *, axis: int) -> Array:
    powers = np.exp(x - x.max(axis, keepdims=True, initial=-np.inf))
    return powers / powers.sum(axis, keepdims=True)


def per_channel(parameter: Array, x: Array) -> Array:
    return parameter.reshape(-1, *(1,) * (x.ndim - 2))


def conv2d(x: Array, w: Array, *bias: Array, stride: Any, padding: Any, dilation: Any, groups: int) -> Array:
    padded = np.pad(x, ((0, 0), (0, 0), padding[::2], padding[1::2]))
    spans = tuple((extent - 1) * step + 1 for extent, step in zip(w.shape[2:], dilation))
    patches = sliding_window_view(padded, spans, (2, 3))  # pyright: ignore[reportCallIssue, reportArgumentType]
    patches = patches[:, :, :: stride[0], :: stride[1], :: dilation[0], :: dilation[1]]
    parts = zip(np.split(patches, groups, 1), np.split(w, groups))
    y = np.concatenate([np.einsum("nchwij,ocij->nohw", images, filters) for images, filters in parts], 1)
    return y + per_channel(bias[0], y) if bias else y


def batch_norm(x: Array, *parameters: Array, eps: float) -> Array:
    mean, var, weight, bias = (per_channel(parameter, x) for parameter in parameters)
    return (x - mean) / np.sqrt(var + eps) * weight + bias


def astype(x: Array, *, dtype: str) -> Array:
    """Between floats it leaves the rounding to the engine."""
    return x if dtype in FLOATS and x.dtype.kind == "f" else x.astype(numpy_dtype(dtype))


UFUNCS = "add subtract multiply negative abs maximum minimum exp log sqrt tanh floor matmul greater equal"
KERNELS: dict[str, Callable[..., Any]] = {name: getattr(np, name) for name in UFUNCS.split()} | {
    "logical_not": np.logical_not,
    "where": lambda condition, x, y: np.where(condition, x, y),
    "relu": lambda x: np.maximum(x, 0),
    "sigmoid": lambda x: np.exp(np.minimum(x, 0)) / (1 + np.exp(-np.abs(x))),
    "reciprocal": lambda x: 1 / x,
    "sum": lambda x, *, axis, keepdims: x.sum(axis, x.dtype, keepdims=keepdims),
    "max": lambda x, *, axis, keepdims: x.max(axis, keepdims=keepdims),
    "reshape": lambda x, *, shape: x.reshape(shape),
    "permute_dims": lambda x, *, axes: x.transpose(axes),
    "concat": lambda *parts, axis: np.concatenate(parts, axis),
    **{kernel.__name__: kernel for kernel in (clip, softmax, conv2d, batch_norm, astype)},
}


@dataclass
class Pair:
    """A node and the one that made an operand of it, each with its operands' values."""

    program: Program
    first: Node
    second: Node
    values: dict[str, Array]

    def of(self, first: str | None, second: str) -> bool:
        return first in (None, self.first.op) and self.second.op == second

    @property
    def inputs(self) -> list[Array]:
        return [self.values[name] for name in self.first.args]

    @property
    def middle(self) -> Array:
        return self.values[self.first.out[0]]

    @property
    def constant(self) -> Array | None:
        """The second node's constant operand."""
        return next((self.values[name] for name in self.second.args if name in self.program.constants), None)


Rewrite: TypeAlias = Callable[[Pair], Array | None]


def relu_dropped_before_clip(pair: Pair) -> Array | None:
    """Right only if the lower limit is not negative."""
    merges = pair.of("relu", "clip") and pair.second.attrs["min"] is not None
    return clip(*pair.inputs, **pair.second.attrs) if merges else None


def casts_cancelled(pair: Pair) -> Array | None:
    """Right only if the dtype in the middle holds every value."""
    types = pair.program.types
    cancels = pair.of("astype", "astype") and types[pair.first.args[0]] == types[pair.second.out[0]]
    return pair.inputs[0] if cancels else None


def transposes_cancelled(pair: Pair) -> Array | None:
    """It compares the shapes, and should compose the permutations."""
    types = pair.program.types
    cancels = (
        pair.of("permute_dims", "permute_dims") and types[pair.first.args[0]] == types[pair.second.out[0]]
    )
    return pair.inputs[0] if cancels else None


def times_zero_folded(pair: Pair) -> Array | None:
    """NaN and infinity times zero are NaN."""
    if pair.of(None, "multiply") and pair.constant is not None and not pair.constant.any():
        return np.zeros_like(pair.middle * pair.constant)
    return None


def zero_minus_folded(pair: Pair) -> Array | None:
    """x - 0 is x, but 0 - x is not."""
    if pair.of(None, "subtract") and pair.constant is not None and not pair.constant.any():
        return pair.middle + pair.constant
    return None


def bias_on_the_wrong_axis(pair: Pair) -> Array | None:
    """It takes a bias for each row to be one for each column."""
    bias = pair.constant
    if pair.of("matmul", "add") and bias is not None and bias.shape[-1:] == (1,) and bias.size > 1:
        return pair.middle + np.resize(bias, pair.middle.shape[-1]) + np.zeros_like(bias)
    return None


def norm_folded_without_bias(pair: Pair) -> Array | None:
    """The norm's gain goes into the filters, and the convolution's bias is not scaled."""
    if not (pair.of("conv2d", "batch_norm") and len(pair.inputs) == 3):
        return None
    bias = per_channel(pair.inputs[2], pair.middle)
    parameters = [pair.values[name] for name in pair.second.args[1:]]
    return batch_norm(pair.middle - bias, *parameters, **pair.second.attrs) + bias


def shared_result_overwritten(pair: Pair) -> Array | None:
    """It runs in place, though something else may still read the operand."""
    if pair.of(None, "relu"):
        pair.values[pair.first.out[0]] = np.maximum(pair.middle, 0)
    return None


def run_graph(
    program: Program, inputs: Sequence[Array], *, working: str, fused: bool, rewrite: Rewrite | None
) -> list[Array]:
    """Floats are computed in the dtype `working` or wider, and unless `fused` are rounded after each op."""

    def stored(name: str, value: Any) -> Array:
        return np.asarray(value).astype(numpy_dtype(program.types[name].dtype))

    def loaded(name: str, value: Any) -> Array:
        dtype = program.types[name].dtype
        if dtype not in FLOATS:
            return stored(name, value)
        return np.asarray(value).astype("float64" if dtype == "float64" else working)

    given = dict(zip(program.inputs, inputs)) | {name: c.array() for name, c in program.constants.items()}
    values = {name: loaded(name, value) for name, value in given.items()}
    makers = {node.out[0]: node for node in program.nodes}
    with np.errstate(all="ignore"):
        for node in program.nodes:
            pairs = [Pair(program, makers[name], node, values) for name in node.args if name in makers]
            result = rewrite(pairs[0]) if rewrite and pairs else None
            if result is None:
                result = KERNELS[node.op](*(values[name] for name in node.args), **node.attrs)
            (name,) = node.out
            values[name] = loaded(name, result if fused else stored(name, result))
        return [stored(name, values[name]) for name in program.outputs]


class GraphEngine(FunctionEngine):
    def __init__(self, device: str, threads: int, **settings: Any) -> None:
        super().__init__(device, threads)
        self.settings = settings

    def compile(self, program: Program, lowerings: Sequence[Lowering]) -> Executable:
        return Executable(list, partial(run_graph, program, **self.settings), list)

    def script(self, program: Program, lowerings: Sequence[Lowering]) -> Source:
        """These engines interpret opconform's own programs, so a script cannot do without it."""
        source = Source([f"import sys; sys.path[:0] = {sys.path!r}", "import runpy"])
        source.add_import("from opconform.harness.program import Buffer, Node, Program, TensorType")
        file, _, name = self.target.rpartition(":")
        engine = f"runpy.run_path({file!r})[{name!r}].engine('cpu', 1)"
        source.add_function("run", ["*inputs"], [f"return {engine}.compile({program!r}, []).call(inputs)"])
        return source


def backend(
    name: str, working: str = "float32", fused: bool = False, rewrite: Rewrite | None = None
) -> Backend:
    return replace(
        Backend.from_functions(name, KERNELS),
        engine=partial(GraphEngine, working=working, fused=fused, rewrite=rewrite),
        plain=f"{__file__}:stepwise" if rewrite else None,
    )


stepwise = backend("stepwise")
correctly_rounded = backend("correctly_rounded", "float64")
fused = backend("fused", fused=True)
fused_in_double = backend("fused_in_double", "float64", fused=True)
RIGHT = (stepwise, correctly_rounded, fused, fused_in_double)

_FAULTS: dict[Rewrite, tuple[str, ...]] = {
    relu_dropped_before_clip: ("relu", "clip"),
    casts_cancelled: ("astype", "astype"),
    transposes_cancelled: ("permute_dims", "permute_dims"),
    times_zero_folded: ("multiply",),
    zero_minus_folded: ("subtract",),
    bias_on_the_wrong_axis: ("matmul", "add"),
    norm_folded_without_bias: ("conv2d", "batch_norm"),
    shared_result_overwritten: ("relu",),
}
FAULTS = {rewrite.__name__: ops for rewrite, ops in _FAULTS.items()}
"""The faulty back ends by name, each with the ops that its shortest chain holds."""

# A run names a back end as `file.py:name`.
globals().update({fault.__name__: backend(fault.__name__, rewrite=fault) for fault in _FAULTS})
