"""Imported before runners are forked: loads TVM, and does once what each would do on its first compile."""

import importlib
import sys

from .compiler import build, compile_for
from .framework import R, relax, tvm


def _import_without_torch() -> None:
    """TVM imports PyTorch where it can, only to exchange tensors with it. That doubles time and memory."""
    if "torch" in sys.modules:
        return
    sys.modules["torch"] = None  # pyright: ignore[reportArgumentType]
    try:
        importlib.import_module("tvm.relax")
    finally:
        del sys.modules["torch"]


def _start_llvm() -> None:
    """Compile and link a kernel. It is never called, so TVM starts no threads."""
    module = build(lambda x: [R.add(x, x)], {"x": ("float32", (2,))})
    relax.VirtualMachine(compile_for(module, tvm.target.Target.from_device("cpu")), tvm.cpu())


_import_without_torch()
_start_llvm()
