"""Case files, which people also write by hand."""

import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field, NonNegativeInt, TypeAdapter, ValidationError

from .dtypes import COMPLEX, DTYPES, FLOATS, Array, dtype_name, integer_range, numpy_dtype
from .errors import BadInput, require
from .files import FORMAT, Format, Names, Record, read_json, validated
from .op import REQUIRED, Op
from .program import Case, Node, TensorType
from .registry import op_named, suggestion
from .source import plain
from .typecheck import MAX_RANK, build_case, check_size

MAX_NODES = 256


class InputEntry(Record):
    dtype: str
    data: Any
    shape: tuple[NonNegativeInt, ...] | None = None
    constant: bool = False


class NodeEntry(Record):
    op: str
    args: Names = ()
    attrs: dict[str, Any] = Field(default_factory=dict)
    out: Annotated[Names, Field(min_length=1)]


class CaseEntry(Record):
    format: Format = FORMAT
    inputs: dict[str, InputEntry] = Field(default_factory=dict)
    nodes: Annotated[list[NodeEntry], Field(min_length=1, max_length=MAX_NODES)]
    outputs: Annotated[Names, Field(min_length=1)] | None = None
    previous: "CaseEntry | None" = None


@contextmanager
def _inside(place: object) -> Iterator[None]:
    try:
        yield
    except BadInput as error:
        raise BadInput(f"{place}: {error}") from None


def read_case(path: Path) -> Case:
    entry = read_json(path, CaseEntry)
    with _inside(path):
        return _case(entry)


def case_from(data: Any) -> Case:
    """The case that parsed JSON describes."""
    return _case(validated(data, CaseEntry))


def _case(entry: CaseEntry) -> Case:
    values = {}
    for name, tensor in entry.inputs.items():
        with _inside(f"inputs.{name}"):
            values[name] = _array(tensor)
    nodes = []
    for place, node in enumerate(entry.nodes):
        with _inside(f"nodes[{place}]"):
            op = op_named(node.op)
            nodes.append(Node(op.name, node.args, checked_attrs(op, node.attrs), node.out))
    constants = [name for name, tensor in entry.inputs.items() if tensor.constant]
    case = build_case(values, nodes, entry.outputs, constants)
    with _inside("previous"):
        return Case(case.program, case.inputs, entry.previous and _case(entry.previous))


def checked_attrs(op: Op, given: dict[str, Any]) -> dict[str, Any]:
    """Attributes in their canonical form, from the ways in which people write them."""
    for name in given:
        known = f" Its attributes: {', '.join(op.attrs)}." if op.attrs else ""
        require(name in op.attrs, f"{op.name} has no attribute {name!r}.{suggestion(name, op.attrs)}{known}")
    for name, attr in op.attrs.items():
        require(name in given or attr.default is not REQUIRED, f"{op.name} needs the attribute {name!r}")
    return {name: _attribute(name, value, attribute_adapter(op.name, name)) for name, value in given.items()}


@cache
def attribute_adapter(op: str, name: str) -> TypeAdapter[Any]:
    return TypeAdapter(op_named(op).attrs[name].type)


def _attribute(name: str, value: Any, adapter: TypeAdapter[Any]) -> Any:
    try:
        return adapter.validate_python(value)
    except ValidationError as error:
        problem = error.errors()[0]["msg"]
    if isinstance(value, str):
        spellings = [value.strip().lower(), value.strip().upper()]
    elif isinstance(value, list | tuple):
        spellings = list(value) if len(value) == 1 else []
    else:
        spellings = [[value] * count for count in (1, 2, 3, 4)] + [[[value] * 2] * 2]
    for spelling in spellings:
        with suppress(ValidationError):
            return adapter.validate_python(spelling)
    raise BadInput(f"attrs.{name}: {problem}, not {value!r:.60}")


def _array(entry: InputEntry) -> Array:
    dtype = entry.dtype.strip().lower()
    require(dtype in DTYPES, f"dtype: unknown dtype {entry.dtype!r}. Dtypes: {', '.join(DTYPES)}.")
    if entry.shape is not None:
        with _inside("shape"):
            check_size(TensorType(dtype, entry.shape))
    items, found = [entry.data], ()
    while items and isinstance(items[0], list):
        found = (*found, len(items[0]))
        require(len(found) <= MAX_RANK, f"data: it is nested deeper than the limit of {MAX_RANK}")
        even = all(isinstance(item, list) and len(item) == found[-1] for item in items)
        require(even, "data: its rows differ in length")
        items = [element for item in items for element in item]
    shape = found if entry.shape is None else entry.shape
    fits = shape == found or (math.prod(shape) == len(items) and (len(found) <= 1 or not items))
    require(fits, f"shape: {list(shape)} does not match the data, whose shape is {list(found)}")
    with _inside("data"):
        return _numbers(items, dtype).reshape(shape)


def _numbers(items: list[Any], dtype: str) -> Array:
    if dtype not in FLOATS + COMPLEX:
        return np.array([_whole(item, dtype) for item in items], dtype)
    wide = np.array([_real(item, complex if dtype in COMPLEX else float) for item in items])
    with np.errstate(all="ignore"):
        array = wide.astype(numpy_dtype(dtype))
    lost = (np.isfinite(wide) & ~np.isfinite(array)) | ((wide != 0) & (array == 0))
    if lost.any():
        raise BadInput(f"{items[int(lost.argmax())]} does not fit {dtype}")
    return array


def _real(item: Any, kind: type[float] | type[complex]) -> Any:
    if type(item) in (int, float, str):
        with suppress(ValueError, OverflowError):
            number = kind(item)
            if not isinstance(item, str) or np.isfinite(number) or "n" in item.lower():
                return number
    raise BadInput(f'{item!r:.60} is not a number that fits. Write NaN as "nan" and infinity as "inf".')


def _whole(item: Any, dtype: str) -> int:
    if isinstance(item, float) and item.is_integer():
        require(abs(item) < 2**53, f"{item} may have lost digits; write it without a point or exponent")
        item = int(item)
    require(
        isinstance(item, int) and (dtype == "bool" or type(item) is int),
        f"{item!r:.60} is not a value of {dtype}",
    )
    low, high = integer_range(dtype)
    require(low <= item <= high, f"{item} does not fit {dtype}, which runs from {low} to {high}")
    return int(item)


def jsonable(value: Any) -> Any:
    """Plain data as strict JSON holds it: NaN, infinity and complex numbers become strings."""
    if isinstance(value, list | tuple):
        return [jsonable(item) for item in value]
    if isinstance(value, complex) or (isinstance(value, float) and not math.isfinite(value)):
        return repr(value).strip("()")
    return value


def case_data(case: Case) -> dict[str, Any]:
    """The case as the JSON of a case file."""
    program = case.program
    inputs = {}
    for name, array in case.values.items():
        inputs[name] = {
            "dtype": dtype_name(array.dtype),
            "shape": list(array.shape),
            "data": jsonable(plain(array)),
        }
        if name in program.constants:
            inputs[name]["constant"] = True
    nodes = [
        {"op": op, "args": list(args), "attrs": {k: jsonable(v) for k, v in attrs.items()}, "out": list(out)}
        for op, args, attrs, out in program.nodes
    ]
    data: dict[str, Any] = {"format": FORMAT, "inputs": inputs, "nodes": nodes}
    if program.outputs != program.nodes[-1].out:
        data["outputs"] = list(program.outputs)
    if case.previous is not None:
        data["previous"] = case_data(case.previous)
    return data
