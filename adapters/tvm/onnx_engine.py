"""Gets a program's Relax module from TVM's ONNX importer."""

from collections.abc import Sequence
from typing import Any

from ...harness.lowering import Lowering
from ...harness.program import Program
from ...harness.source import Source
from ..onnx.model import build_model, quote_model
from .engine import TvmEngine
from .framework import frontend, relax


def imported(model: Any) -> Any:
    """The pass that TVM prescribes after an import: it puts batch norms in inference mode."""
    return relax.transform.DecomposeOpsForInference()(frontend.from_onnx(model))


class ImporterEngine(TvmEngine):
    @staticmethod
    def module(program: Program, lowerings: Sequence[Lowering]) -> Any:
        return imported(build_model(program, lowerings))

    def quote_module(self, program: Program, lowerings: Sequence[Lowering], source: Source) -> str:
        quote_model(source, program, lowerings)
        return f"{source.quote(imported)}(model)"
