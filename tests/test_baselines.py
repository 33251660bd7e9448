import json

import pytest
from commands import findings, kernels, opconform

from opconform.harness.baseline import read_baseline, write_baseline
from opconform.harness.changes import changes_between, failing_cases
from opconform.harness.errors import BadInput
from opconform.harness.store import RunDirectory

FAULTY = "def maximum(x, y): return np.fmax(x, y)\ndef abs_(x): return x"
ONE_FIXED = "def maximum(x, y): return np.maximum(x, y)\ndef abs_(x): return x"


def run(folder, source, out, *options, status, dtypes=("float32",)):
    backend = kernels(folder, source, dtypes)
    opconform(
        "run", *backend, "--examples", 8, "--jobs", 1, "--out", out, *options, cwd=folder, status=status
    )
    changes = json.loads((folder / out / "run.json").read_text())["changes"]
    return changes and {
        name: [identifier.split("-")[1] for identifier in ids] for name, ids in changes.items() if ids
    }


def accept(folder, out):
    opconform("accept", out, "--baseline", "known.json", cwd=folder, status=0)
    return json.loads((folder / "known.json").read_text(encoding="utf-8"))


GATE = "--baseline", "known.json"


def test_a_baseline_from_first_sight_to_fix(tmp_path):
    run(tmp_path, FAULTY, "first", status=1)
    baseline = accept(tmp_path, "first")
    assert [entry["ops"] for entry in baseline["findings"]] == [["abs"], ["maximum"]]
    baseline["findings"][0] |= {"note": "gemeldet, später", "upstream": "https://example.org/1"}
    edited = json.dumps(baseline, indent=1, ensure_ascii=False).replace("\n", "\r\n")
    (tmp_path / "known.json").write_text(edited, encoding="utf-8-sig")

    assert run(tmp_path, FAULTY, "again", *GATE, "--seed", 9, status=0) == {"known": ["abs", "maximum"]}
    assert run(tmp_path, FAULTY, "part", *GATE, "--op", "abs", status=0) == {
        "known": ["abs"],
        "not_retested": ["maximum"],
    }
    assert len(accept(tmp_path, "part")["findings"]) == 2

    assert run(tmp_path, ONE_FIXED, "fixed", *GATE, status=0) == {"known": ["abs"], "fixed": ["maximum"]}
    [entry] = accept(tmp_path, "fixed")["findings"]
    assert (entry["note"], entry["upstream"]) == ("gemeldet, später", "https://example.org/1")
    assert run(tmp_path, FAULTY, "back", *GATE, status=1) == {"new": ["maximum"], "known": ["abs"]}


def test_a_known_finding_that_spreads_or_worsens_is_new(tmp_path):
    slightly = "def negative(x): return -x * x.dtype.type(1 + 1e-5)"
    run(tmp_path, slightly, "first", status=1)
    accept(tmp_path, "first")
    assert run(tmp_path, slightly, "spread", *GATE, status=1, dtypes=("float32", "float64")) == {
        "new": ["negative"]
    }
    worse = run(tmp_path, "def negative(x): return -x * 2", "worse", *GATE, status=1)
    assert worse["new"] == ["negative"] and "fixed" not in worse


def test_diff_calls_fixed_only_what_was_retested(tmp_path):
    run(tmp_path, FAULTY, "old", status=1)
    run(tmp_path, ONE_FIXED, "new", status=1)
    run(tmp_path, ONE_FIXED, "part", "--op", "abs", status=1)
    abs_, maximum = (finding["id"] for finding in findings(tmp_path / "old"))

    def diff(old, new, status):
        listed = json.loads(
            opconform("diff", old, new, "--format", "json", cwd=tmp_path, status=status).stdout
        )
        return {name: ids for name, ids in listed.items() if ids}

    assert diff("old", "new", 0) == {"known": [abs_], "fixed": [maximum]}
    assert diff("old", "part", 0) == {"known": [abs_], "not_retested": [maximum]}
    assert diff("new", "old", 1) == {"new": [maximum], "known": [abs_]}


def test_a_fault_is_not_fixed_while_some_of_its_dtypes_were_left_out(tmp_path):
    both = {"dtypes": ("float32", "float64")}
    run(tmp_path, FAULTY, "first", "--op", "maximum", status=1, **both)
    accept(tmp_path, "first")
    narrow = run(
        tmp_path, ONE_FIXED, "part", *GATE, "--op", "maximum", "--dtype", "float32", status=0, **both
    )
    assert narrow == {"not_retested": ["maximum"]}


def test_accept_leaves_a_broken_baseline_as_it_is(tmp_path):
    run(tmp_path, FAULTY, "first", status=1)
    (tmp_path / "known.json").write_text('{"findings": [{"note": "keep me"')
    said = opconform("accept", "first", *GATE, cwd=tmp_path, status=2).stderr
    assert "known.json: not valid JSON at line 1" in said
    assert "keep me" in (tmp_path / "known.json").read_text()


def one_entry(**edits):
    case = {
        "inputs": {"x": {"dtype": "float32", "data": 1}},
        "nodes": [{"op": "abs", "args": ["x"], "out": ["y"]}],
    }
    entry = {"id": "mine-abs-0", "backend": "mine", "ops": ["abs"], "dtypes": ["float32"], "verdict": "wrong"}
    return json.dumps({"findings": [entry | {"cause": ["any-input"], "case": case} | edits]})


def test_a_flaky_entry_that_passes_its_replay_and_shows_later_keeps_its_case(tmp_path):
    (tmp_path / "known.json").write_text(one_entry(cause=["unstable"]))
    assert run(tmp_path, "def abs_(x): return x", "out", *GATE, status=0) == {"known": ["abs"]}
    assert "def run(" in (tmp_path / "out/findings/mine-abs-0/repro.py").read_text()
    [entry] = accept(tmp_path, "out")["findings"]
    assert entry["case"]["inputs"]["x"]["data"] == 1


OUT_OF_RANGE = {
    "inputs": {"x": {"dtype": "float32", "data": [1]}, "i": {"dtype": "int64", "data": [5]}},
    "nodes": [{"op": "take", "args": ["x", "i"], "attrs": {"axis": 0}, "out": ["y"]}],
}


@pytest.mark.parametrize(
    ("edits", "said"),
    [
        ({"dtypes": []}, "dtypes: name at least one"),
        ({"verdict": "pass"}, "verdict: pass is not a failure"),
        ({"lowering": "default+default"}, "lowering: "),
        ({"ops": ["take"], "case": OUT_OF_RANGE}, "case: "),
    ],
)
def test_an_entry_that_cannot_be_replayed_is_refused(tmp_path, edits, said):
    (tmp_path / "known.json").write_text(one_entry(**edits))
    with pytest.raises(BadInput) as raised:
        read_baseline(tmp_path / "known.json")
    assert f"known.json: findings[0].{said}" in str(raised.value)


def test_a_linked_baseline_is_written_where_the_link_leads(tmp_path):
    (tmp_path / "shared.json").write_text(one_entry())
    (tmp_path / "known.json").symlink_to("shared.json")
    write_baseline(tmp_path / "known.json", [])
    assert read_baseline(tmp_path / "shared.json") == []


def test_a_run_that_is_damaged_or_of_a_newer_format_says_so(tmp_path):
    directory = RunDirectory(tmp_path)
    directory.write_parts("abs-0", b"cut short", b"")
    with pytest.raises(BadInput, match=r"results\.parquet is missing or damaged"):
        failing_cases([directory], ["mine-abs-0"])
    (tmp_path / "run.json").write_text('{"format": 2}')
    (tmp_path / "findings.json").write_text('[{"novelty": 1}]')
    with pytest.raises(BadInput, match="format 2 is newer"):
        changes_between([directory], [directory])
