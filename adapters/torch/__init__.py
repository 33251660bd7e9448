"""PyTorch."""

from dataclasses import replace

from ...harness.backend import Backend
from .. import collect
from . import lowerings
from .compiled import InductorEngine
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
    rarer_examples=8,
)

compiled = replace(
    eager,
    name="torch-compile",
    summary="PyTorch, compiled by Inductor",
    engine=InductorEngine,
    modules=("torch", f"{__name__}.preload"),
    # Without a pool of compile workers, which would cost seconds to start in every runner.
    environment={"TORCHINDUCTOR_COMPILE_THREADS": "1"},
    default=False,
    plain="torch",
    examples=1,
    time_limit=240,  # the first program also builds Inductor's C++ headers
)
