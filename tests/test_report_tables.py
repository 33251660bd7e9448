"""The tables count what the rows say, however the rows are cut into parts, chunks and shards."""

import numpy as np
import pandas as pd
import pytest
from commands import kernels, opconform, results
from stored_runs import finding, row, stored

from opconform.harness.errors import BadInput
from opconform.harness.store import Changes
from opconform.reports import scan, tables
from opconform.reports.history import history, trends
from opconform.reports.report import Report
from opconform.reports.runs import Run


def records(table, *columns):
    return list(table[list(columns)].itertuples(index=False, name=None))


@pytest.mark.parametrize("chunk", [64, scan.CHUNK_ROWS])
def test_streaming_agrees_with_pandas_on_the_whole_table(tmp_path, monkeypatch, chunk):
    monkeypatch.setattr(scan, "CHUNK_ROWS", chunk)
    rng = np.random.default_rng(0)
    rows = [
        row(
            str(rng.choice(["exp", "abs", "sum"])),
            str(rng.choice(["pass", "pass", "imprecise", "wrong"])),
            dtype=str(rng.choice(["float32", "int8"])),
            backend=str(rng.choice(["one", "two"])),
            max_ulp=rng.random() * 100,
            run_seconds=rng.lognormal(-8),
        )
        for _ in range(400)
    ]
    run, whole = Run.open(stored(tmp_path, rows)), pd.DataFrame(rows)
    groups = whole.assign(passed=whole["verdict"] == "pass").groupby(["op", "dtype", "backend"])
    cells = tables.cells(run).set_index(["op", "dtype", "backend"])
    assert dict(cells["passed"]) == dict(groups["passed"].sum())
    assert dict(cells["total"]) == dict(groups.size())
    assert dict(cells["max_ulp"]) == dict(groups["max_ulp"].max())
    seconds = whole.groupby(["op", "backend"])["run_seconds"]
    times = tables.times(run).set_index(["op", "backend"])
    medians = seconds.quantile(0.5, interpolation="lower")
    assert dict(times["median_run_seconds"]) == pytest.approx(dict(medians), rel=0.022)
    assert dict(times["total_run_seconds"]) == pytest.approx(dict(seconds.sum()))


def test_only_judged_cases_count_towards_the_total(tmp_path):
    rows = [
        row(),
        row(verdict="imprecise", max_ulp=9.0),
        row(verdict="crash", dtype="int8", max_ulp=float("nan")),
        row(verdict="unchecked"),
        row(verdict="unsupported", dtype="float16", detail="no half"),
        row("sum", "unsupported", detail="no sum"),
    ]
    run = Run.open(stored(tmp_path, rows))
    assert records(tables.matrix(run), "op", "verdict", "passed", "total") == [
        ("exp", "crash", 1, 3),
        ("sum", "unsupported", 0, 0),
    ]
    assert records(tables.checked_share(run), "dtype", "share") == [("float32", 2 / 3), ("int8", 1)]
    assert records(tables.worst_ulp(run), "dtype", "max_ulp", "max_passing_ulp") == [("float32", 9, 0.5)]
    assert records(tables.reasons(run), "op", "detail") == [("exp", "no half"), ("sum", "no sum")]


def test_a_cell_is_not_green_without_cases_or_with_a_finding(tmp_path):
    selected = {"exp": ["float32", "float16"], "abs": ["int8"]}
    run = Run.open(stored(tmp_path, [row()], [finding("replayed", count=0)], op_dtypes=selected))
    assert records(tables.cells(run), "op", "dtype", "verdict", "findings") == [
        ("abs", "int8", "untested", []),
        ("exp", "float32", "wrong", ["replayed"]),
        ("exp", "float16", "untested", []),
    ]


def test_a_program_is_compiled_once_for_all_its_cases(tmp_path):
    rows = [row(program_id=name, compile_seconds=seconds) for name, seconds in [("a", 1)] * 5 + [("b", 4)]]
    times = tables.times(Run.open(stored(tmp_path, rows)))
    assert records(times, "programs", "total_compile_seconds", "cases") == [(2, 5, 6)]


def test_graphs_share_one_row_with_the_findings_that_they_showed(tmp_path):
    rows = [row(f"abs+op{i}") for i in range(50)] + [row("exp+sum", "wrong", finding="single")]
    gaps = [("abs+exp", "float32", "one", "two", 5, 1, 2.0), ("abs+sum", "float32", "one", "two", 5, 3, 4.0)]
    run = Run.open(stored(tmp_path, rows, [finding("single"), finding("chain", "abs+sum")], differences=gaps))
    assert records(tables.matrix(run), "op", "total", "findings") == [
        ("exp", 0, ["single"]),
        ("graphs", 51, ["chain", "single"]),
    ]
    assert records(tables.differences(run), "op", "share", "max_ulp") == [("graphs", 0.4, 4)]


def test_shards_make_one_run(tmp_path):
    def shard(place, op, day, changes, **fields):
        found = [finding("both", count=place), finding(op, op)]
        request = {"shard": (place, 2), "baseline": f"/job{place}/known.json"}
        return stored(
            tmp_path / f"{day}", [row(op)], found, day=day, request=request, changes=changes, **fields
        )

    first = shard(
        1, "exp", 1, Changes(new={"exp": "why"}, known=["both"], not_retested=["sum", "old", "far"])
    )
    second = shard(2, "sum", 2, Changes(known=["both", "sum"], fixed=["old"], not_retested=["far"]))
    run = Run.open(second, first, first)
    assert records(tables.matrix(run), "op", "total") == [("exp", 1), ("sum", 1)]
    assert {f.id: f.count for f in run.findings} == {"both": 3, "exp": 1, "sum": 1}
    assert run.info.changes == Changes(
        new={"exp": "why"}, known=["both", "sum"], fixed=["old"], not_retested=["far"]
    )
    assert not run.gaps
    assert Run.open(first).gaps == ["It holds only 1 of 2 shards."]

    nights = Report.open(
        [first, second, shard(1, "exp", 3, None, status="running"), shard(2, "sum", 4, None)]
    )
    assert [night.gaps for night in nights.runs] == [[], ["Shard 1/2 is still running, or was killed."]]
    other = stored(tmp_path / "other", request={"shard": (2, 2), "seed": 1})
    with pytest.raises(BadInput, match="2 runs"):
        Run.open(first, other)


def test_a_finding_is_fixed_only_when_that_was_observed(tmp_path):
    names = ["replayed", "redrawn", "silent", "worse"]
    failing = [row(verdict="wrong", case_id=name, finding=name) for name in names]
    mild = finding("worse", verdict="imprecise")
    days = [
        stored(tmp_path / "1", failing, [*map(finding, names[:3]), mild], day=1),
        stored(tmp_path / "2", [row()], [finding("worse")], day=2, replayed={"replayed": False}),
        stored(tmp_path / "3", [row(case_id="redrawn")], [finding("worse")], day=3),
        stored(tmp_path / "4", [row()], [*map(finding, ["worse", "silent", "redrawn"])], day=4),
    ]
    report = Report.open(reversed(days))
    events = history(report.runs).groupby("id")
    assert {name: records(group, "event", "version") for name, group in events} == {
        "replayed": [("appeared", "1.1"), ("fixed", "1.2")],
        "redrawn": [("appeared", "1.1"), ("not retested", "1.2"), ("fixed", "1.3"), ("came back", "1.4")],
        "silent": [("appeared", "1.1"), ("not retested", "1.2"), ("seen again", "1.4")],
        "worse": [("appeared", "1.1"), ("became wrong", "1.2")],
    }
    assert report.comparisons[0].changes == Changes(
        new={"redrawn": "was fixed, is back"}, known=["silent", "worse"]
    )
    assert report.upgrades == [("one", "1.3", "1.4")]
    assert trends(report.runs)["findings"].tolist() == [4, 1, 1, 3]

    # The case that showed it the first time passing again does not show that the second fault is gone.
    later = Report.open([*days, stored(tmp_path / "5", [row(case_id="redrawn")], day=5)])
    assert later.comparisons[0].changes.fixed == []


def test_a_real_run_records_the_error_against_the_input(tmp_path):
    source = """
        def abs_(x):
            return np.where((x <= -2) & (x > -4), np.nextafter(-x, np.float32(9)), np.abs(x))
    """
    opconform("run", *kernels(tmp_path, source), "--examples", 8, "--out", "run", cwd=tmp_path, status=1)
    run = Run.open(tmp_path / "run")
    errors = tables.ulp_by_input(run)
    assert len(errors) > 20
    assert records(errors[errors["max_ulp"] > 0], "op", "lane", "sign", "exponent", "max_ulp") == [
        ("abs", "mine", -1, 1, 1)
    ]
    verdicts = results(tmp_path / "run")["verdict"]
    assert records(tables.matrix(run), "family", "passed", "total") == [
        ("elementwise", (verdicts == "pass").sum(), (verdicts != "unsupported").sum())
    ]
    assert run.findings[0].id in (tmp_path / "run" / "report.html").read_text(encoding="utf-8")
