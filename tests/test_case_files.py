import json

import pytest
from commands import opconform

from opconform.harness.casefile import case_data, case_from, read_case
from opconform.harness.errors import BadInput
from opconform.harness.generate import batches
from opconform.harness.registry import all_ops

CLEAN = """{"format": 1,
 "inputs": {"x": {"dtype": "float32", "data": [["nan", 1.5, "-inf"]]},
            "k": {"dtype": "float32", "shape": [], "data": 2.0, "constant": true}},
 "nodes": [{"op": "maximum", "args": ["x", "k"], "out": ["m"]},
           {"op": "sum", "args": ["m"], "attrs": {"axis": [1], "keepdims": false}, "out": ["y"]}]}"""


def read(tmp_path, text, encoding="utf-8"):
    path = tmp_path / "case.json"
    path.write_bytes(text.encode(encoding))
    return read_case(path)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("\n", "\r\n"),
        ('"nan"', "NaN"),
        ('"nan"', '"NaN"'),
        ('"-inf"', "-Infinity"),
        ('"-inf"', '"-Infinity"'),
        ("float32", "Float32"),
        ("2.0", "2"),
        ("[1]", "1"),
        (', "keepdims": false', ""),
        ('"sum"', '"sum_reduce"'),
        ('["y"]', '"y"'),
        ('"data": [["nan", 1.5, "-inf"]]', '"shape": [1, 3], "data": ["nan", 1.5, "-inf"]'),
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, old, new, encoding):
    assert old in CLEAN
    assert read(tmp_path, CLEAN.replace(old, new), encoding).id == read(tmp_path, CLEAN).id


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ('"format": 1', '"format": 2, "novelty": 1', "format: format 2 is newer"),
        ('"format": 1,', '"format": 1,,', "not valid JSON at line 1"),
        ('"format": 1', '"format": 1, "format": 1', "the key 'format' appears twice"),
        ('"nodes"', '"node"', "node: unknown field"),
        ('"sum"', '"summ"', "nodes[1]: unknown op 'summ'. Did you mean sum"),
        ('"sum"', '"Broadcast"', "Broadcast is not tested: it is collective communication"),
        ('"axis"', '"axes"', "sum has no attribute 'axes'. Did you mean axis?"),
        ("[1]", "[2]", "nodes[1] (sum): axis 2 is out of range for rank 2"),
        ("[1]", '"rows"', "nodes[1]: attrs.axis:"),
        ('["x", "k"]', '["x", "q"]', "'q' is neither an input nor an earlier node's output"),
        ('["x", "k"]', '["x"]', "takes the operands (x y), but got 1"),
        ('["y"]', '["m"]', "the name 'm' is already taken"),
        ('"float32", "shape"', '"float64", "shape"', "needs operands of one dtype"),
        ('"float32", "shape"', '"real", "shape"', "inputs.k: dtype: unknown dtype 'real'"),
        ("1.5", "1e39", "inputs.x: data: 1e+39 does not fit float32"),
        ("1.5", "1e-60", "1e-60 does not fit float32"),
        ("1.5", "1e999", "1e999 is too large"),
        ("1.5", "null", "None is not a number"),
        ("1.5", "[1.5]", "is not a number"),
        ('"-inf"]]', '"-inf"], [1]]', "its rows differ in length"),
        ('"shape": []', '"shape": [2]', "shape: [2] does not match the data"),
        ('"shape": []', '"shape": [1000000, 1000000]', "past the limit"),
        ("2.0", "[" * 20 + "]" * 20, "nested deeper than the limit"),
        ("2.0", "[" * 100_000 + "]" * 100_000, "nested too deeply"),
    ],
    ids=lambda value: value[:24],
)
def test_a_bad_file_gets_its_name_the_field_and_the_cause(tmp_path, old, new, said):
    with pytest.raises(BadInput) as raised:
        read(tmp_path, CLEAN.replace(old, new))
    assert str(raised.value).startswith(f"{tmp_path / 'case.json'}: ") and said in str(raised.value)


@pytest.mark.parametrize(
    ("dtype", "value"),
    [("int8", 128), ("uint8", -1), ("int32", 1.5), ("int64", 2.0**60), ("bool", 2), ("int32", "nan")],
)
def test_a_value_that_does_not_fit_is_refused_and_never_wrapped(dtype, value):
    data = {
        "inputs": {"x": {"dtype": dtype, "data": [value]}},
        "nodes": [{"op": "identity", "args": ["x"], "out": ["y"]}],
    }
    with pytest.raises(BadInput, match=r"inputs\.x: data"):
        case_from(data)


def test_an_output_past_the_size_limit_is_refused_before_it_is_computed():
    node = {"op": "broadcast_to", "args": ["x"], "attrs": {"shape": [10**6, 10**6]}, "out": ["y"]}
    with pytest.raises(BadInput, match="past the limit"):
        case_from({"inputs": {"x": {"dtype": "float32", "data": 1}}, "nodes": [node]})


@pytest.mark.parametrize("op", all_ops().values(), ids=list(all_ops()))
def test_a_written_case_reads_back_the_same(op):
    for dtype in dict.fromkeys((*op.dtypes[:1], *op.dtypes[3:4], op.dtypes[-1])):
        for batch in batches(op, dtype, seed=3, stop=5):
            case = batch.case(max(batch.size - 3, 0))
            if case.elements < 300:
                written = case_data(case)
                assert case_data(case_from(json.loads(json.dumps(written, allow_nan=False)))) == written


def test_repro_shows_a_case_with_an_input_that_no_node_uses(tmp_path):
    inputs = {"x": {"dtype": "float32", "data": [-1, 2]}, "spare": {"dtype": "float32", "data": [1, 2, 3]}}
    case = {"inputs": inputs, "nodes": [{"op": "abs", "args": ["x"], "out": ["y"]}]}
    (tmp_path / "case.json").write_text(json.dumps(case))
    assert "allowed" in opconform("repro", "case.json", "--backend", "numpy", cwd=tmp_path, status=0).stdout
