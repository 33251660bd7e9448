"""Starts a zygote and ends it: as a new interpreter, a fork of this process, or a fork of a template."""

import contextlib
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Self

from ..functions import SIGNATURES
from ..lanes import Lane
from ..targets import LIVE, import_path
from .fork import ForkedZygote
from .wire import Setup, output_path, printed

THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "TVM_NUM_THREADS")


class Zygote:
    """Our end of one. A template is a zygote that forks zygotes, so that many workers share one import."""

    def __init__(
        self,
        lane: Lane,
        *,
        threads: int = 1,
        cache: str | None = None,
        timed: bool = False,
        template: Self | None = None,
        is_template: bool = False,
    ) -> None:
        self.scratch = tempfile.mkdtemp(prefix="opconform-")
        self.imported = False
        """Whether its greeting has been read."""
        self.channel, theirs = socket.socketpair()
        with theirs, output_path(self.scratch).open("ab") as output:
            if template is not None and template._forks(theirs.fileno(), output.fileno()):
                self._importer, self._process = template, None
            else:
                self._importer, self._process = self, self._launched(lane, threads, theirs, output.fileno())
        self.control = Connection(os.dup(self.channel.fileno()))
        path = None if lane.python else import_path()
        places = self.scratch, cache or self.scratch, path
        with contextlib.suppress(OSError):  # its greeting says why it has gone
            self.control.send(
                Setup(lane.target, lane.device, threads, *places, SIGNATURES, timed, is_template)
            )

    def _forks(self, control: int, output: int) -> bool:
        """Ask this template for a zygote. False if it has died."""
        try:
            socket.send_fds(self.channel, [b"z"], [control, output])
        except OSError:
            return False
        return True

    def _launched(
        self, lane: Lane, threads: int, theirs: socket.socket, output: int
    ) -> subprocess.Popen[bytes] | ForkedZygote:
        environment = dict.fromkeys(THREAD_VARIABLES, str(threads)) | {"ORT_DISABLE_TELEMETRY": "1"}
        if lane.target.startswith(LIVE):
            return ForkedZygote(self.channel, theirs, output, environment)
        return subprocess.Popen(
            [lane.python or sys.executable, "-B", Path(__file__).with_name("boot.py"), str(theirs.fileno())],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            pass_fds=[theirs.fileno()],
            env=os.environ | environment,
            start_new_session=True,
        )

    def last_words(self) -> str:
        """What the process printed that died while starting."""
        return printed((self if self.imported else self._importer).scratch)[-500:]

    def close(self) -> None:
        importing = not self.imported and not self.control.poll()
        with contextlib.suppress(OSError):
            self.channel.shutdown(socket.SHUT_RDWR)  # a forked process may hold a copy of this end
        self.control.close()
        self.channel.close()
        if self._process is not None:
            if importing:
                self._process.kill()
            self._process.wait()
        shutil.rmtree(self.scratch, ignore_errors=True)
