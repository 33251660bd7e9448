"""Builds well-typed programs from nodes, or says what is wrong with them."""

import math
from collections.abc import Collection, Mapping, Sequence

from .dtypes import Array
from .errors import InvalidProgram, require
from .program import Buffer, Case, Node, Program, TensorType, type_of
from .registry import op_named

MAX_ELEMENTS = 2**26
MAX_RANK = 8


def check_size(tensor: TensorType) -> None:
    if tensor.rank > MAX_RANK:
        raise InvalidProgram(f"rank {tensor.rank} is past the limit of {MAX_RANK}")
    if math.prod(max(extent, 1) for extent in tensor.shape) > MAX_ELEMENTS:
        raise InvalidProgram(f"{tensor} is past the limit of {MAX_ELEMENTS:,} elements")


def output_types(node: Node, operands: Sequence[TensorType]) -> list[TensorType]:
    op = op_named(node.op)
    op.operand_names(len(operands))
    dtype = op.dtype_under_test(operands, node.attrs)
    if dtype not in op.dtypes:
        raise InvalidProgram(f"is not defined for {dtype}, only for {', '.join(op.dtypes)}")
    require(all(n >= 0 for operand in operands for n in operand.shape), "an operand's shape depends on data")
    inferred = op.infer(*operands, **node.attrs)
    outputs = inferred if isinstance(inferred, list) else [inferred]
    for output in outputs:
        check_size(output)
    return outputs


def build(
    given: Mapping[str, TensorType | Buffer], nodes: Sequence[Node], outputs: Sequence[str] | None = None
) -> Program:
    """A program over inputs (given as types) and constants (given as buffers).

    Attributes that a node leaves out take their defaults. A last node without output names gets some.
    """
    types = {name: TensorType(value.dtype, value.shape) for name, value in given.items()}
    checked: list[Node] = []
    for place, node in enumerate(nodes):
        try:
            checked.append(_typed(node, types))
        except InvalidProgram as error:
            raise InvalidProgram(f"nodes[{place}] ({node.op}): {error}") from None
    outputs = tuple(checked[-1].out if outputs is None else outputs)
    for name in outputs:
        require(name in types and name not in given, f"outputs: no node computes {name!r}")
    constants = {name: value for name, value in given.items() if isinstance(value, Buffer)}
    inputs = tuple(name for name in given if name not in constants)
    first = checked[0]
    dtype = op_named(first.op).dtype_under_test([types[name] for name in first.args], first.attrs)
    listed = frozenset(node.out[0] for node in checked if _lists_one(node, types))
    return Program(inputs, constants, tuple(checked), outputs, types, dtype, listed)


def _lists_one(node: Node, types: Mapping[str, TensorType]) -> bool:
    op = op_named(node.op)
    if op.elementwise or len(node.out) != 1:
        return False
    return isinstance(op.infer(*(types[name] for name in node.args), **node.attrs), list)


def _typed(node: Node, types: dict[str, TensorType]) -> Node:
    """Complete the node, and enter its outputs in `types`."""
    for name in node.args:
        if name not in types:
            raise InvalidProgram(f"{name!r} is neither an input nor an earlier node's output")
    op = op_named(node.op)
    attrs = {name: node.attrs.get(name, attr.default) for name, attr in op.attrs.items()}
    results = output_types(node._replace(attrs=attrs), [types[name] for name in node.args])
    out = node.out or (("out",) if len(results) == 1 else tuple(f"out{i}" for i in range(len(results))))
    require(len(out) == len(results), f"has {len(results)} outputs here, but names {len(out)}")
    for name, result in zip(out, results):
        require(name not in types, f"the name {name!r} is already taken")
        types[name] = result
    return Node(op.name, node.args, attrs, out)


def build_case(
    values: Mapping[str, Array],
    nodes: Sequence[Node],
    outputs: Sequence[str] | None = None,
    constants: Collection[str] = (),
) -> Case:
    given = {name: Buffer.of(a) if name in constants else type_of(a) for name, a in values.items()}
    program = build(given, nodes, outputs)
    return Case(program, tuple(values[name] for name in program.inputs))
