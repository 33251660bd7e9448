"""A kernel that writes out of bounds can break our own code in its process. That is not our bug."""

import numpy as np
import pytest
from commands import kernels

from opconform.harness.answer import Status
from opconform.harness.lanes import lane_named
from opconform.harness.program import Batch, Node, TensorType
from opconform.harness.runner.client import Runner
from opconform.harness.typecheck import build

STRAY_WRITES = """
import ctypes, sys
from opconform.harness.program import Buffer

_blocks = sys.getallocatedblocks()

def _heap_is_as_at_first():
    return sys.getallocatedblocks() < _blocks + 20_000

def _break_our_code():
    ours, broken = Buffer.of.__func__, lambda cls, array: array.no_such_thing
    ours.__code__ = broken.__code__.replace(co_filename=ours.__code__.co_filename)

def _cut_the_answer_before():
    frame = sys._getframe()
    while "answers" not in frame.f_locals:
        frame = frame.f_back
    ctypes.c_ssize_t.from_address(id(frame.f_locals["answers"][-1].outputs[0].data) + 16).value = 0

def negative(x):
    if x[0] == 2:
        {write}
    return -x
"""


@pytest.mark.parametrize(
    ("write", "cases", "status"),
    [
        ("_break_our_code(); raise ValueError('out of bounds')", 5, Status.RAISED),
        ("_heap_is_as_at_first() and _break_our_code()", 5, Status.CRASHED),
        ("_cut_the_answer_before()", 3, Status.CRASHED),
        ("_break_our_code()", 3, Status.BUG),
    ],
    ids=["spoils later cases", "spoils its own case", "maims an answer", "fails under any heap"],
)
def test_only_the_case_that_strays_is_charged(tmp_path, write, cases, status):
    kernels(tmp_path, STRAY_WRITES.format(write=write))
    program = build({"x": TensorType("float32", (1,))}, [Node("negative", ("x",), {}, ())])
    batch = Batch(program, (np.arange(cases, dtype=np.float32)[:, None],), cases)
    with Runner(lane_named(f"{tmp_path}/kernels.py:backend")) as runner:
        statuses = [answer.status for answer in runner.run(batch, ("default",)).answers]
    assert statuses == [status if case == 2 else Status.RETURNED for case in range(cases)]
