"""Keeps a lane from spending a task on a cell that has nothing more to tell."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from .answer import Answer, Status
from .program import Program

_REFUSALS = 3
"""Programs that a framework declines in the same words, having run none, before its word is taken."""

_ABOUT_THE_DTYPE = re.compile(r"int\d|float|half|double|bool|complex|type|implementation", re.IGNORECASE)


@dataclass
class Pace:
    """What one lowering has done so far with one op and dtype."""

    ran: bool = False
    refusals: Counter[str] = field(default_factory=Counter)
    fatal_programs: int = 0
    refused: bool = False
    """The framework has no kernel for the dtype."""

    @property
    def patience(self) -> int:
        """How many of a program's first cases may crash or hang before the rest are taken to do so too."""
        return 1 if self.fatal_programs > 1 and not self.ran else 3

    def note(self, program: Program, answers: Sequence[Answer]) -> None:
        statuses = {answer.status for answer in answers}
        if statuses == {Status.UNSUPPORTED}:
            message = answers[0].message
            self.refusals[message] += 1
            on_dtype = not program.nodes[0].attrs or _ABOUT_THE_DTYPE.search(message)
            self.refused = bool(on_dtype) and not self.ran and self.refusals[message] >= _REFUSALS
        elif statuses <= {Status.CRASHED, Status.HUNG, Status.SKIPPED}:
            self.fatal_programs += 1
        elif all(tensor.size for tensor in program.types.values()):  # empty tensors may need no kernel
            self.ran = True
