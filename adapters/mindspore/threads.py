"""Keeps MindSpore's thread pool small, and asleep between ops."""

import contextlib
import ctypes
from pathlib import Path

from .framework import ms

_POOL = "_ZN9mindspore6kernel26GetActorMgrInnerThreadPoolEv"
_SPIN_LEAST = "_ZN9mindspore10ThreadPool20SetSpinCountMinValueEv"


def limit_threads(threads: int) -> None:
    ms.device_context.cpu.op_tuning.threads_num(threads)
    ms.runtime.dispatch_threads_num(threads)


def stop_spinning() -> None:
    """Have idle workers sleep, where they would hold a whole core while the runner waits for its next case.

    MindSpore does the same after each compiled graph, but offers no setting for it. A build that lacks the
    two symbols only costs more CPU time.
    """
    with contextlib.suppress(OSError, AttributeError):
        kernels = ctypes.CDLL(str(Path(ms.ops.__file__).parents[1] / "lib/plugin/libmindspore_ops_cpu.so"))
        pool = kernels[_POOL]
        pool.restype = ctypes.c_void_p
        kernels[_SPIN_LEAST](ctypes.c_void_p(pool()))
