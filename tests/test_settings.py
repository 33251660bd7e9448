import json

import pytest
from commands import kernels, opconform

from opconform.harness.errors import BadInput
from opconform.harness.settings import with_settings


@pytest.fixture
def settings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda text: (tmp_path / "pyproject.toml").write_text(f"[tool.opconform]\r\n{text}", "utf-8-sig")


def test_a_run_in_a_subfolder_takes_the_projects_settings(tmp_path, settings):
    kernels(tmp_path, "def abs_(x): return abs(x)")
    settings('backend = "kernels.py:backend"\r\ndtypes = ["Float32"]\r\nbudget = "10m"\r\nseed = 7')
    (tmp_path / "inner").mkdir()
    opconform("run", "--examples", 2, "--out", "run", cwd=tmp_path / "inner", status=0)
    request = json.loads((tmp_path / "inner/run/run.json").read_text())["request"]
    assert (request["seed"], request["examples"], request["budget"]) == (7, 2, None)


def test_options_win_over_settings(settings):
    settings('families = ["nn"]\nseed = 7\njobs = 3')
    assert with_settings({"ops": ["add"], "seed": 0}) == {"ops": ["add"], "seed": 0, "jobs": 3}


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("sead = 1", "sead: unknown setting. Did you mean seed"),
        ('budget = "soon"', "budget: 'soon' is not a duration"),
        ("examples = 0", "examples: Input should be greater than 0"),
        ('op = "add"\nops = ["abs"]', "ops is set twice"),
        ("seed = ?", "line 2"),
    ],
)
def test_a_bad_setting_is_named(settings, text, said):
    settings(text)
    with pytest.raises(BadInput, match=r"pyproject\.toml") as raised:
        with_settings({})
    assert said in str(raised.value)
