"""Lowerings to ONNX, one module per family. Each takes the `Graph`, then its operands."""
