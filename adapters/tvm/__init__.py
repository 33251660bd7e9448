"""Apache TVM."""

from dataclasses import replace

from ...harness.backend import Backend
from ...harness.dtypes import COMPLEX
from .. import collect
from ..onnx import table as onnx_table
from . import lowerings, topi_lowerings
from .engine import RelaxEngine
from .onnx_engine import ImporterEngine
from .topi_engine import TopiEngine

relax_ops = Backend(
    name="tvm",
    summary="TVM, Relax ops, fused and untuned",
    lowerings=collect(lowerings.__name__, lowerings.__path__),
    engine=RelaxEngine,
    distributions=("apache-tvm",),
    extra="tvm",
    modules=(f"{__name__}.preload", "tvm.relax"),
    devices=("cpu", "cuda"),
    missing_dtypes=dict.fromkeys(COMPLEX, "TVM has no complex dtype"),
    default=True,
    examples=3,
    rarer_examples=2,
    together=16,
    time_limit=30,
)

topi_ops = replace(
    relax_ops,
    name="tvm-topi",
    summary="TVM, TOPI and overloaded operators on tensor expressions",
    lowerings=topi_lowerings.table,
    engine=TopiEngine,
    default=False,
    examples=16,
    rarer_examples=8,
)

onnx_importer = replace(
    relax_ops,
    name="tvm-onnx",
    summary="TVM, through its ONNX importer",
    lowerings=onnx_table,
    engine=ImporterEngine,
    distributions=("apache-tvm", "onnx"),
    modules=(*relax_ops.modules, "tvm.relax.frontend.onnx"),
    default=False,
    plain="tvm",
)
