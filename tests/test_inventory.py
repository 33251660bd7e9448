"""Every operator name of MRT and MindSpore that the project covers selects an op, or says why it has none.

In the data file, names that stand for program structure (`Tuple`, `if`) are listed with the op whose programs
exercise it, and `var` is the variance. Its canonical names are model-labelled.
"""

import csv
from collections import Counter
from pathlib import Path

import pytest

from opconform.harness.errors import BadInput
from opconform.harness.registry import all_ops, excluded_names, select_ops

ROWS = list(csv.DictReader((Path(__file__).parent / "data" / "operator_names.csv").read_text().splitlines()))
COVERED = [(row["name"], row["canonical"]) for row in ROWS if row["canonical"] != "excluded"]
EXCLUDED = [row["name"] for row in ROWS if row["canonical"] == "excluded"]


@pytest.mark.parametrize(("name", "canonical"), COVERED)
def test_a_name_selects_its_canonical_op(name, canonical):
    assert [op.name for op in select_ops([name])] == [canonical]


@pytest.mark.parametrize("name", EXCLUDED)
def test_an_excluded_name_gives_its_reason(name):
    with pytest.raises(BadInput, match="is not tested") as raised:
        select_ops([name])
    assert excluded_names()[name] in str(raised.value)


def test_no_name_has_two_meanings():
    names = Counter(name for op in all_ops().values() for name in (op.name, *op.aliases))
    names.update(list(excluded_names()))
    assert [name for name, count in names.items() if count > 1] == []
