"""Starts a zygote under an interpreter that need not have opconform installed. Run by path, not imported."""

import importlib
import sys
from pathlib import Path
from types import ModuleType

if __name__ == "__main__":
    package = ModuleType("opconform")
    package.__path__ = [str(Path(__file__).resolve().parents[2])]
    sys.modules["opconform"] = package
    importlib.import_module("opconform.harness.runner.zygote").main(int(sys.argv[1]))
