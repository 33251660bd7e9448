"""What must hold of every op record."""

import contextlib
import itertools
from dataclasses import replace

import numpy as np
import pytest
from pydantic import TypeAdapter

from opconform.harness.allowed import Allowed
from opconform.harness.draw import Draw, Plan, ShapeClass, Unfit
from opconform.harness.dtypes import FLOATS, ulp
from opconform.harness.errors import InvalidProgram
from opconform.harness.generate import batches, domains_of, draw_choices
from opconform.harness.oracle import Expectation
from opconform.harness.program import Node, TensorType
from opconform.harness.reference import evaluate
from opconform.harness.registry import all_ops
from opconform.harness.typecheck import output_types

every_op = pytest.mark.parametrize("op", all_ops().values(), ids=list(all_ops()))


@every_op
def test_the_reference_passes_and_most_elements_are_checked(op):
    for dtype in op.dtypes:
        elements = checked = 0
        for batch in batches(op, dtype, seed=1, stop=8):
            assert batch.program.dtype == dtype
            expectation = Expectation(batch)
            answers = [expectation.reference_answer(i) for i in range(batch.size)]
            for judgement, rejected in zip(expectation.judge(answers), expectation.rejected):
                assert rejected or judgement.verdict in ("pass", "unchecked"), (batch.program, judgement)
            elements += sum(expectation.elements)
            checked += sum(expectation.checked)
        assert checked >= 0.9 * elements > 0, f"{dtype}: {checked} of {elements} elements are checked"


@every_op
def test_drawn_attributes_are_plain_data_of_the_declared_types(op):
    adapters = {name: TypeAdapter(attr.type) for name, attr in op.attrs.items()}
    for dtype in {op.dtypes[0], op.dtypes[-1]}:
        for shapes, choices in zip(list(ShapeClass) * 10, draw_choices(80, op.name)):
            operands, attrs = op.draw(Draw(choices, dtype, Plan(shapes)))
            assert all(type(extent) is int for operand in operands for extent in operand.shape)
            for name, value in attrs.items():
                assert repr(adapters[name].validate_python(value, strict=True)) == repr(value), name
            assert output_types(Node(op.name, (), op.defaults | attrs, ()), operands)


@every_op
def test_an_op_draws_around_an_operand_that_exists(op):
    dtype = op.dtypes[0]
    shapes = [(), (5,), (3, 4), (4, 4), (2, 1, 3), (2, 4, 6, 6), (0, 3), (1, 2, 3, 4, 5)]
    for shape, choices in zip(shapes * 6, draw_choices(48, op.name)):
        existing = TensorType(dtype, shape)
        with contextlib.suppress(Unfit):
            operands, attrs = op.draw(Draw(choices, dtype, Plan(ShapeClass.SMALL), existing))
            main = [operand for i, operand in enumerate(operands) if not op.is_auxiliary(i)]
            assert not main or existing in main
            assert output_types(Node(op.name, (), op.defaults | attrs, ()), operands)


@pytest.mark.parametrize(
    "op",
    [op for op in all_ops().values() if op.propagates and "float32" in op.dtypes],
    ids=lambda op: op.name,
)
def test_an_error_in_the_operands_is_carried_to_the_result(op):
    """The result for any point of the operands' sets lies in the set computed from those sets."""
    rng = np.random.default_rng(0)
    for turn, batch in enumerate(batches(op, "float32", seed=2, stop=16)):
        for index in [-2, -1, *range(9 if turn < 6 else 0)][: batch.size - 1]:  # infinity and NaN first
            exact = {name: Allowed.exact(value) for name, value in batch.case(index).values.items()}
            loose, moved = dict(exact), dict(exact)
            for place, name in enumerate(batch.program.nodes[0].args):
                if exact[name].dtype in FLOATS and not op.is_auxiliary(place):
                    value = exact[name].value
                    radius = np.where(np.abs(value) < 1e38, 4096 * ulp(value, "float32") + 1e-4, 0)
                    step = radius * rng.choice([-0.99, -0.3, 0.5, 0.99], value.shape)
                    # Where the generator's own value is the point, it is often a singular one, such as 1.
                    centre, point = (value + step, value) if rng.random() < 0.5 else (value, value + step)
                    loose[name] = replace(exact[name], value=centre, radius=radius)
                    moved[name] = Allowed.exact(point.astype(np.float32), "float32")
            with np.errstate(all="ignore"), contextlib.suppress(InvalidProgram):
                sets, points = evaluate(batch.program, loose), evaluate(batch.program, moved)
                for name in batch.program.outputs:
                    outer, inner = sets[name], points[name]
                    gap = np.abs(outer.value.astype(float) - inner.value.astype(float))
                    same = (outer.value == inner.value) | (np.isnan(outer.value) & np.isnan(inner.value))
                    free = (outer.error == np.inf) | (inner.error == np.inf)
                    assert np.all(same | free | (gap <= outer.error)), batch.program


@pytest.mark.parametrize("op", [op for op in all_ops().values() if op.domains], ids=lambda op: op.name)
def test_a_domain_takes_every_well_typed_call_with_empty_axes(op):
    """Shrinking proposes such calls, though no draw does."""
    rng = np.random.default_rng(0)
    for choices in draw_choices(12, op.name):
        drawn, attrs = op.draw(Draw(choices, op.dtypes[0], Plan(ShapeClass.SMALL, choices[0])))
        attrs = op.defaults | attrs
        for place, extent in itertools.product(range(len(drawn)), range(1, 8)):
            operands = list(drawn)
            operands[place] = drawn[place].shaped([n * (n != extent) for n in drawn[place].shape])
            with contextlib.suppress(InvalidProgram), np.errstate(all="ignore"):
                output_types(Node(op.name, (), attrs, ()), operands)
                for operand, domain in zip(operands, domains_of(op, operands, attrs)):
                    stack = np.ones((8, *operand.shape), operand.dtype)
                    assert domain is None or np.shape(domain.fit(stack, rng)) == stack.shape
