"""PyTorch's lowerings, one module per family."""
