"""Imported before the converter's runners are forked, so that a crash does not cost each one this again."""

import importlib

from ..onnx.framework import onnx

for _module in ("MNN", "_tools"):
    importlib.import_module(_module)

onnx.defs.has("Add")  # the first look-up registers every schema, which takes longer than the fork
