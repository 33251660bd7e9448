"""`opconform run`."""

from collections import Counter
from pathlib import Path
from typing import Any

from ...reports import write_run_report
from ..availability import survey_here
from ..campaign import Campaign
from ..cluster import Cluster
from ..errors import BadInput, CannotRun
from ..files import validated
from ..machine import usable_cores
from ..model_info import first_few
from ..pool import LocalPool
from ..request import Request
from ..settings import with_settings
from ..store import RunDirectory, RunInfo
from ..verdict import FAILURES, Verdict
from . import STARTED
from .changes import print_changes
from .progress import RunProgress
from .terminal import console, printable, say, table


def run_command(*, out: Path | None, resume: Path | None, scheduler: str | None, **options: Any) -> int:
    given = {name: value for name, value in options.items() if value is not None and value != []}
    if resume is not None and (out or given.keys() - {"jobs"}):
        raise BadInput("--resume finishes a run as it was asked for, so it takes only --jobs or --scheduler")
    wanted = with_settings(given)
    jobs = wanted.pop("jobs", None)
    cluster = Cluster(scheduler) if scheduler else None
    survey = cluster.survey if cluster else survey_here
    if resume is None:
        campaign = Campaign(validated(wanted, Request), STARTED, survey)
        campaign.begin(out)
    else:
        campaign = Campaign.resumed(RunDirectory.open(resume), STARTED, survey)
    selection, directory = campaign.selection, campaign.directory
    for lane, reason in selection.unavailable.items():
        say(f"{lane.label} is unavailable: {reason}", "yellow")
    labels = ", ".join(lane.label for lane in selection.lanes)
    say(f"Testing {len(selection.ops)} op(s) on {labels}, seed {campaign.request.seed}, in {directory.path}")
    jobs = jobs or (
        cluster.threads if cluster else min(usable_cores(), campaign.schedule.size() or usable_cores())
    )
    pool = cluster or LocalPool(jobs, selection.lanes)
    try:
        with RunProgress(campaign) as progress:
            info = campaign.run(pool, jobs, progress)
    except KeyboardInterrupt:
        write_run_report(directory)
        say(f"Interrupted. `opconform run --resume {directory.path}` finishes the run.")
        return 130
    except OSError as error:
        raise CannotRun(f"{error}. `opconform run --resume {directory.path}` finishes the run.") from None
    write_run_report(directory)
    _print_summary(campaign, info)
    if problems := campaign.shortfalls():
        raise CannotRun("\n  ".join(problems))
    return int(bool(info.changes.new if info.changes else campaign.ledger.by_id))


def _print_summary(campaign: Campaign, info: RunInfo) -> None:
    ledger = campaign.ledger
    shown = [v for v in Verdict if v is Verdict.PASS or any(counts[v] for counts in ledger.totals.values())]
    shown.sort(key=lambda verdict: (verdict is not Verdict.PASS, verdict not in FAILURES))
    summary = table("back end", "version", *shown, "findings", numeric=(*shown, "findings"))
    found = Counter(finding.label for finding in ledger.by_id.values())
    for label, lane in ledger.lanes.items():
        if lane.reason is None:
            counts = (f"{ledger.totals[label][verdict]:,}" for verdict in shown)
            summary.add_row(printable(label), printable(lane.version), *counts, str(found[label]))
    console.print(summary)
    for lane in campaign.selection.lanes:
        if reason := ledger.lanes[lane.label].reason:
            say(f"{lane.label} is unavailable: {reason}", "yellow")
    for text in (*info.notes, *info.bugs[:3]):
        say(text, "yellow")
    if info.model:
        for line in info.model.summary():
            say(line)
        for finding in (finding for finding in ledger.findings if finding.nodes):
            say(f"{finding.id} shows in {first_few(finding.nodes)}.")
    if info.changes:
        print_changes(info.changes, list_known=False)
    say(f"{ledger.tested:,} cases and {len(ledger.by_id)} finding(s) in {info.seconds:.0f} s.")
    if ledger.by_id:
        say(f"To see one: opconform repro {ledger.findings[0].id} --run {campaign.directory.path}")
    say(f"Report: {campaign.directory.report}")
