import runpy
from pathlib import Path

import pytest

from opconform.harness.lanes import lane_named, registered
from opconform.harness.registry import all_ops


def test_the_operator_page_is_current():
    writer = runpy.run_path(str(Path(__file__).parents[1] / "docs" / "write_operators.py"))
    assert writer["PAGE"].read_text(encoding="utf-8") == writer["page"](), "run docs/write_operators.py"


@pytest.mark.parametrize("name", [name for name in registered() if name != "numpy"])
def test_every_op_has_a_lowering_or_a_reason(name):
    table = lane_named(name).backend.lowerings
    named = table.by_op.keys() | table.gaps.keys()
    assert named < all_ops().keys() if table.otherwise else named == all_ops().keys()
