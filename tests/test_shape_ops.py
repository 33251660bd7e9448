"""Worked examples of the shape, creation and indexing ops, and the calls that they reject."""

import contextlib
import itertools
import random

import numpy as np
import pytest
from cases import array, one_op, reference, verdict

from opconform.harness.errors import InvalidProgram
from opconform.harness.generate import batches
from opconform.harness.registry import select_ops


def counting(*shape):
    return np.arange(np.prod(shape, dtype=int), dtype=np.int32).reshape(shape)


def ints(data):
    return array(data, "int32")


def slicing(start, stop, step, axis=0):
    return {"start": (start,), "stop": (stop,), "step": (step,), "axes": (axis,)}


MATRIX = ints([[1, 2, 3, 4], [5, 6, 7, 8], [9, 10, 11, 12]])
ROW = ints([1, 2, 3, 4])
BLOCKS = {"block_shape": (2, 2), "paddings": ((0, 0), (0, 0))}

VALUES = [
    ("reshape", [counting(2, 3)], {"shape": (-1, 2)}, [[[0, 1], [2, 3], [4, 5]]]),
    ("flatten", [ints(7)], {}, [[7]]),
    ("permute_dims", [counting(2, 3)], {"axes": (-1, 0)}, [[[0, 3], [1, 4], [2, 5]]]),
    ("conjugate_transpose", [array([[1 + 2j, 3j]], "complex64")], {"axes": (1, 0)}, [[[1 - 2j], [-3j]]]),
    ("tile", [ints([1, 2])], {"repetitions": (2, 2)}, [[[1, 2, 1, 2], [1, 2, 1, 2]]]),
    ("repeat", [counting(2, 1)], {"repeats": 2}, [[0, 0, 1, 1]]),
    ("meshgrid", [ints([1, 2]), ints([7])], {}, [[[1, 2]], [[7, 7]]]),
    ("meshgrid", [ints([1, 2]), ints([7])], {"indexing": "ij"}, [[[1], [2]], [[7], [7]]]),
    ("flatten_concat", [counting(2, 2), ints(9)], {}, [[0, 1, 2, 3, 9]]),
    ("split", [ROW], {"indices_or_sections": 2}, [[1, 2], [3, 4]]),
    ("split", [ROW], {"indices_or_sections": (1, 1)}, [[1], [], [2, 3, 4]]),
    ("unstack", [counting(2, 2)], {"axis": -1}, [[0, 2], [1, 3]]),
    ("shape", [MATRIX], {}, [[3, 4]]),
    ("size", [MATRIX], {}, [12]),
    ("broadcast_shapes", [counting(2, 1, 0), counting(5, 1)], {}, [[2, 5, 0]]),
    ("concat_offset", [MATRIX, counting(3, 1), MATRIX], {"axis": -1}, [[[0, 0], [0, 4], [0, 5]]]),
    ("pad", [ROW], {"pad_width": ((2, -1),), "constant_values": 9}, [[9, 9, 1, 2, 3]]),
    ("pad", [ROW], {"pad_width": ((2, 3),), "mode": "reflect"}, [[3, 2, 1, 2, 3, 4, 3, 2, 1]]),
    ("pad", [ROW], {"pad_width": ((-1, 3),), "mode": "symmetric"}, [[2, 3, 4, 4, 3, 2]]),
    ("pad", [array([1], "uint64")], {"pad_width": ((0, 1),), "constant_values": 2**64 - 1}, [[1, 2**64 - 1]]),
    ("pad_and_shift", [ROW, ints([0, 1, 3, 5])], {"shift_idx": 1}, [[-1, 1, 2, -1, -1]]),
    ("space_to_batch", [counting(2, 2, 2)], BLOCKS, [[[[n]] for n in (0, 4, 1, 5, 2, 6, 3, 7)]]),
    ("space_to_batch", [ints([[1, 2, 3]])], {"block_shape": (2,), "paddings": ((1, 0),)}, [[[0, 2], [1, 3]]]),
    ("batch_to_space", [ints([[0, 2], [1, 3]])], {"block_shape": (2,), "crops": ((1, 0),)}, [[[1, 2, 3]]]),
    ("depth_to_space", [counting(1, 8, 1, 1)], {"block_size": 2}, [[[[[0, 2], [4, 6]], [[1, 3], [5, 7]]]]]),
    (
        "depth_to_space",
        [counting(1, 8, 1, 1)],
        {"block_size": 2, "mode": "CRD"},
        [[[[[0, 1], [2, 3]], [[4, 5], [6, 7]]]]],
    ),
    ("strided_slice", [ROW], slicing(-1, -(2**63), -2), [[4, 2]]),
    ("strided_slice", [ROW], slicing(3, -1, -1), [[]]),
    ("strided_slice", [MATRIX], slicing(-9, 2**63 - 1, 3, axis=-1), [[[1, 4], [5, 8], [9, 12]]]),
    ("slice_like", [MATRIX, counting(1)], {}, [[[1, 2, 3, 4]]]),
    ("slice_like", [MATRIX, counting(9, 1)], {"axes": (-1,)}, [[[1], [5], [9]]]),
    ("take", [MATRIX, ints(-1)], {"axis": 1}, [[4, 8, 12]]),
    ("take", [MATRIX, ints([[5], [-1]])], {}, [[[6], [12]]]),
    ("take_along_axis", [MATRIX, ints([[0], [-1], [2]])], {}, [[[1], [8], [11]]]),
    ("take_along_axis", [MATRIX, ints([[1]])], {"axis": 0}, [[[5, 6, 7, 8]]]),
    ("index", [MATRIX, ints([[0], [-1]]), ints([1, 2])], {}, [[[2, 3], [10, 11]]]),
    ("masked_select", [MATRIX, array([1, 0, 0, 1], "bool")], {}, [[1, 4, 5, 8, 9, 12]]),
    ("reverse_sequence", [MATRIX, ints([3, 0, 4])], {}, [[[3, 2, 1, 4], [5, 6, 7, 8], [12, 11, 10, 9]]]),
    (
        "reverse_sequence",
        [counting(3, 2), ints([2, 3])],
        {"seq_axis": 0, "batch_axis": -1},
        [[[2, 5], [0, 3], [4, 1]]],
    ),
    ("unravel_index", [ints([5, 11])], {"shape": (3, 4)}, [[[1, 2], [1, 3]]]),
    ("sequence_mask", [ints([0, 2, 5])], {"maxlen": 3}, [[[0, 0, 0], [1, 1, 0], [1, 1, 1]]]),
    ("diagonal", [MATRIX], {"offset": -1}, [[5, 10]]),
    ("diagonal", [MATRIX], {"offset": 7}, [[]]),
    ("diagonal", [MATRIX], {"offset": (-1, 2)}, [[[0, 3, 8], [2, 7, 12], [1, 6, 11], [5, 10, 0]]]),
    (
        "diagonal",
        [MATRIX],
        {"offset": (-1, 2), "align": "LEFT_RIGHT", "padding_value": -1},
        [[[3, 8, -1], [2, 7, 12], [1, 6, 11], [-1, 5, 10]]],
    ),
    ("diag_embed", [ints([1, 2])], {"offset": -1}, [[[0, 0, 0], [1, 0, 0], [0, 2, 0]]]),
    ("diag_embed", [ints([[7, 1], [2, 3]])], {"offset": (0, 1), "padding_value": 9}, [[[2, 1], [9, 3]]]),
    ("diag_embed", [ints([1])], {"offset": 1, "num_rows": 1, "num_cols": 3}, [[[0, 1, 0]]]),
    ("diag", [ints([[1, 2]])], {}, [[[[[1, 0]], [[0, 2]]]]]),
    ("diag_part", [counting(2, 2, 2, 2)], {}, [[[0, 5], [10, 15]]]),
    ("full", [], {"shape": (2,), "fill_value": 2**53 + 1, "dtype": "int64"}, [[2**53 + 1] * 2]),
    ("full_like", [array([np.nan])], {"fill_value": -np.inf}, [[-np.inf]]),
    ("arange", [], {"start": 2**53 + 3, "stop": 2**53, "step": -2}, [[2**53 + 3, 2**53 + 1]]),
    ("arange", [], {"start": -128, "stop": 127, "step": 100, "dtype": "int8"}, [[-128, -28, 72]]),
    ("arange", [], {"stop": 1, "step": 0.25, "dtype": "float16"}, [[0, 0.25, 0.5, 0.75]]),
    ("arange", [], {"stop": -3}, [[]]),
    ("logspace", [], {"start": 2, "stop": -1, "num": 4, "base": 2}, [[4, 2, 1, 0.5]]),
    ("logspace", [], {"start": 2, "stop": 5, "num": 1}, [[100]]),
]

REJECTIONS = [
    ("reshape", [MATRIX], {"shape": (0, 4)}, "do not fill"),
    ("reshape", [MATRIX], {"shape": (-1, 5)}, "do not fill"),
    ("reshape", [MATRIX], {"shape": (-1, -1)}, "more than one"),
    ("reshape", [counting(0, 3)], {"shape": (0, -1)}, "could be anything"),
    ("flatten", [MATRIX], {"start_dim": -1, "end_dim": 0}, "comes after"),
    ("squeeze", [MATRIX], {"axis": (0,)}, "exactly one element"),
    ("permute_dims", [MATRIX], {"axes": (1, -1)}, "repeated"),
    ("broadcast_to", [MATRIX], {"shape": (1, 4)}, "does not broadcast"),
    ("tile", [ROW], {"repetitions": (2**40,)}, "past the limit"),
    ("concat", [MATRIX, ROW], {}, "may differ only"),
    ("split", [ROW], {"indices_or_sections": 3}, "equal parts"),
    ("split", [ROW], {"indices_or_sections": (3, 1)}, "must ascend"),
    ("split", [counting(0)], {"indices_or_sections": 2**40}, "parts"),
    ("unstack", [counting(0, 2)], {}, "would make 0"),
    ("pad", [ROW], {"pad_width": ((-3, -2),)}, "crops more"),
    ("pad", [ROW], {"pad_width": ((-1, 3),), "mode": "reflect"}, "at most 2"),
    ("pad", [ROW], {"pad_width": ((1, 1),), "constant_values": 0.5}, "cannot hold"),
    ("pad_and_shift", [ROW, ints([0, 5])], {"shift_idx": 0}, "more than x"),
    ("pad_and_shift", [ROW, ints([0, 1, 2**31 - 1])], {"shift_idx": 0}, "past the limit"),
    ("space_to_batch", [counting(1, 3, 2)], BLOCKS, "not multiples"),
    ("depth_to_space", [counting(1, 6, 1, 1)], {"block_size": 2}, "not a multiple"),
    ("strided_slice", [ROW], slicing(0, 4, 0), "step is 0"),
    ("slice_like", [ROW, counting(5)], {}, "longer than"),
    ("take", [ROW, ints([4])], {}, "at least -4 and below 4"),
    ("take", [ROW, array([1.0])], {}, "int32 or int64"),
    ("take_along_axis", [ROW, ints([-5])], {}, "at least -4 and below 4"),
    ("index", [counting(0, 2), ints([0])], {}, "empty axis"),
    ("reverse_sequence", [MATRIX, ints([1, 5, 1])], {}, "at least 0 and below 5"),
    ("unravel_index", [ints([12])], {"shape": (3, 4)}, "at least 0 and below 12"),
    ("diagonal", [MATRIX], {"offset": (-3, 0)}, "leaves a matrix"),
    ("diag_embed", [MATRIX], {"offset": (0, 1)}, "must end in"),
    ("diag_part", [MATRIX], {}, "halves"),
    ("full", [], {"shape": (), "fill_value": 1e5, "dtype": "float16"}, "cannot hold"),
    ("arange", [], {"stop": 3, "step": 0}, "step is 0"),
    ("arange", [], {"start": 1, "stop": 1.3, "step": 0.1, "dtype": "float64"}, "depends on rounding"),
    ("arange", [], {"stop": 259, "dtype": "bfloat16"}, "depends on rounding"),
    ("logspace", [], {"start": 0, "stop": np.inf}, "finite"),
]


@pytest.mark.parametrize(("op", "operands", "attrs", "expected"), VALUES, ids=[row[0] for row in VALUES])
def test_a_worked_example(op, operands, attrs, expected):
    assert [output.tolist() for output in reference(one_op(op, *operands, **attrs))] == expected


@pytest.mark.parametrize(("op", "operands", "attrs", "cause"), REJECTIONS, ids=[row[0] for row in REJECTIONS])
def test_an_invalid_call_is_rejected_with_its_cause(op, operands, attrs, cause):
    with pytest.raises(InvalidProgram, match=cause):
        reference(one_op(op, *operands, **attrs))


def test_a_zero_in_reshape_is_an_extent():
    assert reference(one_op("reshape", counting(3, 0), shape=(0, 5)))[0].shape == (0, 5)


def test_moved_elements_must_be_exact():
    case = one_op("concat", array([1.0]), array([0.1]))
    assert verdict(case, array([1.0, 0.1])) == "pass"
    assert verdict(case, np.nextafter(array([1.0, 0.1]), np.float32(2))) != "pass"


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_arange_allows_products_and_running_sums_but_no_skipped_step(dtype):
    case = one_op("arange", start=-2.5, stop=7.45, step=0.1, dtype=dtype)
    start, step = array([-2.5, 0.1], dtype)
    products = start + np.arange(101, dtype=dtype) * step
    running = np.cumsum([start, *[step] * 99], dtype=np.result_type(dtype, "float32")).astype(dtype)
    assert verdict(case, products[:-1]) == verdict(case, running) == "pass"
    assert verdict(case, products[1:]) == "wrong"


def test_arange_of_small_whole_numbers_is_exact():
    right = np.arange(5000, dtype=np.float32)
    case = one_op("arange", stop=5000, dtype="float32")
    assert verdict(case, right) == "pass"
    assert verdict(case, np.where(right == 4000, np.float32(4000.002), right)) != "pass"


def test_logspace_allows_float32_exponents_but_not_a_missing_end_point():
    case = one_op("logspace", start=-17.5, stop=20, num=33)
    exponents = np.float32(-17.5) + np.arange(33, dtype=np.float32) * np.float32(37.5 / 32)
    assert verdict(case, np.float32(10) ** exponents) == "pass"
    assert verdict(case, np.logspace(-17.5, 20, 33, endpoint=False, dtype=np.float32)) == "wrong"


def nudged(value, rng):
    """Plain data with one number changed, or one entry dropped."""
    if isinstance(value, tuple) and value:
        place = rng.randrange(len(value))
        middle = () if rng.random() < 0.2 and len(value) != 2 else (nudged(value[place], rng),)
        return value[:place] + middle + value[place + 1 :]
    return rng.choice([0, 1, -1, value + 1, value - 1, -value]) if type(value) is int else value


@pytest.mark.parametrize("op", select_ops(families=["shape", "creation", "indexing"]), ids=lambda op: op.name)
def test_a_changed_call_is_rejected_or_has_the_inferred_type(op):
    """The shrinker changes shapes and attributes blindly, and relies on `infer` to refuse what is invalid."""
    rng, accepted = random.Random(0), 0
    drawn = [batch.program for batch in batches(op, op.dtypes[0], seed=3, stop=6)]
    for program in itertools.islice(itertools.cycle(drawn), 120):
        node, operands = program.nodes[0], []
        for name in node.args:
            dtype, shape = program.types[name]
            shape = rng.choice([shape, shape, shape[1:], nudged(shape, rng), nudged(shape, rng)])
            operands.append(np.zeros(np.abs(shape).astype(int), dtype))
        attrs = {name: rng.choice([value, value, nudged(value, rng)]) for name, value in node.attrs.items()}
        with contextlib.suppress(InvalidProgram):
            case = one_op(op.name, *operands, **attrs)
            assert verdict(case, *reference(case)) == "pass"
            accepted += 1
    assert accepted
