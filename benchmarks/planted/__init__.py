"""Kernels with a planted fault, and right ones that differ as real kernels do. They need NumPy alone.

A wrong kernel is a right one with a single change, so that it can be found for no other reason.
"""

from . import activations, arithmetic, layers, movement, norms, products, reductions, search, special_purpose
from .kernel import Kernel

_MODULES = (arithmetic, activations, reductions, products, norms, layers, movement, search, special_purpose)

KERNELS: dict[str, Kernel] = {kernel.name: kernel for module in _MODULES for kernel in module.plant.kernels}
