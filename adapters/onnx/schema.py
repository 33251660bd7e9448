"""What the ONNX standard allows: element types, and the opset in which a node takes its dtypes."""

from __future__ import annotations

from functools import cache

from ...harness.dtypes import DTYPES
from .framework import onnx

BASE_OPSET = 21
"""What a model states unless a node needs more. Consumers' kernels lag behind the newest opsets."""

NEWEST_OPSET = 28
"""The newest that the lowerings were checked against."""

IR_VERSION = 10

ELEMENT_TYPES = {
    "float32": 1,
    "uint8": 2,
    "int8": 3,
    "uint16": 4,
    "int16": 5,
    "int32": 6,
    "int64": 7,
    "bool": 9,
    "float16": 10,
    "float64": 11,
    "uint32": 12,
    "uint64": 13,
    "complex64": 14,
    "complex128": 15,
    "bfloat16": 16,
}
"""`TensorProto.DataType`, stated here so that lowerings need no import for it."""

_SPELT = {"float32": "float", "float64": "double"}
_DTYPE_OF = {f"tensor({_SPELT.get(dtype, dtype)})": dtype for dtype in DTYPES}


@cache
def resolve(
    op: str, inputs: tuple[str | None, ...], outputs: int, result: str | None, newest: int
) -> tuple[int, tuple[str, ...]]:
    """The first opset that allows the node, and its output dtypes.

    `result` is the dtype of any output that the inputs leave open.
    """
    reason = f"ONNX has no {op} up to opset {newest}"
    for opset in range(min(BASE_OPSET, newest), newest + 1):
        try:
            return opset, _output_dtypes(onnx.defs.get_schema(op, opset), inputs, outputs, result)
        except onnx.defs.SchemaError:
            continue
        except NotImplementedError as error:
            reason = f"{error} up to opset {newest}"
    raise NotImplementedError(reason)


def _output_dtypes(
    schema: onnx.defs.OpSchema, inputs: tuple[str | None, ...], outputs: int, result: str | None
) -> tuple[str, ...]:
    bound: dict[str, str] = {}

    def bind(formal: onnx.defs.OpSchema.FormalParameter, dtype: str) -> str:
        if dtype not in _allowed(formal):
            raise NotImplementedError(f"ONNX's {schema.name} does not allow {dtype} for `{formal.name}`")
        if formal.is_homogeneous and bound.setdefault(formal.type_str, dtype) != dtype:
            raise TypeError(f"{schema.name} was given both {bound[formal.type_str]} and {dtype}")
        return dtype

    for position, dtype in enumerate(inputs):
        if dtype is not None:
            bind(schema.inputs[min(position, len(schema.inputs) - 1)], dtype)
    dtypes = []
    for position in range(outputs):
        formal = schema.outputs[min(position, len(schema.outputs) - 1)]
        allowed = _allowed(formal)
        dtype = bound.get(formal.type_str) or (allowed[0] if len(allowed) == 1 else result)
        if dtype is None:
            raise TypeError(f"the dtype of {schema.name}'s `{formal.name}` must be stated")
        dtypes.append(bind(formal, dtype))
    return tuple(dtypes)


def _allowed(formal: onnx.defs.OpSchema.FormalParameter) -> list[str]:
    return [_DTYPE_OF[spelling] for spelling in formal.types if spelling in _DTYPE_OF]
