import numpy as np
import pytest

from opconform.harness.draw import WIDTHS
from opconform.harness.generate import batches
from opconform.harness.registry import op_named


def drawn(op, dtype="float32", seed=0, start=0, stop=16):
    return list(batches(op_named(op), dtype, seed, start, stop))


def ids(some):
    return [batch.case_ids for batch in some]


def test_the_seed_alone_decides_the_sequence_and_a_short_one_is_its_prefix():
    whole = ids(drawn("add", stop=40))
    assert ids(drawn("add", stop=3)) == whole[:3]
    assert ids(drawn("add", start=13, stop=40)) == whole[13:]
    assert ids(drawn("add", seed=1, stop=3)) != whole[:3]


@pytest.mark.parametrize("seed", range(3))
def test_the_sequence_starts_with_the_edge_shapes_whatever_the_seed(seed):
    shapes = [batch.program.types["x"].shape for batch in drawn("exp", seed=seed, stop=8)]
    assert () in shapes
    assert any(0 in shape for shape in shapes)
    assert any(len(shape) >= 4 for shape in shapes)
    assert any(max(shape, default=0) >= 1000 for shape in shapes)


def test_every_width_comes_in_turn():
    last = {batch.program.types["x"].shape[-1:] for batch in drawn("exp", stop=96)}
    assert {(width,) for width in WIDTHS} <= last


def test_either_operand_broadcasts_and_one_may_be_constant():
    programs = [batch.program for batch in drawn("add", stop=96)]
    smaller = {tuple(p.types[name].size < p.types["out"].size for name in "xy") for p in programs}
    assert smaller == {(False, False), (False, True), (True, False), (True, True)}
    assert any(program.constants for program in programs)


@pytest.mark.parametrize("seed", range(3))
def test_a_product_fills_several_tiles_each_way(seed):
    types = [batch.program.types for batch in drawn("matmul", seed=seed, stop=96)]
    sides = [(*t["x"].shape, t["y"].shape[-1]) for t in types if t["x"].rank == 2 <= t["y"].rank]
    assert any(min(side) > 32 for side in sides)
    assert any(rows > 128 and columns > 128 for rows, _, columns in sides)


@pytest.mark.parametrize("seed", range(3))
def test_a_column_meets_a_row_of_the_same_length(seed):
    types = [batch.program.types for batch in drawn("add", seed=seed, stop=96)]
    assert any(t["x"].shape == t["y"].shape[::-1] != t["y"].shape and 1 in t["x"].shape for t in types)


def test_most_input_sets_are_finite_and_the_rest_reach_each_operand():
    some = [batch for batch in drawn("add") if len(batch.stacks) == 2]
    finite = [all(np.isfinite(x).all() for x in b.case(i).inputs) for b in some for i in range(b.size)]
    assert 0.8 < np.mean(finite) < 1
    for operand in range(2):
        values = np.concatenate([batch.stacks[operand] for batch in some], axis=None)
        tiny, largest = np.finfo("float32").tiny, np.finfo("float32").max
        assert np.isnan(values).any() and {np.inf, -np.inf, largest, -largest} <= set(values.tolist())
        assert (np.signbit(values) & (values == 0)).any() and ((values != 0) & (abs(values) < tiny)).any()


def test_integers_go_past_what_floats_hold():
    values = np.concatenate([batch.stacks[0] for batch in drawn("maximum", "int64")], axis=None).tolist()
    assert {2**24 + 1, 2**53 + 1, 2**63 - 1, -(2**63)} <= set(values)
