"""`opconform bench`. Detection rates and agreement with other timers are measured by benchmarks/."""

import json
import math
import os
import signal
import subprocess
import time
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import pytest
from commands import COMMAND, kernels, opconform
from scipy.stats import mannwhitneyu

from opconform.harness.bench.records import BenchDirectory, BenchInfo, BenchRequest, Timing
from opconform.harness.bench.shapes import flops_of, large_calls
from opconform.harness.bench.slowdowns import compare
from opconform.harness.bench.statistics import chance_of_slower, median_interval
from opconform.harness.bench.workloads import of_layer
from opconform.harness.errors import BadInput
from opconform.harness.generate import draw_choices
from opconform.harness.machine import this_machine
from opconform.harness.registry import all_ops, model_layers
from opconform.harness.runner.stopwatch import Stopwatch
from opconform.reports import speed
from opconform.reports.markdown import bench_markdown
from opconform.reports.page import bench_html


def timing(seconds, control=1.0, spread=0.02, **fields):
    rounds = tuple(seconds * np.linspace(1 - spread, 1 + spread, 15))
    usual = {"op": "add", "dtype": "float32", "shapes": "[8]", "attrs": "", "backend": "a", "device": "cpu"}
    usual |= {
        "source": "drawn",
        "name": "1",
        "elements": 8,
        "bytes": 96,
        "flops": math.nan,
        "verdict": "pass",
    }
    times = {"median_seconds": seconds, "low_seconds": rounds[3], "high_seconds": rounds[-4]}
    return Timing(**usual | fields, **times, round_seconds=rounds, control_seconds=(control,) * 15)


def stored(folder, *timings, day=0):
    started = datetime(2030, 1, 1, tzinfo=UTC) + timedelta(day)
    info = BenchInfo(
        started=started, cpu="", versions={}, machine=this_machine(), load=0, request=BenchRequest(), lanes=[]
    )
    BenchDirectory(folder).write(info, timings)
    return speed.Bench(folder)


def test_the_interval_is_the_textbook_one():
    assert median_interval(range(1, 16)) == (4, 12, pytest.approx(0.9648, abs=1e-4))
    assert median_interval([3, 1, 2]) == (1, 3, 0.75)


@pytest.mark.parametrize("sizes", [(3, 3), (3, 9), (15, 15)])
def test_the_p_value_agrees_with_scipy(sizes):
    rng = np.random.default_rng(0)
    old, new = rng.normal(0, 1, sizes[0]), rng.normal(0.7, 1, sizes[1])
    exact = mannwhitneyu(new, old, alternative="greater", method="exact").pvalue
    assert chance_of_slower(old.tolist(), new.tolist()) == pytest.approx(exact)


@pytest.mark.parametrize(
    ("new", "again", "reported"),
    [
        (timing(1.5), timing(1.5), True),
        (timing(1.1), timing(1.1), False),
        (timing(1.5), timing(1.0), False),
        (timing(1.5, control=1.5), timing(1.5, control=1.5), False),
        (timing(1.0, control=0.66), timing(1.0, control=0.66), True),
        (timing(1.3, spread=0.9), timing(1.3, spread=0.9), False),
    ],
    ids=["slower", "small", "passing", "slow machine", "hidden by a fast machine", "not significant"],
)
def test_a_slowdown_is_large_significant_and_lasting(new, again, reported):
    assert bool(compare("old", [timing(1.0)], [new], lambda _: again).slowdowns) is reported


def test_a_slowdown_of_every_op_is_not_put_down_to_the_machine():
    old, new = ([timing(seconds, op=op) for op in "abc"] for seconds in (1.0, 1.5))
    assert len(compare("old", old, new, lambda same: same).slowdowns) == 3


def test_the_stopwatch_counts_time_asleep():
    assert Stopwatch(lambda: time.sleep(0.01)).round(0.03).seconds > 0.005


def test_layers_are_valid_programs_with_constant_weights():
    programs = {
        (layer.model, layer.name): of_layer(layer, "float32").case().program for layer in model_layers()
    }
    stem = programs["ResNet-50", "stem"]
    assert list(stem.constants) == ["w"]
    assert flops_of(stem) == 2 * 64 * 112 * 112 * 3 * 7 * 7


def test_nearly_every_op_draws_large_operands():
    [choices] = draw_choices(1, "bench")
    calls = [large_calls(op, op.dtypes[0], choices)[0] for op in all_ops().values()]
    sizes = [max(operand.size for operand in call.operands) for call in calls if call.operands]
    assert np.mean(np.array(sizes) >= 2**14) > 0.8


def test_ratios_leave_out_what_is_wrong_or_not_shared(tmp_path):
    bench = stored(
        tmp_path,
        *(timing(1.0), timing(2.0, backend="b")),
        *(timing(1.0, op="exp"), timing(8.0, op="exp", backend="b")),
        *(timing(math.nan, op="log", verdict="wrong"), timing(9.0, op="log", backend="b", flops=18e9)),
        timing(0.25, device="cuda"),
    )
    overall = speed.overall(bench).query("device == 'cpu'")
    assert overall["ratio"].tolist() == pytest.approx([1, 4])
    assert overall["shared_ops"].tolist() == [2, 2]
    logs = speed.timings(bench).query("op == 'log'")
    assert logs["rank"].isna().tolist() == [True, False]
    assert logs["gflops"].max() == 2
    assert speed.against_cpu(bench)["speedup"].tolist() == [4]


def test_cliffs_count_per_element(tmp_path):
    bench = stored(
        tmp_path,
        timing(1.0),
        timing(4.5, shapes="[9]", elements=9),
        timing(5.0, dtype="float16"),
        timing(9.0, dtype="float64"),
        timing(1.0, op="exp"),
        timing(4.0, op="exp", shapes="[16]", elements=16),
    )
    found = speed.cliffs(bench)[["kind", "beside", "ratio"]].to_numpy().tolist()
    assert found == [["dtype", "float32", 5], ["shape", "[8]", 4]]


def test_trends_are_corrected_and_names_stay_text(tmp_path):
    name = "<img src=x>"
    old = stored(tmp_path / "old", timing(1.0, backend=name))
    new = stored(tmp_path / "new", timing(3.0, control=2, backend=name), day=1)
    assert speed.speed_trends([old, new])["ratio"].tolist() == pytest.approx([1, 1.5])
    for text in (bench_html([old, new]), bench_markdown([old, new])):
        assert "<img" not in text
        assert "&lt;img" in text


def test_benches_without_a_time_still_render(tmp_path):
    empty = stored(tmp_path / "empty")
    wrong = stored(tmp_path / "wrong", timing(math.nan, verdict="wrong"), day=1)
    assert "partial" in bench_html([empty])
    assert "Without a rank" in bench_html([empty, wrong])
    assert speed.speed_tables([empty, wrong])["overall"].empty


def test_a_damaged_table_is_bad_input(tmp_path):
    stored(tmp_path, timing(1.0))
    (tmp_path / "timings.parquet").write_text("no table")
    with pytest.raises(BadInput, match="cannot be read"):
        BenchDirectory(tmp_path).timings()


SOURCE = """
import os, time
_calls = []
def negative(x):
    time.sleep(float(os.environ.get("DELAY", 0)))
    return -x
def abs_(x):
    return x
def ceil(x):
    _calls.append(1)
    if len(_calls) > 5:
        os.abort()
    return np.ceil(x)
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bench")
    opconform("bench", *kernels(folder, SOURCE), "--out", "old", cwd=folder, status=0)
    return folder


def test_only_right_answers_are_timed_and_a_crash_costs_one_timing(folder):
    table = pd.read_parquet(folder / "old" / "timings.parquet").query("dtype == 'float32'")
    assert dict(zip(table["op"], table["verdict"])) == {"abs": "wrong", "ceil": "crash", "negative": "pass"}
    assert set(table.dropna(subset="median_seconds")["op"]) == {"negative"}
    assert json.loads((folder / "old" / "bench.json").read_text())["status"] == "complete"
    assert "Without a rank" in (folder / "old" / "report.html").read_text()


def test_a_comparison_repeats_the_bench_and_exits_1_when_it_is_slower(folder):
    slowed = os.environ | {"DELAY": "0.002"}
    opconform("bench", "--compare", "old", "--out", "new", cwd=folder, status=1, env=slowed)
    summary = opconform("report", "old", "new", "--format", "markdown", cwd=folder, status=0).stdout
    assert "2 slowdowns against the bench of" in summary


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["--out", "old"], "never overwrites"), (["--threads", "2"], "ran with --threads 1")],
)
def test_bad_usage(folder, arguments, message):
    assert message in opconform("bench", "--compare", "old", *arguments, cwd=folder, status=2).stderr


def test_an_interrupt_keeps_what_was_measured(folder):
    command = [*COMMAND, "bench", "--compare", "old", "--op", "negative", "--budget", "5m", "--out", "cut"]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as process:
        next(line for line in process.stdout if line.startswith("negative"))
        process.send_signal(signal.SIGINT)
        process.communicate(timeout=60)
    assert process.returncode == 130
    cut = speed.Bench(folder / "cut")
    assert cut.info.status == "interrupted"
    assert cut.rows["median_seconds"].count()
