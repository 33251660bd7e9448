"""A back end as pytest's nodes: one test for each op and dtype, which runs the tasks that a run would."""

import io
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq
import pytest

from .baseline import compare, read_baseline
from .conformance import Conformance
from .errors import BadInput, CannotRun
from .files import json_text, validated
from .findings import Finding
from .ledger import Ledger
from .op import Op
from .request import Request, select
from .schedule import Schedule
from .settings import anchored
from .store import LaneInfo
from .targets import enrolled
from .task import run_task
from .worker import close_runners, share_hypothesis_home


class BackendTests(pytest.Collector):
    def __init__(self, *, declared: Conformance, folder: Path, **node: Any) -> None:
        super().__init__(**node)
        self._declared = declared
        self._folder = folder

    def collect(self) -> Iterator[pytest.Item]:
        try:
            self.request = request = self._request()
            self.selection = selection = select(request)
            selection.require_work()
            self.baseline = read_baseline(Path(request.baseline)) if request.baseline else []
        except (BadInput, CannotRun) as error:
            raise self.CollectError(f"{self.name}: {error}") from None
        for op in selection.ops:
            for dtype in selection.dtypes_of(op):
                yield CellTest.from_parent(self, name=f"{op.name}[{dtype}]", tests=self, op=op, dtype=dtype)

    def _request(self) -> Request:
        """Options on the command line override what was declared."""
        declared, config, stack = self._declared, self.config, ExitStack()
        config.add_cleanup(stack.close)
        backend = declared.backend
        asked = {name: getattr(declared, name) for name in ("ops", "families", "dtypes", "seed", "examples")}
        asked |= {
            "backends": stack.enter_context(
                enrolled(anchored(backend, self._folder) if isinstance(backend, str) else backend)
            ),
            "devices": declared.device,
            "baseline": declared.baseline and str(self._folder / declared.baseline),
        }
        for name in ("seed", "examples"):
            if (value := config.getoption(f"opconform_{name}")) is not None:
                asked[name] = value
        if baseline := config.getoption("opconform_baseline"):
            asked["baseline"] = str(config.invocation_params.dir / baseline)
        return validated(asked, Request)

    def setup(self) -> None:
        share_hypothesis_home()
        self._cache = tempfile.TemporaryDirectory(prefix="opconform-", ignore_cleanup_errors=True)

    def teardown(self) -> None:
        close_runners(self._cache.name)
        self._cache.cleanup()

    def run_cell(self, op: Op, dtype: str) -> tuple[Ledger, str]:
        """What the cell's tasks found, and the first thing that was said of a case."""
        ledger = Ledger(map(LaneInfo.of, self.selection.lanes))
        cell = replace(self.selection, ops=[op], dtypes=[dtype])
        said = ""
        for task in Schedule(self.request, cell, self.baseline, ledger).tasks():
            result = run_task(replace(task, cache=self._cache.name))
            ledger.enter(result.outcome)
            details = pq.ParquetFile(io.BytesIO(result.results)).read(["detail"], use_threads=False)
            said = said or next(filter(None, details["detail"].to_pylist()), "")
        return ledger, said


class CellTest(pytest.Item):
    def __init__(self, *, tests: BackendTests, op: Op, dtype: str, **node: Any) -> None:
        super().__init__(**node)
        self._tests = tests
        self._op = op
        self._dtype = dtype
        self.extra_keyword_matches.add(op.family)

    def runtest(self) -> None:
        ledger, said = self._tests.run_cell(self._op, self._dtype)
        problems = [f"this is a bug in opconform.\n{bug}" for bug in ledger.bugs.values()]
        problems += [f"{lane.label}: {lane.reason}" for lane in ledger.lanes.values() if lane.reason]
        if problems:
            raise CannotRun("\n".join(problems))
        # A baseline's case may be in another dtype, and fail there alone.
        found = [finding for finding in ledger.findings if self._dtype in finding.dtypes]
        changes = compare(self._tests.baseline, found, ledger.replayed)
        if changes.new:
            self._fail([finding for finding in found if finding.id in changes.new], changes.new)
        if found:
            self.add_marker(pytest.mark.xfail(reason=f"known: {', '.join(changes.known)}"))
            self._fail(found, dict.fromkeys(changes.known, "in the baseline"))
        if changes.fixed:
            self.add_marker(pytest.mark.xfail(reason=f"fixed: {', '.join(changes.fixed)}"))
        elif not ledger.tested:
            pytest.skip(said or "no element could be checked")

    def _fail(self, findings: Sequence[Finding], reasons: dict[str, str]) -> None:
        reports = (
            f"{finding.verdict} ({', '.join(finding.cause)}): {finding.summary}\n"
            f"{finding.id}, {reasons[finding.id]}, in {finding.count} case(s)\n\n"
            f"case.json:\n{json_text(finding.case, 2)}\n\nrepro.py:\n{finding.script}"
            for finding in findings
        )
        pytest.fail("\n\n".join(reports), pytrace=False)

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        return (
            str(excinfo.value) if excinfo.errisinstance(CannotRun) else super().repr_failure(excinfo, style)
        )

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, f"{self._tests.name}::{self.name}"
