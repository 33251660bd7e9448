"""MindSpore's lowerings, one module per family."""
