"""What fixed tolerances against the reference would say of the kernels, on the cases of a default run.

They get every advantage: NaN equals NaN, and elements whose value is undefined are left out.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from opconform.harness import Backend
from opconform.harness.dtypes import FLOATS
from opconform.harness.generate import batches
from opconform.harness.oracle import Expectation
from opconform.harness.registry import op_named

from .kernel import Array, Kernel

_TORCH = {
    "float16": (1e-3, 1e-5),
    "bfloat16": (1.6e-2, 1e-5),
    "float32": (1.3e-6, 1e-5),
    "float64": (1e-7, 1e-7),
}

TOLERANCES: dict[str, Callable[[str], tuple[float, float]]] = {
    "torch.testing": lambda dtype: _TORCH.get(dtype, (0, 0)),
    "ONNX suite": lambda _: (1e-3, 1e-7),
    "NNSmith": lambda _: (1e-2, 1e-3),
}
"""From an output's dtype to (rtol, atol)."""


class Comparison(NamedTuple):
    flagged: dict[str, set[str]]
    """The names of the kernels that each tolerance fails."""
    sizes: list[int]
    """The elements in the largest tensor of each program."""


def compare(kernels: Sequence[Kernel], seed: int) -> Comparison:
    cells: dict[tuple[str, str], dict[str, Backend]] = defaultdict(dict)
    for kernel in kernels:
        for dtype in kernel.dtypes:
            cells[kernel.op, dtype][kernel.name] = Backend.from_functions("one", {kernel.op: kernel.function})
    result = Comparison({tool: set() for tool in TOLERANCES}, [])
    for (op, dtype), backends in cells.items():
        examples = max(backend.examples for backend in backends.values())
        for batch in batches(op_named(op), dtype, seed, 0, examples):
            result.sizes.append(max(tensor.size for tensor in batch.program.types.values()))
            undecided = [name for name in backends if not all(name in f for f in result.flagged.values())]
            expectation = Expectation(batch) if undecided else None
            for name in undecided:
                assert expectation is not None
                with suppress(NotImplementedError), np.errstate(all="ignore"):
                    for tool in _objectors(backends[name], expectation):
                        result.flagged[tool].add(name)
    return result


def _objectors(backend: Backend, expectation: Expectation) -> Iterator[str]:
    batch = expectation.batch
    (node,) = batch.program.nodes
    (lowering,) = backend.lowerings.serving(batch.program, node)
    answers = []
    for index in range(batch.size):
        values = batch.case(index).values
        returned = lowering.function(*(values[name].copy() for name in node.args), **node.attrs)
        answers.append(returned if isinstance(returned, tuple) else (returned,))
    for output, parts in zip(expectation.outputs, zip(*answers)):
        got, expected = np.concatenate(parts, axis=None), output.rounded
        if got.dtype != expected.dtype or [np.shape(part) for part in parts] != output.shapes:
            yield from TOLERANCES
            return
        # Where several answers are right, a tolerance knows only the reference's.
        defined = np.s_[:] if output.free is None or op_named(node.op).check else ~output.free
        for tool, tolerance in TOLERANCES.items():
            if not _close(got[defined], expected[defined], *tolerance(output.allowed.dtype)):
                yield tool


def _close(got: Array, expected: Array, rtol: float, atol: float) -> bool:
    if got.dtype.name not in FLOATS and rtol == atol == 0:
        return np.array_equal(got, expected)
    return np.allclose(got.astype(np.float64), expected.astype(np.float64), rtol, atol, equal_nan=True)
