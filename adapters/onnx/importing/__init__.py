"""The way back from ONNX: nodes as canonical programs, and a model as the cases of its nodes."""
