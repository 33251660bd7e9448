"""The references of the nn, linalg, rnn and resampling ops, against their definitions."""

import inspect
import itertools

import mpmath as mp
import nn_definitions
import numpy as np
import pytest
from cases import allowed, array, one_op, reference, verdict

from opconform.harness.dtypes import float_format
from opconform.harness.errors import InvalidProgram
from opconform.harness.generate import batches
from opconform.harness.registry import all_ops, op_named

DEFINED = [
    name for name in vars(nn_definitions) if name in all_ops() and name not in ("exp", "log", "sqrt", "tanh")
]


@pytest.fixture(autouse=True)
def many_digits():
    with mp.workdps(60):
        yield


def precise(values):
    """The same numbers in mpmath, long doubles included."""

    def number(value):
        return mp.fraction(*value.as_integer_ratio()) + 0 if np.isfinite(value) else mp.mpf(float(value))

    return (
        values
        if values.dtype == bool
        else nn_definitions.tabulated(values.shape, lambda *i: number(values[i]))
    )


def small_cases(name, dtype, count):
    """Drawn cases without NaN or +inf, each of another value class."""
    small = (b for b in batches(op_named(name), dtype, seed=5, stop=64) if 0 < elements(b.program) <= 400)
    cases = [batch.case(i % min(batch.size, 13)) for i, batch in enumerate(itertools.islice(small, count))]
    assert len(cases) >= count // 2
    return cases


def elements(program):
    sizes = [tensor.size for tensor in program.types.values()]
    return sum(sizes) if all(sizes) else 0


def operands_of(case):
    return [precise(case.values[name]) for name in case.program.nodes[0].args]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", DEFINED)
def test_the_reference_is_far_closer_to_the_definition_than_its_bound(name, dtype):
    if np.finfo(float_format(dtype).wide).eps > float_format(dtype).roundoff / 256:
        pytest.skip("this CPU has no wider float")
    define = getattr(nn_definitions, name)
    for case in small_cases(name, dtype, 13):
        results, attrs = allowed(case), dict(case.program.nodes[0].attrs)
        if "shape" in inspect.signature(define).parameters:
            attrs["shape"] = results[0].shape
        exact = define(*operands_of(case), **attrs)
        for result, expected in zip(results, exact if isinstance(exact, list) else [exact], strict=True):
            assert np.shape(expected) == result.shape
            assert np.all(abs(precise(result.value) - expected) <= precise(result.error) / 16), case.program


def assert_gradients(function, operands, cotangents, gradients, rng):
    """Each gradient gives the central difference of the function along a random direction."""
    step = mp.mpf(10) ** -20
    for place, gradient in enumerate(gradients):
        direction = precise(rng.normal(size=gradient.shape))

        def moved(by, place=place, direction=direction):
            outputs = function(*(x + direction * by if i == place else x for i, x in enumerate(operands)))
            return sum((output * cotangent).sum() for output, cotangent in zip(outputs, cotangents))

        difference = (moved(step) - moved(-step)) / (2 * step)
        bound = (precise(gradient.error) * abs(direction)).sum() / 16
        assert abs((precise(gradient.value) * direction).sum() - difference) <= bound + 1e-30


@pytest.mark.parametrize(("name", "count"), [("gru", 6), ("lstm", 7)])
def test_recurrent_gradients_match_finite_differences(name, count):
    for case in small_cases(f"{name}_grad", "float32", 5):
        operands, layer = operands_of(case), getattr(nn_definitions, name)
        assert_gradients(layer, operands[:count], operands[count:], allowed(case), np.random.default_rng(0))


def test_the_grid_gradient_matches_finite_differences():
    for case in small_cases("affine_grid_grad", "float32", 6):
        (grad,), (gradient,) = operands_of(case), allowed(case)
        attrs = {"size": (len(grad), 1, *grad.shape[1:-1]), **case.program.nodes[0].attrs}

        def grid(theta, attrs=attrs):
            return [nn_definitions.affine_grid(theta, **attrs)]

        assert_gradients(
            grid, [precise(np.zeros(gradient.shape))], [grad], [gradient], np.random.default_rng(0)
        )


ROW = array([[[[1, 2, 3, 4, 5]]]])
MATRIX = array([[1, 2, 3], [4, 5, 6], [7, 8, 9]])


@pytest.mark.parametrize(
    ("name", "operands", "attrs", "expected"),
    [
        ("matmul", [array([1, 2, 3], "int8")] * 2, {}, 14),
        ("matmul", [array([[2**53, 1]], "int64"), array([1, 1], "int64")], {}, [2**53 + 1]),
        ("matmul", [np.zeros((1, 0), "float32"), np.zeros((0, 2), "float32")], {}, [[0, 0]]),
        ("tril", [MATRIX], {"k": -1}, [[0, 0, 0], [4, 0, 0], [7, 8, 0]]),
        ("band_part", [MATRIX], {"lower": 1, "upper": 0}, [[1, 0, 0], [4, 5, 0], [0, 8, 9]]),
        ("band_part", [MATRIX], {"lower": 0, "upper": -1}, [[1, 2, 3], [0, 5, 6], [0, 0, 9]]),
        (
            "conv2d",
            [ROW, array([[[[10, 1]]]])],
            {"padding": (0, 1, 0, 0), "stride": (1, 2)},
            [[[[1, 23, 45]]]],
        ),
        (
            "conv_transpose2d",
            [array([[[[1, 2]]]]), array([[[[10, 1]]]])],
            {"padding": (0, 1, 0, 0), "stride": (1, 2), "output_padding": (0, 1)},
            [[[[1, 20, 2, 0]]]],
        ),
        ("avg_pool2d", [ROW], {"kernel_size": (1, 2), "ceil_mode": True}, [[[[1.5, 3.5, 5]]]]),
        (
            "max_pool2d",
            [-ROW],
            {"kernel_size": (1, 2), "padding": (0, 1, 0, 1), "ceil_mode": True},
            [[[[-1, -2, -4]]]],
        ),
        (
            "extract_volume_patches",
            [array([[[[[1, 2, 3]]], [[[4, 5, 6]]]]])],
            {"kernel_size": (1, 1, 2), "stride": (1, 1, 2), "padding": "same"},
            [[[[[1, 3]]], [[[4, 6]]], [[[2, 0]]], [[[5, 0]]]]],
        ),
        ("softmax", [array([3e38, -np.inf, 3e38])], {}, [0.5, 0, 0.5]),
    ],
)
def test_worked_examples(name, operands, attrs, expected):
    assert reference(one_op(name, *operands, **attrs))[0].tolist() == expected


def test_a_nan_makes_its_whole_row_nan_and_no_other():
    x = array([[1, np.nan], [0, 0]])
    for case, rest in [(one_op("softmax", x), 0.5), (one_op("layer_norm", x, normalized_shape=(2,)), 0)]:
        assert verdict(case, array([[np.nan, np.nan], [rest, rest]])) == "pass"
        assert verdict(case, array([[1, np.nan], [rest, rest]])) == "special"
        assert verdict(case, array([[np.nan, np.nan], [rest, np.nan]])) == "special"
        assert verdict(case, array([[np.nan, np.nan], [rest, 7]])) == "wrong"


def test_padding_may_be_skipped_or_multiplied_by_an_infinite_weight():
    case = one_op("conv2d", array([[[[1, 2]]]]), array([[[[np.inf, 1]]]]), padding=(0, 1, 0, 0))
    assert verdict(case, array([[[[1, np.inf]]]])) == verdict(case, array([[[[np.nan, np.inf]]]])) == "pass"
    assert verdict(case, array([[[[1, np.nan]]]])) == "special"


def test_nearest_may_fall_short_of_a_whole_coordinate_only_if_the_scale_is_inexact():
    x = array([[[[0, 1, 2, 3, 9, 5]]]])
    thirds, halves = one_op("resize", x, size=(1, 2)), one_op("resize", x, size=(1, 3))
    assert verdict(thirds, array([[[[0, 3]]]])) == verdict(thirds, array([[[[0, 2]]]])) == "pass"
    assert verdict(thirds, array([[[[0, 9]]]])) != "pass"
    assert verdict(halves, array([[[[0, 1, 9]]]])) == "wrong"


@pytest.mark.parametrize(
    ("name", "operands", "attrs", "message"),
    [
        ("matmul", [MATRIX, ROW], {}, "inner extents"),
        ("conv2d", [ROW, ROW], {"groups": 2}, "in 2 groups"),
        ("conv2d", [ROW, ROW], {"dilation": (1, 2)}, "does not fit"),
        ("max_pool2d", [ROW], {"kernel_size": (1, 1), "padding": (1, 0, 0, 0)}, "nothing but padding"),
        ("layer_norm", [MATRIX], {"normalized_shape": (2,)}, "last extents"),
        ("resize", [ROW], {"size": (1, 2), "align_corners": True}, "only for the mode bilinear"),
    ],
)
def test_invalid_calls_are_rejected_with_the_reason(name, operands, attrs, message):
    with pytest.raises(InvalidProgram, match=message):
        one_op(name, *operands, **attrs)
