"""Faults that frameworks have had: the right value, and the verdict on the wrong one that was recorded."""

import json
from pathlib import Path

import numpy as np
import pytest
from cases import array, reference, verdict

from opconform.harness.answer import Answer, Status
from opconform.harness.casefile import case_from
from opconform.harness.oracle import Expectation

FAULTS = json.loads(Path(__file__).with_name("data").joinpath("recorded_faults.json").read_text())
every_fault = pytest.mark.parametrize("fault", FAULTS, ids=lambda fault: fault["what"])


def outputs(case, recorded):
    dtypes = [case.program.types[name].dtype for name in case.program.outputs]
    return [array(values, dtype) for values, dtype in zip(recorded, dtypes)]


@every_fault
def test_the_reference_gives_the_right_value(fault):
    case = case_from(fault["case"])
    (got, *_), (right, *_) = reference(case), outputs(case, fault["right"])
    if got.dtype.kind == "f":
        np.testing.assert_allclose(got, right, rtol=2e-4)
    else:
        assert got[-1] == right[-1]


@every_fault
def test_the_recorded_answer_gets_its_verdict(fault):
    case = case_from(fault["case"])
    if isinstance(fault["seen"], str):
        answer = Answer(
            Status.CRASHED if fault["seen"] == "SIGSEGV" else Status.RAISED, message=fault["seen"]
        )
        assert Expectation(case.batch).judge([answer])[0].verdict == fault["verdict"]
    else:
        assert verdict(case, *outputs(case, fault["seen"])) == fault["verdict"]
