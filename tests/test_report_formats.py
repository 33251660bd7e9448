"""`opconform report` in each format: where it writes, what fails, and that text stays text."""

import csv
import io
import re
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from commands import opconform
from markdown_it import MarkdownIt
from stored_runs import HOSTILE, finding, hostile_run, row, stored

from opconform.harness.cli.report import report_command
from opconform.harness.errors import BadInput
from opconform.harness.store import Changes
from opconform.reports.markdown import escaped
from opconform.reports.text import percent, visible

FORMATS = ["html", "markdown", "csv", "junit"]


def rendered(tmp_path, format, *runs):
    out = tmp_path / "out" / f"report.{format}"
    report_command(runs, format, out)
    return out.read_text(encoding="utf-8")


def outcomes(xml):
    tests = ElementTree.fromstring(xml).iter("testcase")
    return {test.get("name"): [(child.tag, child.get("message")) for child in test] for test in tests}


@pytest.fixture
def run(tmp_path):
    rows = [
        row("exp", "wrong", finding="fresh"),
        row("sum", "wrong", finding="old"),
        row("abs"),
        row("sort", "unsupported", detail="no such op"),
    ]
    changes = Changes(new={"fresh": "spread to int8"}, known=["old"], fixed=["gone"])
    return stored(tmp_path / "run", rows, [finding("fresh"), finding("old", "sum")], changes=changes)


def test_junit_fails_only_on_new_findings(tmp_path, run):
    xml = rendered(tmp_path, "junit", run)
    assert outcomes(xml) == {
        "exp": [("failure", "fresh: It gives 7.0 instead of inf.")],
        "sum": [("skipped", "known: old")],
        "abs": [],
        "sort": [("skipped", "unsupported: no such op")],
    }
    root = ElementTree.fromstring(xml)
    assert [root.get(name) for name in ("tests", "failures", "errors", "skipped")] == ["4", "1", "0", "2"]


def test_junit_without_a_baseline_fails_on_every_finding(tmp_path):
    shard = stored(tmp_path / "run", [row(verdict="wrong")], [finding("f")], request={"shard": (1, 2)})
    tags = {
        name: [tag for tag, _ in found]
        for name, found in outcomes(rendered(tmp_path, "junit", shard)).items()
    }
    assert tags == {"exp": ["failure"], "complete run": ["skipped"]}


def test_markdown_puts_the_changes_first(tmp_path, run):
    text = rendered(tmp_path, "markdown", run)
    places = [
        text.index(part) for part in ("1 new, 1 known, 1 fixed", "spread to int8", "gone", "## Back ends")
    ]
    assert places == sorted(places)
    assert "| exp | ✕ wrong 0/1 |" in text


def test_each_format_has_its_default_place(tmp_path, run):
    later = stored(tmp_path / "later", [row()], day=2)
    report_command([later, run], "html", None)
    assert 'id="history"' in (later / "report.html").read_text(encoding="utf-8")
    assert not (run / "report.html").exists()
    printed = opconform("report", run, "--format", "csv", cwd=tmp_path, status=0).stdout
    assert printed == rendered(tmp_path, "csv", run)
    table = {line["op"]: line for line in csv.DictReader(io.StringIO(printed))}
    assert [table["exp"][name] for name in ("verdict", "passed", "total", "findings")] == [
        "wrong",
        "0",
        "1",
        "fresh",
    ]
    report_command([run, later], "csv", tmp_path / "tables")
    assert {"cells", "matrix", "times", "history"} < {path.stem for path in (tmp_path / "tables").iterdir()}


@pytest.mark.parametrize("format", ["html", "markdown", "junit"])
def test_a_run_that_was_killed_before_its_first_row_says_so(tmp_path, format):
    killed = stored(tmp_path / "run", status="running", day=2)
    assert "was killed" in rendered(tmp_path, format, killed)
    assert "was killed" in rendered(tmp_path, format, killed, stored(tmp_path / "before", [row()], day=1))
    report_command([killed], "csv", tmp_path / "tables")
    assert (tmp_path / "tables" / "cells.csv").read_text().count("\n") == 1


def test_bad_input_is_named(tmp_path, run):
    with pytest.raises(BadInput, match="not a run directory"):
        report_command([tmp_path], "html", None)
    with pytest.raises(BadInput, match="cannot write"):
        report_command([run], "html", run / "run.json" / "page.html")
    part = run / "results.parquet" / "first.parquet"
    for content in (b"PAR1 cut short", (run / "differences.parquet" / "first.parquet").read_bytes()):
        part.write_bytes(content)
        with pytest.raises(BadInput, match=r"first\.parquet"):
            report_command([run], "html", None)


@pytest.mark.parametrize("format", FORMATS)
def test_no_control_character_gets_through(tmp_path, format):
    assert not re.search("[\x00\x1b\u202e]", rendered(tmp_path, format, hostile_run(tmp_path / "run")))


def test_text_stays_text_in_xml(tmp_path):
    found = outcomes(rendered(tmp_path, "junit", hostile_run(tmp_path / "run")))
    assert found["exp"] == [("failure", f"f: {visible(HOSTILE)}")]


def test_text_stays_text_in_markdown(tmp_path):
    page = MarkdownIt().enable("table").render(rendered(tmp_path, "markdown", hostile_run(tmp_path / "run")))
    ours = "h1 h2 p blockquote strong details summary table thead tbody tr th td"
    assert set(re.findall(r"<(\w+)", page)) <= set(ours.split())


@pytest.mark.parametrize(
    "text", ["*a* _b_ `c` ~~d~~", r"a\|b \* &amp;", "![a](b) <http://c>", "leaky_relu __init__"]
)
def test_markdown_shows_the_text_itself(text):
    tokens = MarkdownIt().enable("strikethrough").parseInline(escaped(text))[0].children
    assert [(token.type, token.content) for token in tokens] == [("text", text)]


def test_no_csv_field_is_a_formula(tmp_path):
    report_command([hostile_run(tmp_path / "run")], "csv", tmp_path / "tables")
    texts = [path.read_text(encoding="utf-8") for path in (tmp_path / "tables").iterdir()]
    fields = {field for text in texts for line in csv.reader(io.StringIO(text)) for field in line}
    assert "'=cmd|<b>" in fields
    assert not any(field.startswith(("=", "+", "-", "@")) for field in fields)


def test_only_all_is_a_hundred_percent():
    assert [percent(n, 10**5) for n in (0, 1, 99_999, 10**5)] == ["0%", "<0.1%", "99.9%", "100%"]


def test_a_report_needs_no_suite_adapter_or_framework(tmp_path, run):
    runs = [str(run), str(stored(tmp_path / "later", day=2))]
    code = (
        "import sys; from pathlib import Path; from opconform.harness.cli.report import report_command; "
        f"report_command([*map(Path, {runs})], 'html', None); print(*sys.modules)"
    )
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert "opconform.reports.page" in modules
    assert not re.search(r"opconform\.(suites|adapters)|\btorch\b|\bonnx", modules)
