"""A back end that compiles several programs at once gets the verdicts that it would get one by one."""

import pytest
from commands import findings, opconform, results

BACKEND = """
import dataclasses, os
import numpy as np
from opconform.harness import Backend
from opconform.harness.functions import FunctionEngine

def negative(x):
    return x if x.dtype == np.float64 else -x

class Engine(FunctionEngine):
    def compile(self, program, lowerings):
        if {dies} and program.dtype == "float16" and 0 in program.types["x"].shape:
            os.abort()
        return super().compile(program, lowerings)

    def compile_together(self, programs):
        with open({log!r}, "a") as log:
            print(len(programs), file=log)
        return dict(enumerate(self.compile(*each) for each in programs))

alone = Backend.from_functions("alone", {{"negative": negative}}, dtypes=["float32", "float64", "float16"])
alone = dataclasses.replace(alone, engine=Engine)
together = dataclasses.replace(alone, name="together", together=6)
"""


@pytest.mark.parametrize("dies", [False, True])
def test_verdicts_do_not_depend_on_what_is_compiled_together(tmp_path, dies):
    (tmp_path / "slow.py").write_text(BACKEND.format(dies=dies, log=str(tmp_path / "log")))
    backends = "--backend", "slow.py:alone", "--backend", "slow.py:together"
    opconform("run", *backends, "--examples", 8, "--out", "run", cwd=tmp_path, status=1)
    verdicts = results(tmp_path / "run").pivot(index="case_id", columns="backend", values="verdict")
    assert verdicts["alone"].equals(verdicts["together"])
    found = {(f["verdict"], *f["dtypes"]) for f in findings(tmp_path / "run") if f["backend"] == "together"}
    assert found == {("wrong", "float64"), *[("crash", "float16")] * dies}
    assert max(map(int, (tmp_path / "log").read_text().split())) == 6
