"""Starts a zygote as a fork of this process, for a back end that no other process could load."""

import faulthandler
import os
import signal
import socket
import sys
import tempfile
import warnings
from collections.abc import Mapping
from concurrent.futures import Future
from threading import Thread
from typing import NoReturn

from . import zygote


class ForkedZygote:
    """Has what the client uses of `subprocess.Popen`."""

    def __init__(
        self, ours: socket.socket, theirs: socket.socket, output: int, environment: Mapping[str, str]
    ) -> None:
        forked: Future[int] = Future()

        def fork() -> None:
            try:
                forked.set_result(os.fork() or _become_zygote(ours, theirs, output, environment))
            except OSError as error:
                forked.set_exception(error)

        # GNU OpenMP keeps its workers per calling thread, and in a fork of a thread that has used it waits
        # for them for ever. A new thread has none.
        thread = Thread(target=fork)
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            thread.start()
            thread.join()
        self.pid = forked.result()

    def kill(self) -> None:
        os.kill(self.pid, signal.SIGKILL)

    def wait(self) -> None:
        os.waitpid(self.pid, 0)


def _become_zygote(
    ours: socket.socket, theirs: socket.socket, output: int, environment: Mapping[str, str]
) -> NoReturn:
    """Shed what a test runner or notebook has set up, which a fresh process would not have."""
    try:
        ours.close()
        os.setsid()
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(output, 1)
        os.dup2(output, 2)
        # Streams that were let go would write out what the parent has buffered.
        _inherited = sys.stdout, sys.stderr
        sys.stdout = sys.stderr = os.fdopen(2, "w", buffering=1, errors="replace", closefd=False)
        faulthandler.disable()
        signal.set_wakeup_fd(-1)
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_DFL)
        warnings.resetwarnings()
        tempfile.tempdir = None
        os.environ.update(environment)
        zygote.main(theirs.fileno())
    finally:
        os._exit(1)
