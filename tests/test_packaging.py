"""The wheel: what it holds, and that it runs away from the checkout."""

import os
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest
from commands import kernels

ROOT = Path(__file__).parents[1]
FOLDERS = ("harness", "suites", "adapters", "reports")


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """A copy of the sources, so that the build leaves nothing in the checkout, and the wheel made from it."""
    pytest.importorskip("setuptools", "70.1")
    source = tmp_path_factory.mktemp("source")
    for name in FOLDERS:
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__", ".*"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    build = "from setuptools import build_meta; build_meta.build_wheel('dist')"
    subprocess.run([sys.executable, "-c", build], cwd=source, check=True, capture_output=True)
    with zipfile.ZipFile(next(source.glob("dist/*.whl"))) as wheel:
        yield source, wheel


def test_the_wheel_holds_every_source_and_template_and_no_bare_package(built):
    source, wheel = built
    files = [path for name in FOLDERS for path in (source / name).rglob("*") if path.is_file()]
    held = {name for name in wheel.namelist() if ".dist-info/" not in name}
    assert held == {f"opconform/{path.relative_to(source)}" for path in files}


def test_the_wheel_runs_beside_a_projects_own_adapters_and_reports(built, tmp_path):
    built[1].extractall(tmp_path / "site")
    project = tmp_path / "project"
    for name in FOLDERS:
        (project / name).mkdir(parents=True)
        (project / name / "__init__.py").write_text("raise SystemExit('the wrong package was imported')")
    where = f"import opconform.harness as ours\nassert ours.__file__.startswith({str(tmp_path)!r})\n"
    backend = kernels(project, where + "def negative(x): return -x")
    # Without `site`, an editable install cannot point back at the checkout.
    path = [tmp_path / "site", project, sysconfig.get_path("purelib"), sysconfig.get_path("platlib")]
    done = subprocess.run(
        [sys.executable, "-S", "-m", "opconform.harness", "run", *backend, "--examples", "1", "--out", "run"],
        cwd=project,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, path))},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "negative" in (project / "run" / "report.html").read_text()
