import numpy as np
import pytest
from cases import allowed, array, one_op, verdict

from opconform.harness.answer import Answer, Status
from opconform.harness.dtypes import FLOATS, float_format, numpy_dtype, ulp
from opconform.harness.membership import outside, representable_range
from opconform.harness.oracle import Expectation

NAN, INF = np.nan, np.inf


def steps(value, count, dtype="float32"):
    result = array(value, dtype)
    for _ in range(abs(count)):
        result = np.nextafter(result, numpy_dtype(dtype).type(count * INF))
    return result


@pytest.mark.parametrize("dtype", FLOATS)
def test_a_unit_in_the_last_place_is_the_dtypes_spacing(dtype):
    form = float_format(dtype)
    values = array([1, 1.5, 2, 1000, float(form.tiny), float(form.subnormal), 0], dtype)
    spacing = np.nextafter(values, values.dtype.type(INF)).astype(form.wide) - values.astype(form.wide)
    np.testing.assert_array_equal(ulp(values.astype(form.wide), dtype), spacing)


@pytest.mark.parametrize("dtype", FLOATS)
def test_addition_must_be_correctly_rounded(dtype):
    x, y = array([0.1], dtype), array([0.7], dtype)
    case = one_op("add", x, y)
    assert verdict(case, x + y) == "pass"
    assert verdict(case, steps(x + y, 2, dtype)) == "imprecise"
    assert verdict(case, x + y + y) == "wrong"


def test_a_transcendental_has_four_ulps():
    case, right = one_op("exp", array([0.3])), [np.exp(np.float64(np.float32(0.3)))]
    assert [verdict(case, steps(right, n)) for n in (-3, 3, 5, -5)] == [
        "pass",
        "pass",
        "imprecise",
        "imprecise",
    ]


def test_shape_and_dtype_count():
    case = one_op("negative", array([1, 2]))
    assert verdict(case, array([[-1, -2]])) == verdict(case, array([-1, -2], "float64")) == "wrong"
    assert verdict(case, array([-1, -2]), array([-1, -2])) == "wrong"


def test_special_means_wrong_only_where_nan_or_infinity_goes_in():
    case = one_op("maximum", array([NAN, 1]), array([2, 3]))
    assert verdict(case, array([2, 3])) == "special"
    assert verdict(case, array([2, 1])) == "wrong"
    rows = one_op("max", array([[NAN, 1], [2, 3]]), axis=(1,))
    assert verdict(rows, array([1, 3])) == "special"
    assert verdict(rows, array([NAN, 2])) == "wrong"


def test_a_nan_that_spreads_too_far_is_special():
    rows = one_op("sum", array([[NAN, 1], [2, 3]]), axis=(1,))
    assert verdict(rows, array([NAN, NAN])) == "special"
    assert verdict(one_op("argmax", array([-INF, -INF])), array(-1, "int64")) == "special"


def test_a_subnormal_may_be_compared_as_zero_and_still_be_copied():
    assert verdict(one_op("max", array([-1e-45, -0.0])), array(-1e-45)) == "pass"


def test_flushing_and_the_sign_of_zero_are_no_faults():
    assert verdict(one_op("multiply", array([1e-30]), array([1e-10])), array([0])) == "pass"
    assert verdict(one_op("multiply", array([1e-40]), array([1e30])), array([0])) == "pass"
    assert verdict(one_op("log", array([1e-40])), array([-INF])) == "pass"
    assert verdict(one_op("negative", array([0])), array([0])) == "pass"
    assert verdict(one_op("multiply", array([1e-20]), array([1e-10])), array([0])) == "imprecise"


def test_floor_divide_may_use_any_allowed_quotient_except_on_an_exact_multiple():
    assert verdict(one_op("floor_divide", array([928334.94]), array([3])), array([309445])) == "pass"
    assert verdict(one_op("floor_divide", array([49]), array([49])), array([0])) == "wrong"
    assert verdict(one_op("floor_divide", array([1e-45]), array([-0.0])), array([INF])) == "pass"


def test_minus_infinity_to_a_half_is_infinity_however_the_exponent_broadcasts():
    for exponent in (0.5, [0.5], [0.5] * 16):
        assert verdict(one_op("pow", array([-INF] * 16), array(exponent)), array([INF] * 16)) == "pass"


def test_overflow_must_give_infinity():
    case = one_op("multiply", array([3e38]), array([2]))
    assert verdict(case, array([INF])) == "pass"
    assert verdict(case, array([np.finfo("float32").max])) == "wrong"


def test_undefined_elements_are_unchecked_and_may_trap():
    case = one_op("floor_divide", array([1], "int32"), array([0], "int32"))
    assert verdict(case, array([7], "int32")) == "unchecked"
    assert Expectation(case.batch).judge([Answer(Status.CRASHED)])[0].verdict == "unchecked"
    partly = one_op("add", array([127, 1], "int8"), array([1, 1], "int8"))
    assert Expectation(partly.batch).checked == [1]
    assert [verdict(partly, array(y, "int8")) for y in ([0, 2], [0, 3])] == ["pass", "wrong"]


def test_a_long_sum_of_whole_numbers_must_be_exact():
    x = np.resize(array([3, -2, 1]), 6000)
    assert verdict(one_op("sum", x), array(4000)) == "pass"
    assert verdict(one_op("sum", x), array(3999)) != "pass"


def test_a_half_precision_accumulator_is_imprecise():
    x = np.full(3000, 0.1, np.float16)
    assert verdict(one_op("sum", x), x.astype(np.float32).sum().astype(np.float16)) == "pass"
    assert verdict(one_op("sum", x), np.cumsum(x)[-1]) == "imprecise"


@pytest.mark.parametrize("dtype", FLOATS)
def test_the_range_shown_is_the_range_allowed(dtype):
    [part] = allowed(one_op("exp", array([-3, 0.5, 5, -1e4, 1e4], dtype)))
    with np.errstate(all="ignore"):
        low, high = representable_range(part)
        assert not outside(part, low).any() and not outside(part, high).any()
        assert (
            outside(part, steps(low, -1, dtype))[:3].all() and outside(part, steps(high, 1, dtype))[:3].all()
        )
