"""Short ways to state a case and ask the oracle about it."""

import numpy as np

from opconform.harness.answer import Answer, Status
from opconform.harness.dtypes import numpy_dtype
from opconform.harness.oracle import Expectation
from opconform.harness.program import Buffer, Node
from opconform.harness.registry import op_named
from opconform.harness.typecheck import build_case


def array(data, dtype="float32"):
    return np.array(data, numpy_dtype(dtype))


def one_op(op, *operands, **attrs):
    names = op_named(op).operand_names(len(operands))
    return build_case(dict(zip(names, operands)), [Node(op, tuple(names), attrs, ())])


def allowed(case):
    return Expectation(case.batch).allowed(0)


def reference(case):
    """The reference's outputs, in their own dtypes."""
    return [buffer.array() for buffer in Expectation(case.batch).reference_answer(0).outputs]


def verdict(case, *outputs):
    answer = Answer(Status.RETURNED, tuple(Buffer.of(np.asarray(output)) for output in outputs))
    return Expectation(case.batch).judge([answer])[0].verdict
