"""Lowerings to ONNX, for every back end that reads it. `model` builds a program's model from them."""

from .. import collect
from . import lowerings

table = collect(lowerings.__name__, lowerings.__path__)
