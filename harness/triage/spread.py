"""Retries a minimal case in other dtypes."""

from dataclasses import replace

import numpy as np

from ..dtypes import FLOATS, INTEGERS, Array, dtype_name, integer_range, numpy_dtype
from ..registry import op_named
from .probe import Failure, Prober, Sketch


def affected_dtypes(prober: Prober, failure: Failure, dtypes: list[str]) -> set[str]:
    """The dtypes in which the same case fails the same way."""
    program = failure.batch.program
    sketches = {dtype: _retyped(failure, dtype) for dtype in dtypes if dtype != program.dtype}
    if failure.answer.outputs:  # other failures would spoil a shared compilation, or end its process
        prober.prepare(filter(None, sketches.values()))
    return {program.dtype} | {
        dtype for dtype, sketch in sketches.items() if sketch and prober.again(sketch, failure)
    }


def _retyped(failure: Failure, dtype: str) -> Sketch | None:
    program, sketch = failure.batch.program, Sketch.of(failure)
    main = {
        name
        for node in program.nodes
        for place, name in enumerate(node.args)
        if name in sketch.stacks
        and program.types[name].dtype == program.dtype
        and not op_named(node.op).is_auxiliary(place)
    }
    stacks = {name: _converted(sketch.stacks[name], dtype) for name in main}
    if any(stack is None for stack in stacks.values()):
        return None
    if not main:
        first = program.nodes[0]
        if "dtype" not in first.attrs:
            return None
        sketch = replace(
            sketch, nodes=[first._replace(attrs={**first.attrs, "dtype": dtype}), *program.nodes[1:]]
        )
    return sketch.with_values({name: stack for name, stack in stacks.items() if stack is not None})


def _converted(stack: Array, dtype: str) -> Array | None:
    """The values in another dtype, rounded if need be; None if they are out of its range."""
    if stack.dtype.kind == "c":
        return stack.astype(dtype) if dtype.startswith("complex") else None
    with np.errstate(all="ignore"):
        wide = stack.astype(np.float64)
        if dtype in (*INTEGERS, "bool"):
            low, high = integer_range(dtype)
            whole = np.sign(wide) * np.ceil(np.abs(wide)) if dtype_name(stack.dtype) in FLOATS else stack
            return whole.astype(dtype) if np.all((wide >= low) & (np.ceil(wide) < high + 1)) else None
        converted = wide.astype(numpy_dtype(dtype))
        return converted if np.all(np.isfinite(converted) == np.isfinite(wide)) else None
