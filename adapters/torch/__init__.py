"""PyTorch."""

from ...harness.backend import Backend
from .. import collect
from . import lowerings
from .engine import EagerEngine

table = collect(lowerings.__name__, lowerings.__path__)

eager = Backend(
    name="torch",
    summary="PyTorch, eager",
    lowerings=table,
    engine=EagerEngine,
    distributions=("torch",),
    extra="torch",
    modules=("torch",),
    devices=("cpu", "cuda"),
    default=True,
)
