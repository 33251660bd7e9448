"""How tensors get into MNN and out. It has float32, int32 and 8-bit integers; bool and indices are int32."""

from typing import Any, TypeAlias

import numpy as np

from ...harness.dtypes import COMPLEX, Array, dtype_name
from ...harness.program import Program
from ...harness.runner.blame import FrameworkFailure
from ...harness.source import Source
from .framework import expr

Var: TypeAlias = Any

_STORED_AS = {
    **dict.fromkeys(("float16", "bfloat16", "float64"), "float32"),
    **dict.fromkeys(("int16", "int64", "uint16", "uint32", "uint64"), "int32"),
}
MISSING_DTYPES = {
    **{dtype: f"MNN stores {dtype} as {stored}" for dtype, stored in _STORED_AS.items()},
    **dict.fromkeys(COMPLEX, "MNN has no complex numbers"),
}

ELEMENT = {"float32": "float", "int32": "int", "uint8": "uint8", "int8": "int8"}
"""The name in `MNN.expr` of each dtype that it stores."""
_AS_INT32 = ("bool", "int64")


def element_type(dtype: str) -> Any:
    return getattr(expr, ELEMENT.get(dtype, "int"))


def check_dtypes(program: Program) -> None:
    """Declines a program that asks for a dtype that MNN lacks. It may use int64 for indices alone."""
    asked = [dtype for dtype, _ in program.types.values() if dtype != "int64"]
    for node in program.nodes:
        asked += [value for value in node.attrs.values() if isinstance(value, str)]
        # Arithmetic on an earlier node's indices may leave int32's range.
        sides = [[program.types[name].dtype for name in names] for names in (node.args, node.out)]
        if len(program.nodes) > 1 and all("int64" in side for side in sides):
            asked.append("int64")
    for dtype in asked:
        if dtype in MISSING_DTYPES:
            raise NotImplementedError(MISSING_DTYPES[dtype])
    for buffer in program.constants.values():
        _stored(buffer.array())


def _stored(array: Array) -> Array:
    if dtype_name(array.dtype) not in _AS_INT32:
        return array
    narrow = array.astype(np.int32)
    if not np.array_equal(narrow, array):
        raise NotImplementedError(MISSING_DTYPES["int64"])
    return narrow


def to_var(array: Array) -> Var:
    array = _stored(array)
    dtype = dtype_name(array.dtype)
    # MNN misreads an int8 array, but takes its bytes.
    return expr.const(
        array.tobytes() if dtype == "int8" else array, array.shape, expr.NCHW, element_type(dtype)
    )


def quote_to_var(name: str, dtype: str) -> str:
    """What `to_var` does, as an expression."""
    data = (
        f"{name}.astype(np.int32)" if dtype in _AS_INT32 else f"{name}.tobytes()" if dtype == "int8" else name
    )
    return f"expr.const({data}, {name}.shape, expr.NCHW, expr.{ELEMENT.get(dtype, 'int')})"


def read(var: Var) -> Array:
    if var.valid and 0 in var.shape:  # `read` raises on an empty tensor
        return np.zeros(var.shape, next(dtype for dtype in ELEMENT if element_type(dtype) == var.dtype))
    return var.read().copy()


def as_bool(array: Array) -> Array:
    """Anything but int32 zeros and ones is left for the oracle to see."""
    return array.astype(bool) if array.dtype == np.int32 and not (array & ~1).any() else array


def as_index(array: Array) -> Array:
    return array.astype(np.int64) if array.dtype == np.int32 else array


_WIDENED = {"bool": as_bool, "int64": as_index}


def to_array(var: Var, dtype: str) -> Array:
    """`dtype` is the one that the program gives this output."""
    array = read(checked(var))
    return _WIDENED[dtype](array) if dtype in _WIDENED else array


def quote_to_array(source: Source, name: str, program: Program) -> str:
    """What `to_array` does, as an expression."""
    dtype, shape = program.types[name]
    # A result that is wrongly empty cannot be read, and its shape is enough to show that.
    briefly = f"{name}.read().copy() if {name}.size else np.zeros({name}.shape)"
    array = briefly if all(n > 0 for n in shape) else f"{source.quote(read)}({name})"
    return f"{source.quote(_WIDENED[dtype])}({array})" if dtype in _WIDENED else array


def checked(var: Var) -> Var:
    if not var.valid:
        raise FrameworkFailure("MNN could not work out the shape of a result")
    return var
