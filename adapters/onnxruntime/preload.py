"""Imported before runners are forked. The first session registers every kernel, which each would pay again.

A session of one thread starts no other, and this one is never run.
"""

import contextlib

from .engine import SessionEngine

with contextlib.suppress(Exception):  # a release that cannot read the model says so for each program
    SessionEngine("cpu", 1).open_trial()
