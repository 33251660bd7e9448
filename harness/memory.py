"""Keeps processes from spending their time on page faults."""

import ctypes
import gc

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def freeze_imports() -> None:
    """A garbage collection would touch every imported object, which in a forked child copies its page."""
    gc.freeze()
    gc.set_threshold(20_000)


def keep_freed_memory() -> None:
    """glibc otherwise returns each array of over 128 kB to the kernel, and faults the next one in again."""
    mallopt = getattr(ctypes.CDLL(None), "mallopt", None)
    if mallopt is not None:
        mallopt(_M_MMAP_THRESHOLD, 32 * 2**20)
        mallopt(_M_TRIM_THRESHOLD, 128 * 2**20)
