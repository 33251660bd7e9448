"""Shows a run as it goes: a live bar on a terminal, plain lines elsewhere."""

import time
from collections.abc import Sequence
from typing import Self

from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.text import Text

from ..campaign import Campaign
from ..findings import Finding
from .terminal import console, printable, say, verdict_text

_LINE_SECONDS = 10


class RunProgress:
    def __init__(self, campaign: Campaign) -> None:
        self.campaign = campaign
        self._known = {entry.id for entry in campaign.baseline}
        self._total = campaign.request.budget or campaign.schedule.size() or 1
        columns = BarColumn(), TaskProgressColumn(), TimeElapsedColumn(), TextColumn("{task.description}")
        self._bar = Progress(*columns, console=console, transient=True, refresh_per_second=2)
        self._task = self._bar.add_task("starting the frameworks", total=self._total)
        self._printed = time.time()

    def __enter__(self) -> Self:
        if console.is_terminal:
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if console.is_terminal:
            self._bar.stop()

    def __call__(self, first_seen: Sequence[Finding]) -> None:
        for finding in first_seen:
            if finding.id not in self._known:
                details = f" {finding.id} ({', '.join(finding.cause)}): {finding.summary:.100}"
                console.print(
                    Text.assemble(verdict_text(finding.verdict), printable(details)), soft_wrap=True
                )
        ledger, elapsed = self.campaign.ledger, time.time() - self.campaign.started
        done = elapsed if self.campaign.request.budget else len(ledger.done)
        counts = f"{ledger.tested:,} cases, {len(ledger.by_id)} findings"
        self._bar.update(self._task, completed=done, description=counts)
        if not console.is_terminal and time.time() - self._printed > _LINE_SECONDS:
            self._printed = time.time()
            say(f"[{elapsed:.0f} s] {min(done / self._total, 1):.0%}: {counts}")
