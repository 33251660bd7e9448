"""MNN."""

from ...harness.backend import Backend
from .. import collect
from . import lowerings, onnx_table
from .converted import ConverterEngine
from .eager import ExpressionEngine
from .tensors import MISSING_DTYPES

converter = Backend(
    name="mnn",
    summary="MNN, through its ONNX converter",
    lowerings=onnx_table.table,
    engine=ConverterEngine,
    distributions=("MNN", "onnx"),
    extra="mnn",
    modules=(f"{__name__}.preload",),
    missing_dtypes=MISSING_DTYPES,
    rarer_examples=8,
    default=True,
)

expressions = Backend(
    name="mnn-expr",
    summary="MNN, through its expression API",
    lowerings=collect(lowerings.__name__, lowerings.__path__),
    engine=ExpressionEngine,
    distributions=("MNN",),
    extra="mnn",
    modules=("MNN",),
    missing_dtypes=MISSING_DTYPES,
    rarer_examples=8,
)
