"""Worked examples of the box filters, and what they leave open."""

import numpy as np
import pytest
from cases import array, one_op, reference, verdict

from opconform.harness.errors import InvalidProgram

PAD = [-1] * 6
BEST = [0, 0.9, 0, 0, 4, 1]
SHIFTED = [0, 0.8, 1, 0, 5, 1]  # IoU 0.6 with BEST
FURTHER = [0, 0.7, 2, 0, 6, 1]  # 0.6 with SHIFTED, a third with BEST
OTHER_CLASS = [1, 0.6, 0, 0, 4, 1]


def suppression(rows, count=None, **attrs):
    return one_op("non_max_suppression", array([rows]), array([count or len(rows)], "int32"), **attrs)


def test_valid_boxes_move_to_the_front():
    data = array([[[0, 0.5], [2, 3], [-1, 4], [0, 1]]])
    count, rows, sources = reference(one_op("get_valid_counts", data, score_threshold=0.5))
    assert count.tolist() == [2]
    assert rows.tolist() == [[[2, 3], [0, 1], [-1, -1], [-1, -1]]]
    assert sources.tolist() == [[1, 3, -1, -1]]
    assert reference(one_op("get_valid_counts", data, score_threshold=0.5, id_index=-1))[0].tolist() == [3]


def test_a_score_at_the_rounded_threshold_is_left_open():
    case = one_op("get_valid_counts", array([[[0, 0.1]]]), score_threshold=0.1)
    assert verdict(case, array([0], "int64"), array([[[-1, -1]]]), array([[-1]], "int64")) == "unchecked"


@pytest.mark.parametrize(
    ("attrs", "kept"),
    [
        ({}, [BEST, FURTHER, OTHER_CLASS]),
        ({"force_suppress": True}, [BEST, FURTHER]),
        ({"iou_threshold": 0.7}, [BEST, SHIFTED, FURTHER, OTHER_CLASS]),
        ({"top_k": 2}, [BEST]),
        ({"max_output_size": 2}, [BEST, FURTHER]),
        ({"count": 3}, [SHIFTED, OTHER_CLASS]),
    ],
)
def test_only_kept_boxes_suppress(attrs, kept):
    (rows,) = reference(suppression([FURTHER, OTHER_CLASS, SHIFTED, BEST], **attrs))
    np.testing.assert_array_equal(rows, array([kept + [PAD] * (4 - len(kept))]))


def test_an_overlap_at_the_threshold_may_go_either_way():
    case = suppression([BEST, SHIFTED], iou_threshold=0.6)
    assert verdict(case, array([[BEST, PAD]])) == verdict(case, array([[BEST, SHIFTED]])) == "pass"
    assert verdict(case, array([[SHIFTED, PAD]])) == "wrong"


def test_either_of_two_tied_boxes_may_win():
    rivals = [[1, 0.5, 0, 0, 4, 1], [1, 0.5, 1, 0, 5, 1]]
    case = suppression([*rivals, BEST])
    assert all(verdict(case, array([[BEST, rival, PAD]])) == "pass" for rival in rivals)
    assert verdict(case, array([[rivals[0], BEST, PAD]])) == "wrong"


@pytest.mark.parametrize("row", [[0, 1, 2, 0, 1, 1], [0, 0, 0, 0, 1, 1], [-1, 1, 0, 0, 1, 1]])
def test_boxes_on_which_conventions_differ_are_rejected(row):
    with pytest.raises(InvalidProgram, match=r"valid box|class id"):
        reference(suppression([row]))
