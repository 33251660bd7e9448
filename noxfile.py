"""Sessions for CI and for newcomers. They share one environment, so the frameworks are installed once."""

import argparse
import hashlib
import json
import os
import shutil
import sys
from datetime import UTC, datetime
from pathlib import Path

import nox
from nox.command import CommandFailed

nox.options.sessions = ["lint", "typecheck", "tests"]
nox.options.default_venv_backend = "none"

ROOT = Path(__file__).parent
ENVIRONMENT = ROOT / ".nox" / "shared"
RUNS = Path("opconform-runs")
BASELINE = "baselines/pinned.json"

FINDINGS = [0, 1]
"""Exit statuses of a run that did its job, whatever it found."""


def tool(session: nox.Session, name: str) -> str:
    """The path of a program in the shared environment, which is made or renewed first if need be."""
    session.env["ORT_DISABLE_TELEMETRY"] = "1"
    wanted = (ROOT / "pyproject.toml").read_bytes() + (ROOT / "constraints.txt").read_bytes()
    digest = hashlib.sha256(wanted + f"{sys.version}{ROOT}".encode()).hexdigest()
    stamp = ENVIRONMENT / "installed"
    if not stamp.exists() or stamp.read_text() != digest:
        session.run(sys.executable, "-m", "venv", str(ENVIRONMENT))
        pip = [str(ENVIRONMENT / "bin" / "python"), "-m", "pip", "install", "--constraint", "constraints.txt"]
        session.run(*pip, "--editable", ".[all,webgpu,dask,dev]", silent=True)
        stamp.write_text(digest)
    return str(ENVIRONMENT / "bin" / name)


def new_run(kind: str) -> Path:
    return RUNS / f"{kind}-{datetime.now(UTC):%Y%m%d-%H%M%S}"


@nox.session
def conformance(session: nox.Session) -> None:
    """Test every op on every framework. Arguments after `--` go to `opconform run`."""
    session.run(tool(session, "opconform"), "run", *session.posargs, success_codes=FINDINGS)


@nox.session
def gate(session: nox.Session) -> None:
    """The same run, failing only on findings that are not in the baseline."""
    opconform, out = tool(session, "opconform"), new_run("gate")
    try:
        session.run(opconform, "run", "--baseline", BASELINE, "--out", str(out), *session.posargs)
    finally:
        if (out / "run.json").exists():
            for form, name in (("junit", "junit.xml"), ("markdown", "summary.md")):
                session.run(opconform, "report", str(out), "--format", form, "--out", str(out / name))


@nox.session
def nightly(session: nox.Session) -> None:
    """Test and time every installed back end, compare with the night before, and write a static site."""
    parser = argparse.ArgumentParser(
        prog="nox -s nightly --", epilog="Other arguments select ops and back ends."
    )
    parser.add_argument("--site", type=Path, default=RUNS / "nightly", help="holds the earlier nights too")
    parser.add_argument("--budget", default="60m", help="for testing")
    parser.add_argument("--bench-budget", default="10m", help="for timing")
    parser.add_argument("--keep", type=int, default=14, help="nights of history")
    options, selection = parser.parse_known_args(session.posargs)
    opconform, site = tool(session, "opconform"), options.site
    if not any(argument.startswith("--backend") for argument in selection):
        listed = json.loads(
            session.run(opconform, "backends", "--format", "json", silent=True, stderr=None) or "[]"
        )
        selection += [f"--backend={backend['name']}" for backend in listed if backend["available"]]

    now = datetime.now(UTC)
    night = site / "nights" / f"{now:%Y%m%d-%H%M%S}"
    benches = sorted(site.glob("nights/*/bench/bench.json"))
    whole = [path.parent for path in benches if json.loads(path.read_text())["status"] == "complete"]
    # New cases every night find new faults. The bench keeps its seed, so that its shapes can be compared.
    steps = {
        "run": [f"--seed={now:%Y%m%d}", f"--budget={options.budget}"],
        "bench": [f"--budget={options.bench_budget}", *(f"--compare={path}" for path in whole[-1:])],
    }
    failed = []
    for step, arguments in steps.items():
        command = [opconform, step, *arguments, *selection, f"--out={night / step}"]
        try:
            session.run(*command, success_codes=FINDINGS if step == "run" else [0])
        except CommandFailed:
            failed.append(step)

    for old in sorted(site.glob("nights/*"))[: -max(options.keep, 1)]:
        shutil.rmtree(old)
    history = [str(path.parent) for step in steps for path in site.glob(f"nights/*/{step}/{step}.json")]
    for form, name in (("html", "index.html"), ("markdown", "summary.md"), ("csv", "tables")):
        session.run(opconform, "report", *history, "--format", form, "--out", str(site / name))
    if failed:
        session.error(f"{' and '.join(failed)} failed or found a slowdown; see {site / 'index.html'}")


@nox.session
def tests(session: nox.Session) -> None:
    session.run(
        tool(session, "pytest"), *(session.posargs or ["--numprocesses", str(min(os.cpu_count() or 1, 4))])
    )


@nox.session
def lint(session: nox.Session) -> None:
    session.run(tool(session, "ruff"), "check", ".")
    session.run(tool(session, "ruff"), "format", "--check", ".")


@nox.session
def typecheck(session: nox.Session) -> None:
    session.run(tool(session, "pyright"), "--pythonpath", tool(session, "python"))


@nox.session
def webgpu(session: nox.Session) -> None:
    """Run ONNX Runtime's WebGPU kernels on a software Vulkan driver. Needs libvulkan1 and micromamba."""
    pytest, driver = tool(session, "pytest"), ROOT / ".nox" / "lavapipe"
    if not driver.exists():
        session.run(
            "micromamba", "create", "-qy", "-p", str(driver), "-c", "conda-forge", "mesa-lavapipe>=26"
        )
    [manifest] = driver.glob("share/vulkan/icd.d/lvp_icd.*.json")
    software = {"VK_ICD_FILENAMES": str(manifest), "ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER": "1"}
    session.run(pytest, "tests/test_devices.py", env=software | {"OPCONFORM_TEST_DEVICES": "webgpu"})
