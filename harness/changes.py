"""What changed between two runs."""

from collections.abc import Iterable, Sequence

import pyarrow as pa
import pyarrow.dataset as ds

from .baseline import compare
from .errors import BadInput
from .findings import Finding, merge_findings
from .store import Changes, RunDirectory
from .verdict import FAILURES, Verdict

_CASE = ["case_id", "backend", "device", "lowering"]


def changes_between(old: Sequence[RunDirectory], new: Sequence[RunDirectory]) -> Changes:
    """Each side is one run, in one directory or as its shards."""
    before, after = (merge_findings(f for shard in side for f in shard.findings()) for side in (old, new))
    return compare(before, after, still_failing(old, new, before, after))


def still_failing(
    old: Sequence[RunDirectory],
    new: Sequence[RunDirectory],
    before: Sequence[Finding],
    after: Sequence[Finding],
) -> dict[str, bool]:
    """For the old findings that the new run retested, by a replay or on the very cases that showed them."""
    observed = {key: fails for shard in new for key, fails in shard.info().replayed.items()}
    gone = {finding.id for finding in before if not finding.flaky} - {finding.id for finding in after}
    if not gone - observed.keys():
        return observed
    return rerun(failing_cases(old, gone), new) | observed


def failing_cases(shards: Sequence[RunDirectory], findings: Iterable[str]) -> pa.Table:
    return _rows(shards, "finding", ds.field("finding").isin(sorted(findings)))


def rerun(failed: pa.Table, new: Sequence[RunDirectory]) -> dict[str, bool]:
    """For each finding of which the new run has judged a failing case again: whether one still fails."""
    again = _rows(new, "verdict", ds.field("case_id").isin(failed["case_id"].unique()))
    retested: dict[str, bool] = {}
    for row in failed.join(again, _CASE, join_type="inner").select(["finding", "verdict"]).to_pylist():
        if row["verdict"] in FAILURES or row["verdict"] == Verdict.PASS:
            retested[row["finding"]] = retested.get(row["finding"], False) or row["verdict"] in FAILURES
    return retested


def _rows(shards: Sequence[RunDirectory], column: str, wanted: ds.Expression) -> pa.Table:
    tables = []
    for shard in shards:
        try:
            tables.append(ds.dataset(shard.results).to_table([*_CASE, column], filter=wanted))
        except (pa.ArrowException, OSError) as error:
            raise BadInput(f"{shard.results} is missing or damaged: {error}") from None
    return pa.concat_tables(tables)
