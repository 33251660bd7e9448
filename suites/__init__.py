"""The canonical ops, one module per family. Every `Op` that a module defines is in the catalogue."""

import importlib
from pkgutil import iter_modules

from ..harness.op import Catalogue, Op
from .excluded import EXCLUDED
from .model_layers import FLOPS, LAYERS

_modules = [importlib.import_module(f"{__name__}.{module.name}") for module in iter_modules(__path__)]
_ops = {value: None for module in _modules for value in vars(module).values() if isinstance(value, Op)}

catalogue = Catalogue(list(_ops), EXCLUDED, LAYERS, FLOPS)
