"""Worked examples, and integer references against Python's own integers."""

import math
from fractions import Fraction

import numpy as np
import pytest
from cases import allowed, array, one_op, reference, verdict

from opconform.adapters.fixed_point import integer_steps
from opconform.harness.dtypes import INTEGERS, bits, integer_range
from opconform.harness.errors import InvalidProgram
from opconform.harness.generate import batches
from opconform.harness.oracle import Expectation
from opconform.harness.registry import op_named


def result(op, *operands, **attrs):
    return reference(one_op(op, *operands, **attrs))[0].tolist()


def checked(op, *operands, **attrs):
    return (allowed(one_op(op, *operands, **attrs))[0].error < np.inf).tolist()


def ints(data):
    return array(data, "int32")


def half_up(x, shift):
    return math.floor(Fraction(x, 2**shift) + Fraction(1, 2))


def rs_pclip(x, shift, precision, rounding):
    limit = 2 ** (precision - 1) - 1
    return max(-limit, min(x >> shift if rounding == "floor" else half_up(x, shift), limit))


def requant(x, rescale, precision, rounding, input_precision):
    before, multiplier, after = integer_steps(rescale, input_precision)
    assert math.isclose(multiplier / 2 ** (before + after), rescale, rel_tol=2**-14)
    return rs_pclip((x >> before) * multiplier, after, precision, rounding)


WHOLE = {
    "add": lambda x, y: x + y,
    "subtract": lambda x, y: x - y,
    "multiply": lambda x, y: x * y,
    "divide": lambda x, y, rounding: math.trunc(Fraction(x, y)),
    "floor_divide": lambda x, y: x // y,
    "fmod": lambda x, y: x - y * math.trunc(Fraction(x, y)),
    "remainder": lambda x, y: x % y,
    "pow": pow,
    "squared_difference": lambda x, y: (x - y) ** 2,
    "add_n": lambda *xs: sum(xs),
    "bitwise_left_shift": lambda x, y: x * 2**y,
    "bitwise_right_shift": lambda x, y: x // 2**y,
    "map_uniform": lambda x, groups, group_size: x % groups * group_size + x // groups,
    "rs_pclip": rs_pclip,
    "requant": requant,
}


@pytest.mark.parametrize("name", WHOLE)
def test_integer_references_are_exact(name):
    op = op_named(name)
    for dtype in set(op.dtypes) & {"int8", "int32", "int64", "uint64"}:
        low, wraps = integer_range(dtype)[0], dtype == "uint64" or name == "bitwise_left_shift"
        for batch in batches(op, dtype, seed=5, stop=6):
            expectation, node = Expectation(batch), batch.program.nodes[0]
            for index in range(batch.size):
                (got,), values = expectation.allowed(index), batch.case(index).values
                columns = np.broadcast_arrays(got.value, *(values[arg] for arg in node.args))
                for value, *operands in zip(*(column[got.error == 0][:8].tolist() for column in columns)):
                    truth = WHOLE[name](*operands, **node.attrs)
                    assert value == ((truth - low) % 2 ** bits(dtype) + low if wraps else truth), operands


def test_a_whole_quotient_may_be_that_of_the_exact_or_the_rounded_division():
    case = one_op("floor_divide", array([1.0, 7.0]), array([0.1, 2.0]))
    assert verdict(case, array([9, 3])) == verdict(case, array([10, 3])) == "pass"
    assert verdict(case, array([9, 4])) == "wrong"


def test_truncating_an_infinite_quotient_leaves_it():
    case = one_op("divide", array([np.inf]), array([2.0]), rounding="trunc")
    assert (verdict(case, array([np.inf])), verdict(case, array([np.nan]))) == ("pass", "special")


@pytest.mark.parametrize(
    ("op", "x", "got", "expected"),
    [
        ("sigmoid", -19.5, 0.0, "imprecise"),
        ("tanh", -4.9935, -1.0000075, "imprecise"),
        ("exp", np.nan, 1e-38, "special"),
        ("silu", -np.inf, np.nan, "unchecked"),
        ("gelu", -1e30, -3e22, "wrong"),
        ("hardswish", 3e38, np.inf, "wrong"),
    ],
)
def test_the_verdict_on_an_answer(op, x, got, expected):
    assert verdict(one_op(op, array([x])), array([got])) == expected


def test_a_cast_to_an_integer_is_undefined_only_out_of_range():
    x = array([np.nan, np.inf, 2.5, -2.5, 2.0**31, -(2.0**31)])
    assert checked("astype", x, dtype="int32") == [False, False, True, True, False, True]
    assert result("astype", x[2:4], dtype="int32") == [2, -2]
    assert checked("astype", array([-0.5, -1, 255.9, 256]), dtype="uint8") == [True, False, True, False]
    assert checked("astype", array([2**63 - 1, 2**63], "uint64"), dtype="int64") == [True, False]


@pytest.mark.parametrize("dtype", INTEGERS)
def test_an_integer_survives_a_cast_to_its_own_dtype(dtype):
    assert result("astype", array(integer_range(dtype), dtype), dtype=dtype) == list(integer_range(dtype))


def test_a_cast_to_a_float_takes_halves_to_even():
    case = one_op("astype", ints([2**24 + 1]), dtype="float32")
    assert (verdict(case, array([2**24])), verdict(case, array([2**24 + 2]))) == ("pass", "imprecise")
    assert result("astype", array([65519, 65520, -1e9]), dtype="float16") == [65504, np.inf, -np.inf]


def test_a_cast_to_half_precision_may_go_through_float32():
    case = one_op("astype", array([1 + 2**-11 + 2**-40], "float64"), dtype="float16")
    assert verdict(case, array([1], "float16")) == verdict(case, array([1 + 2**-10], "float16")) == "pass"


def test_clip_applies_the_upper_limit_last():
    assert result("clip", ints([-9, 0, 9]), min=3, max=1) == [1, 1, 1]
    assert result("clip", ints([-9, 0, 9]), max=1) == [-9, 0, 1]
    with pytest.raises(InvalidProgram, match="int8 can hold"):
        one_op("clip", array([1], "int8"), max=200)


def test_where_often_picks_between_whole_branches():
    programs = [batch.program for batch in batches(op_named("if"), "float32", seed=0, stop=32)]
    shapes = [[program.types[name].shape for name in program.nodes[0].args] for program in programs]
    assert sum(condition == () != x == y for condition, x, y in shapes) >= 3


def test_check_numerics_must_raise_on_nan_and_infinity():
    assert verdict(one_op("check_numerics", array([1.0])), array([1.0])) == "pass"
    assert verdict(one_op("check_numerics", array([np.inf])), array([np.inf])) == "special"


def test_an_overshift_is_unchecked():
    assert checked("bitwise_left_shift", ints([1, 1, 1]), ints([31, 32, -1])) == [True, False, False]


def test_map_uniform():
    assert result("map_uniform", ints([0, 1, 2, 3, 4, 5]), groups=2, group_size=4) == [0, 4, 1, 5, 2, 6]


def test_pclip_is_symmetric():
    assert result("pclip", ints([-128, 5, 128]), precision=8) == [-127, 5, 127]


def test_rs_pclip_rounds_either_way():
    x = ints([3, -3, 1000])
    assert result("rs_pclip", x, shift=1, precision=8) == [2, -1, 127]
    assert result("rs_pclip", x, shift=1, precision=8, rounding="floor") == [1, -2, 127]


def test_requant():
    # 0.375 is 3 / 2^3. Of 20 bits, 4 go first: 1000 becomes 62, and 3 / 2^6 leaves a last shift of 2.
    assert result("requant", ints([4, -4, 999]), rescale=0.375, precision=8, rounding="half_up") == [
        2,
        -1,
        127,
    ]
    attrs = {"rescale": 3 / 64, "precision": 8, "rounding": "floor", "input_precision": 20}
    assert result("requant", ints([1000]), **attrs) == [46]
    assert result("requant", array([4, -4, 999]), rescale=0.375) == [1.5, -1.5, 374.625]
    assert result("requant", array([4, -4, 999]), rescale=0.375, precision=8, rounding="trunc") == [
        1,
        -1,
        127,
    ]


def test_lut_clips_its_indices():
    assert result("lut", ints([[10, 20], [30, 40]]), ints([-1, 2, 4])) == [10, 30, 40]


def test_quantize_linear_rounds_before_it_adds_the_zero_point():
    x = array([1, 3, -1000, np.inf])
    assert result("quantize_linear", x, array(2), array(1, "uint8")) == [1, 3, 0, 255]


def test_dequantize_linear_along_an_axis():
    x, zero_point = array([[-128, 0], [127, 1]], "int8"), array([127, -1], "int8")
    assert result("dequantize_linear", x, array([0.5, 2]), zero_point, axis=0) == [[-127.5, -63.5], [256, 4]]


def test_reductions_over_an_empty_axis():
    empty = np.zeros((0,), np.float32)
    assert [result(op, empty) for op in ("prod", "logsumexp", "count_nonzero")] == [1, -np.inf, 0]
    assert result("cumulative_sum", empty, include_initial=True) == [0]


def test_a_product_that_may_overflow_on_the_way_is_unchecked():
    assert checked("prod", array([[1e30, 1e-30, 1e30], [1e30, 1e-30, 2]]), axis=(1,)) == [False, True]
    assert checked("prod", ints([[2**16, 0, 2**16], [2**16, 0, 2]]), axis=(1,)) == [False, True]
