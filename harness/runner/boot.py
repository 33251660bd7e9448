"""Starts a zygote under an interpreter that need not have opconform installed. Run by path, not imported."""

import importlib
import sys
from pathlib import Path
from types import ModuleType

if __name__ == "__main__":
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("a runner needs Python 3.11 or later, and this is " + sys.version.split()[0])
    sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != Path(__file__).resolve().parent]
    package = ModuleType("opconform")
    package.__path__ = [str(Path(__file__).resolve().parents[2])]
    sys.modules["opconform"] = package
    importlib.import_module("opconform.harness.runner.zygote").main(int(sys.argv[1]))
