"""`report.html` in a real browser. Every test also checks that the page logs no error and loads nothing."""

import json

import pytest
from stored_runs import HOSTILE, finding, hostile_run, part, row, stored

from opconform.harness.accuracy import ACCURACY
from opconform.harness.cli.report import report_command
from opconform.harness.store import LaneInfo
from opconform.reports.text import visible

chromium = pytest.importorskip("chromium", reason="selenium is not installed")
from selenium.webdriver import Keys  # noqa: E402
from selenium.webdriver.support.ui import Select, WebDriverWait  # noqa: E402


class Page:
    def __init__(self, browser, default):
        self.browser, self.default = browser, default

    def open(self, view="", path=None):
        self.browser.get("about:blank")
        self.browser.get((path or self.default).as_uri() + view)

    def one(self, selector):
        return self.browser.find_element("css selector", selector)

    def texts(self, selector):
        """Of the elements that are shown."""
        script = "return [...document.querySelectorAll(arguments[0])].filter((e) => e.checkVisibility())"
        texts = self.browser.execute_script(f"{script}.map((e) => e.innerText ?? e.textContent)", selector)
        return [" ".join(text.split()) for text in texts]

    def matrix(self):
        return self.texts("#matrix tbody tr:not(.family)")

    def choose(self, name, value):
        Select(self.one(f"select[name={name}]")).select_by_value(value)

    def until(self, condition):
        return WebDriverWait(self.browser, 20, 0.02).until(lambda _: condition())

    def query(self):
        return self.browser.current_url.partition("?")[2]


@pytest.fixture(scope="module")
def browser():
    try:
        with chromium.start() as started:
            yield started
    except FileNotFoundError as error:
        pytest.skip(str(error))


@pytest.fixture(scope="module")
def two_nights(tmp_path_factory):
    folder = tmp_path_factory.mktemp("nights")
    rows = [
        row(),
        row(verdict="wrong", finding="one-exp-1", max_ulp=4000.0),
        row(dtype="float16"),
        row(device="cuda"),
        row("sum"),
        row("sum", "unsupported", dtype="int8", detail="no integer kernel"),
        row("sum", "crash", device="cuda", finding="one-sum-2"),
        row("abs"),
    ]
    found = [
        finding("one-exp-1", plain_route={"one-plain": "pass"}, nodes=["encoder/Exp_3"]),
        finding("one-sum-2", "sum", device="cuda", verdict="crash", summary="killed by SIGSEGV"),
    ]
    errors = [
        ("exp", "float32", "one", sign, exponent, 0.5, 4.0) for sign in (-1, 1) for exponent in (-40, 0, 6)
    ]
    lanes = [LaneInfo(name="one", device=device, spec="one") for device in ("cpu", "cuda")]
    now = stored(
        folder / "now",
        rows,
        found,
        day=2,
        replayed={"one-abs-3": False},
        op_dtypes={"abs": ["float32"]},
        lanes=[*lanes, LaneInfo(name="two", device="cpu", spec="two", reason="pip install two")],
        differences=[("exp", "float32", "one", "one/cuda", 4, 1, 3.0)],
        accuracy=part(ACCURACY, [dict(zip(ACCURACY.names, each)) for each in errors]),
    )
    before = stored(folder / "before", rows, [found[1], finding("one-abs-3", "abs")])
    report_command([before, now], "html", None)
    return now / "report.html"


@pytest.fixture
def page(browser, two_nights):
    chromium.emulate(browser, 1280, 800)
    browser.get("about:blank")
    browser.get_log("performance")
    yield Page(browser, two_nights)
    assert browser.get_log("browser") == []
    events = [json.loads(entry["message"])["message"] for entry in browser.get_log("performance")]
    requests = [event["params"] for event in events if event["method"] == "Network.requestWillBeSent"]
    urls = [request["request"]["url"] for request in requests if request["documentURL"].startswith("file:")]
    assert urls
    assert all(url.startswith("data:") or url.partition("?")[0].endswith("/report.html") for url in urls)


def test_changes_come_first_and_then_the_matrix(page):
    page.open()
    assert page.texts("h2")[:2] == ["What changed", "Results by op and back end"]
    assert page.texts("#changes .count") == ["1 new", "1 fixed", "1 known", "0 not retested"]
    assert "one 1.1 → 1.2" in page.texts("#changes")[0]
    assert page.matrix() == [
        "abs ✓ pass 1/1 ○ untested",
        "exp ✕ wrong 2/3 ✓ pass 1/1",
        "sum ✓ pass 1/1 ‼ crash 0/1",
    ]
    header = page.texts("body > header")[0]
    assert all(fact in header for fact in ("Seed 7", "Test CPU", "pip install two", "Untested cells"))
    page.one("#changes a").click()
    page.until(lambda: page.texts("#one-exp-1 .actual mark") == ["7.0"])


def test_filters_are_kept_in_the_url(page):
    page.open()
    page.choose("family", "elementwise")
    page.choose("dtype", "float16")
    page.choose("device", "cpu")
    assert page.query() == "family=elementwise&dtype=float16&device=cpu"
    page.browser.refresh()
    assert page.matrix() == ["exp ✓ pass 1/1"]
    assert page.texts(".finding") == []
    page.one("#filters button").click()
    assert (len(page.matrix()), len(page.texts(".finding")), page.query()) == (3, 2, "")
    page.one("[name=q]").send_keys("SIGsegv")
    assert (page.texts("#matrix tbody th[scope]"), page.query()) == (["sum"], "q=SIGsegv")


@pytest.mark.parametrize(
    ("query", "ops", "findings"),
    [
        ("verdict=failing", "exp sum", 2),
        ("verdict=crash", "sum", 1),
        ("verdict=crash&device=cpu", "", 0),
        ("verdict=untested", "abs", 0),
        ("verdict=pass&device=cpu", "abs sum", 0),
        ("q=reduction+cuda", "sum", 1),
        ("q=one-exp-1", "exp", 1),
        ("family=none&op=constructor&backend=one&plot=__proto__", "abs exp sum", 2),
    ],
)
def test_a_link_sets_the_filters(page, query, ops, findings):
    page.open(f"?{query}")
    assert page.texts("#matrix tbody th[scope]") == ops.split()
    assert len(page.texts(".finding")) == findings


def test_a_cell_opens_to_its_evidence(page):
    page.open()
    page.one("#matrix button").send_keys(Keys.ARROW_DOWN)
    page.browser.switch_to.active_element.send_keys(Keys.ENTER)
    assert page.query() == "op=exp&backend=one"
    page.browser.refresh()
    text = page.texts("dialog")[0]
    for fact in (
        "float32 ✕ wrong 1/2 1 wrong 100% 4,000",
        "x: float32[2] = [1.0, inf] y = exp(x)",
        "pass on one-plain, which points at the optimiser",
        "encoder/Exp_3",
        "one/cuda 4 25% 3",
    ):
        assert fact in text
    assert page.texts("dialog mark") == ["inf", "7.0"]
    page.until(lambda: len(page.texts("dialog .plot .marker")) == 6)

    page.one("dialog .copy").click()
    page.until(lambda: page.texts("dialog .copy") == ["Copied"])
    page.one("dialog header button").click()
    page.until(lambda: page.query() == "")
    page.one("[name=q]").send_keys(Keys.CONTROL, "v")
    assert page.one("[name=q]").get_property("value").strip() == "print('one-exp-1' < 'z')"

    page.open("?op=sum&backend=one")
    assert "unsupported int8: no integer kernel" in page.texts("dialog .reasons")[0]


def test_the_plots_and_the_folded_tables_are_drawn(page):
    page.open("?q=exp")
    assert [len(page.texts(f"{where} .plot")) for where in ("#curve", "#speed", "#history")] == [1, 1, 2]
    assert "fixed in run 2 (one 1.2)" in page.texts(".lives")[0]
    first_rows = {
        "ulps": "exp float32 ✕ 4,000 0.5",
        "checked": "exp 100% 100%",
        "differences": "exp one · one/cuda 4 25% 3",
        "times": "exp 500 ms / 1 ms 500 ms / 1 ms",
    }
    for name, first in first_rows.items():
        page.one(f"[data-table={name}] summary").click()
        assert page.until(lambda name=name: page.texts(f"[data-table={name}] tbody tr"))[0] == first


@pytest.mark.parametrize("view", ["", "?op=exp&backend=one"])
def test_nothing_sticks_out_on_a_phone(page, view):
    chromium.emulate(page.browser, 360, 740, dark=True)
    page.open(view)
    widths = "return [...document.querySelectorAll('html, dialog')].map((element) => element.scrollWidth)"
    assert max(page.browser.execute_script(widths)) <= 360


def test_text_stays_text(page, tmp_path):
    report_command([hostile_run(tmp_path)], "html", None)
    page.open(path=tmp_path / "report.html")
    page.one("[data-op=exp]").click()
    assert page.one("dialog .script").get_property("textContent") == visible(HOSTILE)
    assert page.texts("dialog h2") == ["exp on =cmd|<b> ! error"]
    assert page.browser.find_elements("css selector", "img") == []


def test_a_run_without_rows_opens(page, tmp_path):
    lanes = [LaneInfo(name="one", device="cpu", spec="one")]
    killed = stored(tmp_path, status="running", ops=["exp"], op_dtypes={"exp": ["float32"]}, lanes=lanes)
    report_command([killed], "html", None)
    page.open(path=killed / "report.html")
    assert page.texts(".warning")[0].startswith("Partial run.")
    assert page.matrix() == ["exp ○ untested"]
