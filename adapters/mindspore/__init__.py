"""MindSpore."""

from dataclasses import replace

from ...harness.backend import Backend
from .. import collect
from . import lowerings
from .engine import PynativeEngine
from .graph import GraphEngine

table = collect(lowerings.__name__, lowerings.__path__)

pynative = Backend(
    name="mindspore",
    summary="MindSpore, PyNative",
    lowerings=table,
    engine=PynativeEngine,
    distributions=("mindspore",),
    extra="mindspore",
    modules=("mindspore",),
    # No warnings of deprecated primitives, and no setting of the user's that turns `jit` off or loosens it.
    environment={"GLOG_v": "3", "MS_JIT": "1", "MS_DEV_JIT_SYNTAX_LEVEL": "0"},
    devices=("cpu", "cuda"),
    default=True,
    rarer_examples=8,
    time_limit=5,  # some of its kernels hang, and none is slow
)

graph = replace(
    pynative,
    name="mindspore-graph",
    summary="MindSpore, compiled by jit",
    engine=GraphEngine,
    default=False,
    plain="mindspore",
    examples=4,
    time_limit=10,
)
