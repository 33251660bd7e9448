"""What a bench times: layers of real models, large drawn shapes, or the nodes of a user's model."""

import itertools
import zlib
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from ..dtypes import COMPLEX, FLOATS, Array, integer_range, numpy_dtype
from ..errors import BadInput
from ..generate import domains_of, draw_choices
from ..model import model_cases
from ..model_info import first_few
from ..op import Call, Layer, Op
from ..program import Case, Node, Program, TensorType
from ..registry import model_layers, op_named
from ..request import Request, Selection
from ..typecheck import build_case
from .shapes import large_calls

DRAWN = "drawn"

_FEW_OPS = 32
"""A back end with no more ops than this, such as a user's own kernels, is timed on them all."""


class Workload(NamedTuple):
    source: str
    """A model's name, or `DRAWN`."""
    name: str
    """The layer; or the draw, whose shapes are neighbours."""
    case: Callable[[], Case]
    """Large inputs are made when they are needed, and not kept."""


def describe(program: Program) -> tuple[str, str, str, str]:
    """What tells one workload from another in every bench: its op, dtype, shapes and attributes."""
    attrs = [
        f"{name}={value}"
        for node in program.nodes
        for name, value in node.attrs.items()
        if value != op_named(node.op).defaults.get(name, ...)
    ]
    if program.constants:
        attrs.append(f"constants={len(program.constants)}")
    return program.op, program.dtype, program.shapes, ", ".join(attrs)


def _ordinary(tensor: TensorType, rng: Generator) -> Array:
    """A stack of one input set. Subnormals and NaN would time other paths than a model takes."""
    shape = (1, *tensor.shape)
    if tensor.dtype == "bool":
        return rng.random(shape) < 0.5
    if tensor.dtype in FLOATS:
        return rng.standard_normal(shape).astype(numpy_dtype(tensor.dtype))
    if tensor.dtype in COMPLEX:
        return (rng.standard_normal(shape) + 1j * rng.standard_normal(shape)).astype(tensor.dtype)
    return rng.integers(max(integer_range(tensor.dtype)[0], -20), 21, shape, np.dtype(tensor.dtype))


def _filled(op: Op, call: Call, weights: int = 0) -> Case:
    rng = np.random.default_rng(zlib.crc32(op.name.encode()))
    names = op.operand_names(len(call.operands))
    values: dict[str, Array] = {}
    for name, operand, domain in zip(
        names, call.operands, domains_of(op, call.operands, op.defaults | call.attrs)
    ):
        stack = _ordinary(operand, rng)
        with np.errstate(all="ignore"):
            values[name] = np.array(domain.fit(stack, rng) if domain else stack, stack.dtype)[0, ...]
    node = Node(op.name, tuple(names), call.attrs, ())
    return build_case(values, [node], constants=names[len(names) - weights :])


def of_layer(layer: Layer, dtype: str) -> Workload:
    call = Call(tuple(TensorType(dtype, shape) for shape in layer.shapes), dict(layer.attrs))
    return Workload(layer.model, layer.name, partial(_filled, op_named(layer.op), call, layer.weights))


class Workloads:
    """The workloads of a request, in the order in which a budget is spent on them."""

    def __init__(self, request: Request, selection: Selection, choices: dict[str, str]) -> None:
        self.request = request
        self.selection = selection
        self.choices = dict(choices)
        """What Hypothesis gave for each draw. Another version gives others, so a comparison reuses them."""
        self._ops = selection.ops
        if not request.ops and not request.families and len(self._ops) > _FEW_OPS:
            used = {layer.op for layer in model_layers()}
            self._ops = [op for op in self._ops if op.name in used]
        self._of_model = None if request.model is None else self._nodes(request.model)

    def __iter__(self) -> Iterator[Workload]:
        if self._of_model is not None:
            yield from self._of_model
            return
        for layer in model_layers():
            if (op := op_named(layer.op)) in self._ops:
                yield from (of_layer(layer, dtype) for dtype in self._dtypes(op)[: self._layer_dtypes])
        for index in itertools.count() if self.request.budget else range(self.request.examples or 1):
            for op in self._ops:
                yield from self._drawn(op, f"{op.name} {index + 1}")

    @property
    def _layer_dtypes(self) -> int | None:
        return None if self.request.dtypes else 1

    def _dtypes(self, op: Op) -> Sequence[str]:
        """Unless some are named: the usual one, and a narrower one in which to look for a cliff."""
        offered = self.selection.dtypes_of(op)
        if self.request.dtypes:
            return offered
        usual = ([d for d in pair if d in offered] for pair in (("float32", "float16"), ("int32", "int8")))
        return next(filter(None, usual), offered[:1])

    def _drawn(self, op: Op, name: str) -> Iterator[Workload]:
        if name not in self.choices:
            self.choices[name] = draw_choices(1, self.request.seed, "bench", name)[0].hex()
        for place, dtype in enumerate(self._dtypes(op)):
            calls = large_calls(op, dtype, bytes.fromhex(self.choices[name]))
            for call in calls[:1] if place else calls:
                yield Workload(DRAWN, name, partial(_filled, op, call))

    def _nodes(self, model: str) -> list[Workload]:
        """One node of each kind: those that differ only in their weights take equally long."""
        request, wanted = self.request, {op.name for op in self.selection.ops}
        alike: dict[tuple[str, ...], tuple[Case, list[str]]] = {}
        for case, nodes in model_cases(model, request.inputs, request.dims, request.seed):
            if wanted.intersection(case.program.ops) and case.program.dtype in self.selection.dtypes:
                alike.setdefault(describe(case.program), (case, []))[1].extend(nodes)
        if not alike:
            raise BadInput("no node of the model has a selected op and dtype")
        return [
            Workload(Path(model).name, first_few(nodes), lambda case=case: case)
            for case, nodes in alike.values()
        ]
