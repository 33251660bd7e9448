"""The process that imports a framework once, runs nothing, and forks runners."""

import contextlib
import importlib
import os
import resource
import shutil
import signal
import socket
import sys
import traceback
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NoReturn

from ..backend import Backend
from ..functions import SIGNATURES
from ..memory import freeze_imports
from ..targets import load_backend
from .server import serve
from .wire import Hello, Setup

MEMORY_ROOM = 3 * 2**30
"""Address space that a runner may add to what importing took. MindSpore needs 2 GB for its smallest op."""


def main(descriptor: int) -> NoReturn:
    control = Connection(descriptor)
    setup: Setup = control.recv()
    try:
        try:
            backend, hello = _prepare(setup), Hello()
        except (Exception, SystemExit) as error:
            backend, hello = None, Hello(problem=f"{type(error).__name__}: {error}")
        control.send(hello)
        if setup.is_template and (forked := _fork_zygotes(control)):
            control, setup = forked
            control.send(hello)
        if backend is not None and not setup.is_template:
            _move_in(setup, backend)  # a template's fork is still in the template's folder
            _fork_on_request(control, backend, setup)
    finally:
        shutil.rmtree(setup.scratch, ignore_errors=True)
        os._exit(0)


def _prepare(setup: Setup) -> Backend:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    sys.path[:] = setup.path or sys.path
    SIGNATURES.update(setup.signatures)
    backend = load_backend(setup.target)
    _move_in(setup, backend)
    for module in backend.modules:
        importlib.import_module(module)
    if "bfloat16" not in backend.missing_dtypes:
        with contextlib.suppress(ImportError):
            importlib.import_module("ml_dtypes")  # it takes 0.4 s, which each fork would pay again
    freeze_imports()
    return backend


def _move_in(setup: Setup, backend: Backend) -> None:
    os.chdir(setup.scratch)
    os.environ.update(HOME=setup.scratch, TMPDIR=setup.scratch, XDG_CACHE_HOME=setup.cache)
    os.environ.update(backend.environment)


def _fork_zygotes(control: Connection) -> tuple[Connection, Setup] | None:
    """Returns in each fork, with its own control and setup, and in the template once they have all ended."""
    with control, socket.socket(fileno=os.dup(control.fileno())) as channel:
        forks = []
        # The greeting is left unread, so the socket ends with a reset.
        with contextlib.suppress(ConnectionResetError):
            while descriptors := socket.recv_fds(channel, 1, 2)[1]:
                if (pid := os.fork()) == 0:
                    return _become_zygote(*descriptors)
                forks.append(pid)
                for descriptor in descriptors:
                    os.close(descriptor)
    for pid in forks:
        os.waitpid(pid, 0)
    return None


def _become_zygote(descriptor: int, output: int) -> tuple[Connection, Setup]:
    os.dup2(output, 1)
    os.dup2(output, 2)
    os.close(output)
    control = Connection(descriptor)
    try:
        return control, control.recv()
    except (EOFError, OSError):
        os._exit(0)  # its worker has gone; leaving by `main` would remove the template's folder


def _fork_on_request(control: Connection, backend: Backend, setup: Setup) -> None:
    """Fork a runner for each socket sent, and end it at the next message or when the task is gone."""
    channel = socket.socket(fileno=os.dup(control.fileno()))
    while descriptors := socket.recv_fds(channel, 1, 1)[1]:
        pid = os.fork()
        if pid == 0:
            control.close()
            channel.close()
            _become_runner(Connection(descriptors[0]), backend, setup)
        with contextlib.suppress(OSError):
            os.setpgid(pid, pid)
        os.close(descriptors[0])
        try:
            control.recv()
        finally:
            with contextlib.suppress(OSError):
                os.killpg(pid, signal.SIGKILL)
            status = os.waitpid(pid, 0)[1]
        control.send(os.waitstatus_to_exitcode(status))


def _become_runner(connection: Connection, backend: Backend, setup: Setup) -> NoReturn:
    try:
        os.setpgid(0, 0)
        sizes = Path("/proc/self/statm")
        # GPU drivers reserve far more address space than they use.
        if setup.device == "cpu" and sizes.exists():
            limit = int(sizes.read_text().split()[0]) * resource.getpagesize() + MEMORY_ROOM * setup.threads
            with contextlib.suppress(ValueError):  # a lower limit is in force already
                resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
        serve(connection, backend, setup)
    except BaseException:
        traceback.print_exc()
        sys.stderr.flush()
    finally:
        os._exit(1)
