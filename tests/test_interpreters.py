"""Back ends under another interpreter, whose environment has neither opconform nor its libraries."""

import importlib.util
import json
import subprocess
import sysconfig
import venv
from importlib import metadata
from pathlib import Path

import pytest
from commands import findings, kernels, opconform, results

from opconform.harness import load_run

OTHER_VERSION = "1.0.other"


def environment(folder, *distributions):
    """A venv with links to some of our packages. Returns its interpreter and its site-packages."""
    venv.create(folder, symlinks=True)
    site = Path(sysconfig.get_path("purelib", "venv", {"base": folder}))
    for distribution in map(metadata.distribution, distributions):
        for name in {file.parts[0] for file in distribution.files} - {"..", "__pycache__"}:
            (site / name).symlink_to(distribution.locate_file(name))
    return folder / "bin" / "python", site


def test_kernels_run_with_numpy_alone_and_repro_and_resume_return_there(tmp_path):
    python, _ = environment(tmp_path / "env", "numpy")
    assert subprocess.run([python, "-Ic", "import opconform"], capture_output=True).returncode == 1
    source = """
        import sys
        def negative(x): return x if sys.prefix.endswith("/env") and sys.prefix != {ours!r} else -x
        def abs_(x): return np.abs(x)
    """
    _, spec = kernels(tmp_path, source.format(ours=sysconfig.get_config_var("base")), ["float32", "bfloat16"])
    backends = "--backend", f"there={spec}@env/bin/python", "--backend", spec
    opconform("run", *backends, "--examples", 2, "--jobs", 1, "--out", "run", cwd=tmp_path, status=1)
    run = tmp_path / "run"
    rows, [finding] = results(run), findings(run)
    assert (finding["backend"], finding["ops"]) == ("there", ["negative"])
    [reason] = set(rows[(rows.backend == "there") & (rows.dtype == "bfloat16")].detail)
    assert "pip install ml_dtypes" in reason

    # From another folder, with the last task's work undone.
    shown = opconform("repro", finding["id"], "--run", run, "--format", "json", cwd=run, status=1)
    assert [(trial["backend"], trial["verdict"]) for trial in json.loads(shown.stdout)] == [
        ("there", "wrong")
    ]
    (run / "journal.jsonl").write_text((run / "journal.jsonl").read_text().splitlines(keepends=True)[0])
    (run / "findings.json").write_text("[]")
    opconform("run", "--resume", ".", "--jobs", 1, cwd=run, status=1)
    assert findings(run) == [finding] and len(results(run)) == len(rows)


@pytest.mark.skipif(not importlib.util.find_spec("onnxruntime"), reason="needs ONNX Runtime")
def test_two_versions_of_a_framework_stand_side_by_side(tmp_path):
    [runtime] = set(metadata.packages_distributions()["onnxruntime"])
    python, site = environment(
        tmp_path / "env", "numpy", "onnx", runtime, "protobuf", "ml_dtypes", "typing_extensions"
    )
    [info] = site.glob("onnxruntime*.dist-info")
    info.unlink()
    info.mkdir()
    (info / "METADATA").write_text(f"Name: {runtime}\nVersion: {OTHER_VERSION}\n")
    backends = "--backend", f"old=onnxruntime@{python}", "--backend", "onnxruntime"
    options = "--op", "add", "--dtype", "float32", "--device", "cpu", "--examples", 2, "--out", "run"
    done = opconform("run", *backends, *options, cwd=tmp_path)
    assert done.returncode in (0, 1), done.stdout + done.stderr
    versions = json.loads((tmp_path / "run" / "run.json").read_text())["versions"]
    assert (versions["old"], versions["onnxruntime"]) == (OTHER_VERSION, metadata.version(runtime))
    assert OTHER_VERSION in (tmp_path / "run" / "report.html").read_text()
    [pair] = load_run(tmp_path / "run").tables["differences"].itertuples()
    assert {pair.first, pair.second} == {
        "old",
        "onnxruntime",
    } and pair.shared_cases > pair.differing_cases == 0


def test_an_interpreter_without_the_framework_says_so(tmp_path):
    python, _ = environment(tmp_path / "env", "numpy")
    done = opconform("run", "--backend", f"onnxruntime@{python}", "--op", "add", cwd=tmp_path, status=3)
    assert "No module named 'onnxruntime'" in done.stderr and "Traceback" not in done.stderr
