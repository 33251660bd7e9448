"""Worked examples of the scatters and segment reductions, and their bounds under any order."""

import itertools

import numpy as np
import pytest
from cases import allowed, array, one_op, reference, verdict

from opconform.harness.errors import InvalidProgram
from opconform.harness.generate import batches
from opconform.harness.oracle import Expectation
from opconform.harness.registry import op_named

STEPS = {
    "none": lambda old, new: new,
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "max": np.maximum,
    "min": np.minimum,
}


def ints(data):
    return array(data, "int64")


def result(op, *operands, **attrs):
    return reference(one_op(op, *operands, **attrs))[0].tolist()


@pytest.mark.parametrize(
    ("reduction", "combined"), [("add", 14), ("sub", 2), ("mul", 64), ("div", 1), ("max", 8), ("min", 2)]
)
def test_every_duplicate_update_is_combined(reduction, combined):
    got = result("scatter_nd", array([[5, 8]]), ints([[0, 1], [-1, -1]]), array([2, 4]), reduction=reduction)
    assert got == [[5, combined]]


def test_put_along_axis_keeps_the_other_coordinates():
    x = array([[1, 2, 3], [4, 5, 6]])
    assert result("put_along_axis", x, ints([[-1, 0]]), array([[7, 8]]), axis=0) == [[1, 8, 3], [7, 5, 6]]


@pytest.mark.parametrize(
    ("op", "indices"), [("scatter_nd", [[0], [-2], [1]]), ("put_along_axis", [0, -2, 1])]
)
def test_any_duplicate_may_win_an_overwrite_and_nothing_else(op, indices):
    case = one_op(op, array([1, 2]), ints(indices), array([3, 4, 5]))
    for first, second in itertools.product(range(1, 8), (4, 5)):
        right = first in (3, 4) and second == 5
        assert verdict(case, array([first, second])) == ("pass" if right else "wrong")


def test_an_element_that_no_update_reaches_is_exact():
    case = one_op("scatter_nd", array([0.1, 0.2]), ints([[0]]), array([0.3]), reduction="add")
    assert allowed(case)[0].error[1] == 0


@pytest.mark.parametrize("dtype", ["float32", "float64", "float16", "bfloat16", "int8", "uint8"])
def test_updates_applied_one_at_a_time_in_any_order_pass(dtype):
    rng = np.random.default_rng(0)
    for batch in batches(op_named("scatter_nd"), dtype, seed=3, stop=32):
        node = batch.program.nodes[0]
        for index in range(batch.size if batch.program.types["indices"].size < 60 else 0):
            case = batch.case(index)
            x, indices, updates = (case.values[name] for name in node.args)
            got, places = x.copy(), list(np.ndindex(indices.shape[:-1]))
            with np.errstate(all="ignore"):
                for place in (places[i] for i in rng.permutation(len(places))):
                    target = tuple(indices[place])
                    got[target] = STEPS[node.attrs["reduction"]](got[target], updates[place])
            assert verdict(case, got) == "pass", batch.program


@pytest.mark.parametrize("op", ["scatter_nd", "put_along_axis"])
def test_overflow_leaves_few_combined_elements_open(op):
    """The op's check passes these, so the count of checked elements does not show them."""
    for dtype in ("float32", "float16", "int8"):
        elements = left_open = 0
        for batch in batches(op_named(op), dtype, seed=1, stop=16):
            if batch.program.nodes[0].attrs["reduction"] != "none":
                error = Expectation(batch).outputs[0].allowed.error
                elements, left_open = elements + error.size, left_open + np.sum(error == np.inf)
        assert left_open < 0.02 * elements


def test_caches_skip_indices():
    table, rows = array([[1], [2], [3]]), array([[7], [8], [9]])
    assert result("update_cache", table, ints([2, -1, 0]), rows, max_num=2) == [[9], [2], [3]]
    old, new = reference(one_op("cache_swap_table", table, ints([2, -1, 0]), rows))
    assert (old.tolist(), new.tolist()) == ([[3], [0], [1]], [[9], [2], [7]])


def test_masked_scatter_takes_successive_elements():
    mask = array([False, True], "bool")
    assert result("masked_scatter", array([[1, 2], [3, 4]]), mask, array([7, 8, 9])) == [[1, 7], [3, 8]]


def test_masked_select_grad_matches_finite_differences():
    x, mask = array([[1], [2]]), array([[[1, 0, 1], [0, 0, 1]], [[0, 1, 0], [0, 0, 0]]], "bool")
    dy = array([1, 2, 4, 8])

    def loss(point):
        return np.broadcast_to(point, mask.shape)[mask] @ dy

    slopes = [[loss(x + step) - loss(x)] for step in np.eye(2).reshape(2, 2, 1)]
    assert result("masked_select_grad", x, mask, dy) == slopes


def test_strided_slice_grad_matches_finite_differences():
    attrs = {"start": (-1, 1), "stop": (-9, 3), "step": (-2, 1), "axes": (-1, 0)}
    dy = array([[1, 2], [4, 8]])

    def loss(point):
        return np.sum(result("strided_slice", array(point), **attrs) * dy)

    slopes = np.reshape([loss(step) for step in np.eye(12).reshape(12, 3, 4)], (3, 4))
    assert result("strided_slice_grad", dy, shape=(3, 4), **attrs) == slopes.tolist()


def test_fill_diagonal_wraps_after_a_gap():
    x = np.zeros((5, 2), np.int32)
    assert result("fill_diagonal", x, val=7) == [[7, 0], [0, 7], [0, 0], [0, 0], [0, 0]]
    assert result("fill_diagonal", x, val=7, wrap=True) == [[7, 0], [0, 7], [0, 0], [7, 0], [0, 7]]


def test_diagonal_scatter_ignores_the_padding_of_a_band():
    x, band = np.zeros((3, 3), np.int64), ints([[9, 1, 2], [3, 4, 5], [6, 7, 9]])
    assert result("diagonal_scatter", x, band, offset=(-1, 1)) == [[3, 1, 0], [6, 4, 2], [0, 7, 5]]


def test_coalesce_sorts_coordinates_and_adds_repeats():
    indices, values = reference(
        one_op("coalesce", ints([[1, 0, 1], [0, 2, 0]]), array([1, 2, 4]), size=(2, 3))
    )
    assert (indices.tolist(), values.tolist()) == ([[0, 1], [2, 0]], [2, 5])


def test_bincount_drops_values_past_its_size():
    assert result("bincount", ints([2, 0, 3, 2]), array([1, 2, 4, 8]), size=3) == [2, 0, 9]


@pytest.mark.parametrize(
    ("reduction", "expected"),
    [
        ("sum", [-4, 0, 5]),
        ("mean", [-4, 0, 2.5]),
        ("prod", [-4, 1, 6]),
        ("max", [-4, -65504, 3]),
        ("min", [-4, 65504, 2]),
    ],
)
def test_an_empty_segment_holds_the_identity_or_the_fill_value(reduction, expected):
    operands = array([2, -4, 3], "float16"), ints([2, 0, 2])
    attrs = {"reduction": reduction, "num_segments": 3}
    assert result("segment_reduce", *operands, **attrs) == expected
    assert result("segment_reduce", *operands, **attrs, fill_value=7) == [expected[0], 7, expected[2]]


def test_a_product_that_may_overflow_on_the_way_is_left_open():
    case = one_op(
        "segment_reduce", array([1e30, 1e-30, 1e30]), ints([0, 0, 0]), reduction="prod", num_segments=1
    )
    assert verdict(case, array([np.inf])) == "unchecked"


@pytest.mark.parametrize(
    ("op", "operands", "attrs", "message"),
    [
        ("scatter_nd", [array([1]), ints([[1]]), array([2])], {}, "out of range"),
        ("scatter_nd", [array([1]), ints([[0, 0]]), array([2])], {}, "coordinates"),
        ("scatter_nd", [ints([1]), ints([[0]]), ints([2])], {"reduction": "div"}, "float"),
        ("put_along_axis", [array([1]), ints([-2]), array([2])], {}, "out of range"),
        ("put_along_axis", [array([1]), array([0]), array([2])], {}, "int32 or int64"),
        ("masked_scatter", [array([1, 2]), array(True, "bool"), array([2])], {}, "takes 2"),
        ("update_cache", [array([[1]]), ints([0, 0]), array([[2], [3]])], {"max_num": 1}, "twice"),
        ("segment_reduce", [array([1, 2]), ints([1, 0])], {"num_segments": 2, "sorted": True}, "ascending"),
        ("segment_reduce", [array([1]), ints([0])], {"num_segments": 2, "sorted": True}, "must end"),
        ("bincount", [ints([-1]), array([1])], {"size": 1}, "negative"),
    ],
)
def test_invalid_calls_are_rejected(op, operands, attrs, message):
    with pytest.raises(InvalidProgram, match=message):
        reference(one_op(op, *operands, **attrs))
