"""Runs the examples of README.md and docs/*.md, each page in order in a folder of its own.

A comment on the line before a fenced block marks it:

    <!-- test -->               run it: `python` in the page's one namespace, `sh` command by command,
                                and of `console` the commands after `$ `
    <!-- test exit 0 1 -->      the same, where each command may end with any of these statuses
    <!-- test file NAME -->     save it under this name

`<!-- test setup`, shell commands on the next lines, and `-->` prepare what the page takes for granted.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
STEP = re.compile(
    r"^<!-- test setup\n(?P<setup>.*?)^-->"
    r"|^<!-- test(?: exit (?P<statuses>[\d ]+?)| file (?P<file>\S+))? -->\n"
    r"```(?P<language>\w*)\n(?P<code>.*?)^```",
    re.DOTALL | re.MULTILINE,
)
PAGES = [
    page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))) if "<!-- test" in page.read_text()
]


def shell(command, statuses=("0",)):
    environment = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "PYTHONPATH": os.getcwd(),
    }
    done = subprocess.run(["sh", "-ec", command], env=environment, capture_output=True, text=True)
    assert str(done.returncode) in statuses, f"{command}\n{done.stdout}{done.stderr}"


def commands(language, code):
    lines = code.replace("\\\n", " ").splitlines()
    found = {"sh": lines, "console": [line[2:] for line in lines if line.startswith("$ ")]}[language]
    return [line for line in found if line.strip() and not line.startswith("#")]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, monkeypatch):
    text = page.read_text()
    steps = list(STEP.finditer(text))
    assert len(steps) == text.count("<!-- test"), "a mark is misspelt, or has no block right after it"
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    namespace = {"__name__": "__main__"}
    for step in steps:
        if step["setup"]:
            shell(step["setup"])
        elif step["file"]:
            Path(step["file"]).parent.mkdir(parents=True, exist_ok=True)
            Path(step["file"]).write_text(step["code"])
        elif step["language"] == "python":
            # Padded, so that a traceback names the page's own lines.
            exec(
                compile("\n" * text.count("\n", 0, step.start("code")) + step["code"], page, "exec"),
                namespace,
            )
        else:
            for command in commands(step["language"], step["code"]):
                shell(command, (step["statuses"] or "0").split())
