"""Lowerings to MNN's expression API, one module per family."""
