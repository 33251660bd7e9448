"""Worked examples of the search ops, and the judging of ties."""

import itertools

import numpy as np
import pytest
from cases import array, one_op, reference, verdict

from opconform.harness.errors import InvalidProgram
from opconform.harness.registry import op_named
from opconform.harness.source import Source

NAN = np.nan


def ints(data):
    return array(data, "int64")


def assert_gives(case, *expected):
    for got, wanted in zip(reference(case), expected, strict=True):
        np.testing.assert_array_equal(got, wanted)


def test_topk_takes_nan_as_the_greatest():
    x = array([1, NAN, 5, -np.inf])
    assert_gives(one_op("topk", x, k=2), [NAN, 5], [1, 2])
    assert_gives(one_op("topk", x, k=3, largest=False), [-np.inf, 1, 5], [3, 0, 2])


def test_topk_orders_the_extremes_of_an_integer_dtype():
    assert_gives(one_op("topk", array([[-128], [127], [0]], "int8"), k=2, axis=-2), [[127], [0]], [[1], [2]])


@pytest.mark.parametrize("in_order", [True, False])
def test_exactly_the_right_choices_of_topk_pass(in_order):
    x = array([4, 9, 4, 1, 4])
    case = one_op("topk", x, k=3, sorted=in_order)
    for picks in itertools.product(range(5), repeat=3):
        values = x[list(picks)]
        ranked = values.tolist() if in_order else sorted(values.tolist(), reverse=True)
        right = len(set(picks)) == 3 and ranked == [9, 4, 4]
        assert verdict(case, values, ints(picks)) == ("pass" if right else "wrong"), picks


@pytest.mark.parametrize("index", [-1, 2, 3])
def test_a_tied_index_must_be_in_range_and_hold_the_value(index):
    assert verdict(one_op("topk", array([4, 4, 1]), k=1), array([4]), ints([index])) == "wrong"


def test_unsorted_values_must_match_their_indices():
    case = one_op("topk", array([1, 2, 3]), k=2, sorted=False)
    assert verdict(case, array([2, 3]), ints([2, 1])) == "wrong"


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
def test_ties_sort_in_any_order_unless_stable(dtype):
    x = array([0.0, NAN, -0.0, NAN, 1], dtype)
    loose, stable = (one_op("sort", x, descending=True, stable=flag) for flag in (False, True))
    for nans, zeros in itertools.product([(1, 3), (3, 1)], [(0, 2), (2, 0)]):
        order = [*nans, 4, *zeros]
        assert verdict(loose, x[order], ints(order)) == "pass"
        assert (verdict(stable, x[order], ints(order)) == "pass") == (order == [1, 3, 4, 0, 2])


def test_a_sort_may_compare_subnormals_as_zero():
    x = array([2e-40, 1e-40, -1])
    assert verdict(one_op("sort", x), x[[2, 0, 1]], ints([2, 0, 1])) == "pass"


def test_a_quoted_check_needs_only_numpy():
    source = Source()
    name = source.quote(op_named("sort").check)
    script = {}
    exec("\n".join(source.imports + source.blocks), script)
    _, right = script[name](
        [array([1, 1]), ints([1, 1])], array([1, 1]), axis=0, descending=False, stable=False
    )
    assert source.imports == ["import numpy as np"]
    assert not right.any()


def test_argmax_and_argmin_give_the_first_extreme_or_nan():
    x = array([[3, 7, 7, 3], [1, NAN, 9, NAN]])
    assert_gives(one_op("argmax", x, axis=-1), [1, 1])
    assert_gives(one_op("argmin", x, axis=1, keepdims=True), [[0], [1]])


def test_in_top_k_counts_ties_as_in():
    assert_gives(one_op("in_top_k", array([[5, 5, 5], [1, 2, 3]]), ints([2, 1]), k=1), [True, False])


@pytest.mark.parametrize("side", ["left", "right"])
def test_searchsorted_works_row_by_row(side):
    rng = np.random.default_rng(0)
    pool = array([-1, 0, -0.0, 2, np.inf, NAN])
    sequences, values = np.sort(rng.choice(pool, (20, 7))), rng.choice(pool, (20, 5))
    expected = [np.searchsorted(row, sought, side) for row, sought in zip(sequences, values)]
    assert_gives(one_op("searchsorted", sequences, values, side=side), expected)


def test_a_search_that_only_nan_misleads_is_special():
    assert verdict(one_op("searchsorted", array([0, 1, NAN]), array([4])), ints([3])) == "special"
    assert verdict(one_op("searchsorted", array([NAN]), array([NAN])), ints([1])) == "special"


def test_unique_in_both_orders():
    x = ints([7, 2, 7, 5])
    assert_gives(one_op("unique", x), [2, 5, 7], [2, 0, 2, 1])
    assert_gives(one_op("unique", x, sorted=False, fill_value=-1), [7, 2, 5, -1], [0, 1, 0, 2])


def test_each_nan_is_unique_and_they_sort_in_any_order():
    case, values = one_op("unique", array([NAN, 1, NAN])), array([1, NAN, NAN])
    assert verdict(case, values, ints([2, 0, 1])) == verdict(case, values, ints([1, 0, 2])) == "pass"
    assert verdict(case, values, ints([1, 0, 1])) == verdict(case, values, ints([0, 0, 1])) == "special"


def test_unique_consecutive_collapses_runs():
    assert_gives(one_op("unique_consecutive", ints([1, 1, 2, 1])), [1, 2, 1], [0, 0, 1, 2], [2, 1, 1])
    columns = ints([[1, 1, 1], [2, 2, 3]])
    assert_gives(one_op("unique_consecutive", columns, axis=-1), [[1, 1], [2, 3]], [0, 0, 1], [2, 1])


def test_non_zeros_come_in_row_major_order():
    x = array([[-0.0, 3, NAN], [4, 0, 0]])
    assert_gives(one_op("argwhere", x), [[0, 1], [0, 2], [1, 0]])
    assert_gives(one_op("nonzero_with_value", x), [3, NAN, 4], [[0, 0, 1], [1, 2, 0]], 3)


def test_sub_and_filter_keeps_a_half_open_range():
    assert_gives(one_op("sub_and_filter", ints([6, 1, 2, 5]), max_num=4, offset=2), [0, 3], [2, 3])


def test_accidental_hits_follow_the_true_classes():
    case = one_op("compute_accidental_hits", ints([[8, 5], [1, 2], [8, 8]]), ints([5, 8, 3]))
    assert_gives(case, [0, 0, 2, 2], [1, 0, 1, 1], [np.finfo(np.float32).min] * 4)


def test_no_repeat_ngram_bans_the_tokens_that_followed_the_same_prefix():
    state, scores, low = ints([[[0, 1, 2, 3, 1, 0, 0, 1]]]), array([[[1, 2, 3, 4, 5]]], "float16"), -65504
    assert_gives(one_op("no_repeat_ngram", state, scores, ngram_size=1), [[[low, low, low, low, 5]]])
    assert_gives(one_op("no_repeat_ngram", state, scores, ngram_size=2), [[[low, 2, low, 4, 5]]])
    assert_gives(one_op("no_repeat_ngram", state, scores, ngram_size=3), [[[1, 2, low, 4, 5]]])


def test_an_end_token_belongs_to_the_document_that_it_ends():
    mask = [[1, 0, 0, 0], [1, 1, 0, 0], [0, 0, 1, 0], [0, 0, 1, 1]]
    assert_gives(one_op("generate_eod_mask", ints([[5, 9, 5, 9]]), eod_token_id=9), [[0, 1, 0, 1]], [mask])


@pytest.mark.parametrize(
    ("op", "operands", "attrs", "message"),
    [
        ("topk", [array([1, 2])], {"k": 3}, "k is 3"),
        ("sort", [array(1)], {}, "out of range"),
        ("argmax", [array([])], {}, "empty axis"),
        ("in_top_k", [array([[1, 2]]), ints([2])], {"k": 1}, "out of range"),
        ("searchsorted", [array([2, 1]), array([1])], {}, "ascending"),
        ("searchsorted", [array([NAN, 1]), array([1])], {}, "ascending"),
        ("searchsorted", [array([[1, 2]]), array([1])], {}, "differ"),
        ("compute_accidental_hits", [ints([[1]]), ints([1, 1])], {}, "twice"),
        ("no_repeat_ngram", [ints([[[2]]]), array([[[0, 0]]])], {}, "out of range"),
    ],
)
def test_invalid_calls_are_rejected(op, operands, attrs, message):
    with pytest.raises(InvalidProgram, match=message):
        reference(one_op(op, *operands, **attrs))
