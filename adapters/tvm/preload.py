"""Loads TVM without PyTorch, before runners are forked.

TVM imports PyTorch where it can, only to exchange tensors with it, and that doubles the time and the memory.
"""

import importlib
import sys

if "torch" not in sys.modules:
    sys.modules["torch"] = None  # pyright: ignore[reportArgumentType]
    try:
        importlib.import_module("tvm.relax")
    finally:
        del sys.modules["torch"]
