"""MindSpore's table: what it covers, and that no dtype is judged on another dtype's kernel."""

import re
import subprocess
import sys
from functools import cache

import pytest
from cases import array, one_op

from opconform.adapters.mindspore import pynative
from opconform.adapters.mindspore.refusals import is_refusal
from opconform.harness.answer import Status
from opconform.harness.generate import batches
from opconform.harness.lanes import lane_named, why_missing
from opconform.harness.program import Node
from opconform.harness.registry import all_ops, op_named
from opconform.harness.runner.client import Runner
from opconform.harness.runner.wire import output_path
from opconform.harness.source import Source
from opconform.harness.typecheck import build_case

LANE = lane_named("mindspore")
TABLE = pynative.lowerings

needs_mindspore = pytest.mark.skipif(bool(why_missing(LANE)), reason="MindSpore is not installed")

PRIMITIVES = """
Expand make_range Fill LeftShift FillDiagonal UnravelIndex DynamicBroadcastTo TopK InTopK broadcast_shape
ParallelConcat Squeeze ConjugateTranspose SelectView Coalesce StridedSliceGrad CheckNumerics Size Argmax
Pack Stack Unpack Unstack UnsortedSegmentMax UnsortedSegmentProd UnsortedSegmentMin ConcatOffset
ConcatOffsetV1 IdentityN SubAndFilter UpdateCache PadAndShift Slice SliceGrad Pad Padding MirrorPad Unique
UniqueWithPad UniqueConsecutive GRUV2 GRUV2Grad ScatterAdd ScatterSub ScatterMul ScatterDiv ScatterMax
ScatterMin ScatterNdAdd ScatterNdSub ScatterNdMax ScatterNdMin ScatterNdMul ScatterNdDiv ScatterUpdate
ScatterAddWithAxis TensorScatterElements TensorScatterUpdate TensorScatterAdd TensorScatterSub
TensorScatterMul TensorScatterDiv TensorScatterMax TensorScatterMin MapUniform RangeV2 SpaceToBatchND
BatchToSpaceND DepthToSpace ScatterNdUpdate SquaredDifference ReverseSequence Sort MaskedScatter
MaskedSelect MaskedSelectGrad DiagPart MatrixDiagV3 MatrixDiagPartV3 MatrixSetDiagV3 MatrixBandPart
NoRepeatNGram FillV2 ExtractVolumePatches Lstsq LowerBound UpperBound Mvlgamma MvlgammaGrad LogSpace Tril
Meshgrid SegmentMax SegmentMin SegmentSum AffineGrid AffineGridGrad SegmentMean SegmentProd Bincount
"""
"""The operator names that are MindSpore primitives with a CPU kernel."""


def lowering_of(primitive):
    op = op_named(primitive).name
    return op, primitive if any(lowering.name == primitive for lowering in TABLE.by_op[op]) else "default"


@cache
def served(op, dtype, programs):
    """For each lowering, the first generated batch that it serves which has no empty operand."""
    found = {}
    for batch in batches(op_named(op), dtype, 0, 0, programs):
        routes = pynative.routes(batch.program)
        if not isinstance(routes, str) and all(tensor.size for tensor in batch.program.types.values()):
            found = dict.fromkeys((name for (name,) in routes), batch) | found
    return found


def test_reading_the_table_does_not_import_mindspore():
    code = "import sys, opconform.adapters.mindspore; sys.exit('mindspore' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_every_op_has_a_lowering_or_a_reason():
    assert {*TABLE.by_op, *TABLE.gaps} == set(all_ops())


def test_each_primitive_has_a_lowering_of_its_own():
    assert len(set(map(lowering_of, PRIMITIVES.split()))) == len(PRIMITIVES.split())


def test_a_default_run_reaches_every_primitive():
    def reached(op, name):
        return any(name in served(op, dtype, pynative.examples) for dtype in op_named(op).dtypes)

    assert [primitive for primitive in PRIMITIVES.split() if not reached(*lowering_of(primitive))] == []


def test_no_operand_hides_a_quoted_function():
    for op, lowerings in TABLE.by_op.items():
        source = Source()
        for lowering in lowerings:
            source.quote(lowering.function)
        functions = re.findall(r"^def (\w+)", "\n".join(source.blocks), re.MULTILINE)
        assert not set(functions) & set(re.findall(r"\w+", op_named(op).operands))


def test_scalar_and_if_serve_only_their_own_calls():
    def scaled(dtype, constants):
        values = {"x": array([1, 2], dtype), "k": array(3, dtype)}
        return build_case(values, [Node("multiply", ("x", "k"), {}, ("y",))], constants=constants).program

    assert ("scalar",) in pynative.routes(scaled("float32", ["k"]))
    assert ("scalar",) not in pynative.routes(scaled("float32", []))
    assert ("scalar",) not in pynative.routes(scaled("float64", ["k"]))
    x, condition = array([1, 2]), array(True, "bool")
    assert ("if",) in pynative.routes(one_op("where", condition, x, x).program)
    assert ("if",) not in pynative.routes(one_op("where", condition, x, array(1)).program)


def test_a_failing_kernel_is_no_refusal():
    assert is_refusal("Select CPU operator[Abs] fail! Unsupported data type!")
    assert is_refusal("Unsupported op [CacheSwapTable] on CPU, Please confirm")
    assert not is_refusal("For 'Maximum', the dimension of output must not be 0")
    assert not is_refusal("For 'ReverseSequence', memcpy failed. Error no: 34")


@needs_mindspore
def test_no_answer_comes_from_the_kernel_of_another_dtype(monkeypatch):
    monkeypatch.setenv("MS_SUBMODULE_LOG_v", "{KERNEL:0}")
    casts = {
        "float16": "input : Float16, out : Float32",
        "float64": "input : Float64, out : Float32",
        "int16": "input : Int16, out : Int32",
    }
    with Runner(LANE) as runner:

        def is_cast(batch, name):
            (answer,) = runner.run(batch.select([0]), (name,)).answers
            log = output_path(runner._zygote.scratch).read_text(errors="replace")
            return answer.status is Status.RETURNED and casts[batch.program.dtype] in log

        assert is_cast(one_op("astype", array([1], "float16"), dtype="float32").batch, "default")
        cast = [
            (op, dtype, name)
            for op in sorted(TABLE.by_op.keys() - {"astype", "pad"})  # PadV3 hangs on some negative widths
            for dtype in casts
            if dtype in op_named(op).dtypes
            for name, batch in served(op, dtype, 2 * len(TABLE.by_op[op])).items()
            if is_cast(batch, name)
        ]
    assert cast == []
