"""The ONNX standard's node cases, through the translations that read users' models."""

import warnings

import numpy as np
import onnx
from onnx.backend.test.case.node import collect_testcases
from proofs import Proof

from opconform.adapters.onnx.importing.nodes import opset_of, translate
from opconform.harness.errors import InvalidProgram
from opconform.harness.oracle import Expectation


def _named(infos, values):
    arrays = (onnx.numpy_helper.to_array(v) if isinstance(v, onnx.TensorProto) else v for v in values)
    return {info.name: array for info, array in zip(infos, arrays)}


def proofs(left_out=None):
    """`left_out` collects, by name, why a case has no canonical form."""
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        cases = collect_testcases()
    for case in cases:
        graph = case.model.graph
        if len(graph.node) > 1 or "_expanded" in case.name:
            continue
        for inputs, outputs in case.data_sets:
            try:
                translated = translate(graph.node[0], opset_of(case.model), _named(graph.input, inputs))
                Expectation(translated.case.batch)
            except InvalidProgram as error:
                if left_out is not None:
                    left_out[case.name] = str(error)
                continue
            wanted = _named(graph.output, outputs)
            expected = [None] * len(translated.case.program.outputs)
            for name, place in translated.places.items():
                expected[place] = translated.in_other_layout(np.asarray(wanted[name]))
            yield Proof(case.name, translated.case, expected, case.rtol, case.atol)
