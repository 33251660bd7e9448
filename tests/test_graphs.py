"""Graphs: what is drawn, how errors pass through them, and how a failing one becomes a finding."""

import numpy as np
import planted_graphs
import pytest
from cases import allowed, array, reference, verdict
from commands import findings, kernels, opconform, run_script
from planted import fusions

from opconform.harness.answer import Answer, Status
from opconform.harness.backend import Backend
from opconform.harness.campaign import Campaign
from opconform.harness.dtypes import DTYPES, FLOATS
from opconform.harness.errors import InvalidProgram
from opconform.harness.graphs import graph_batches
from opconform.harness.oracle import Expectation
from opconform.harness.patterns import Palette
from opconform.harness.program import Buffer, Node
from opconform.harness.registry import all_ops, op_named
from opconform.harness.request import Request
from opconform.harness.typecheck import build_case

EVERYTHING = Palette(tuple(all_ops()), tuple(DTYPES), 4)


def drawn(op, dtype="float32", palette=EVERYTHING, seed=0, start=0, stop=16):
    return [batch for _, batch in graph_batches(op_named(op), dtype, palette, seed, start, stop)]


def chain(values, *steps):
    """Each step is an op, its operands, and its attributes if it has any. Step n makes `tn`."""
    nodes = [
        Node(op, tuple(args.split()), dict(*attrs), (f"t{place}",))
        for place, (op, args, *attrs) in enumerate(steps)
    ]
    return build_case(values, nodes)


def answers(backend, batch):
    call = backend.engine("cpu", 1).compile(batch.program, []).call
    return [call(batch.case(index).inputs) for index in range(batch.size)]


def verdicts(expectation, outputs):
    returned = [Answer(Status.RETURNED, tuple(map(Buffer.of, arrays))) for arrays in outputs]
    return {judgement.verdict for judgement in expectation.judge(returned)}


def is_chain(program):
    return all(a.out[0] in b.args for a, b in zip(program.nodes, program.nodes[1:]))


def test_matmul_add_relu_greater_is_drawn_and_judged_as_one_chain():
    ops = ("matmul", "add", "relu", "greater")
    batches = drawn("matmul", palette=Palette(ops, ("float32",), 4), stop=320)
    chains = [b for b in batches if b.program.ops == ops and is_chain(b.program)]
    batch = next(b for b in chains if b.program.types[b.program.outputs[-1]].size)
    expectation, right = Expectation(batch), answers(fusions.stepwise, batch)
    assert verdicts(expectation, right) <= {"pass", "unchecked"}
    assert sum(expectation.checked) > 0.5 * sum(expectation.elements)
    assert "wrong" in verdicts(expectation, [[*outputs[:-1], ~outputs[-1]] for outputs in right])


@pytest.mark.parametrize("dtype", FLOATS)
def test_right_kernels_pass_in_five_node_programs_whether_fused_or_not(dtype):
    palette = Palette(tuple(fusions.KERNELS), tuple(DTYPES), 5)
    starts = [op for op in fusions.KERNELS if dtype in op_named(op).dtypes]
    batches = [b for op in starts for b in drawn(op, dtype, palette, stop=8) if len(b.program.nodes) == 5]
    assert len(batches) > 30
    elements = checked = 0
    for batch in batches:
        expectation = Expectation(batch)
        elements, checked = elements + sum(expectation.elements), checked + sum(expectation.checked)
        for backend in fusions.RIGHT:
            assert verdicts(expectation, answers(backend, batch)) <= {"pass", "unchecked"}, batch.program.op
    assert checked >= 0.8 * elements


def test_every_op_begins_graphs_that_can_be_judged_or_none():
    beginning = set()
    for op in all_ops().values():
        for batch in drawn(op.name, op.dtypes[0], stop=2):
            assert batch.program.ops[0] == op.name
            assert 2 <= len(batch.program.nodes) <= EVERYTHING.nodes
            assert not any(op_named(name).rejects for name in batch.program.ops)
            expectation = Expectation(batch)
            judgements = expectation.judge([expectation.reference_answer(i) for i in range(batch.size)])
            assert {judgement.verdict for judgement in judgements} <= {"pass", "unchecked"}
            beginning.add(op)
    assert len(beginning) > 0.9 * len(all_ops())


def test_a_seed_gives_the_same_graphs_however_they_are_cut_into_tasks():
    def ids(**span):
        return [batch.case_ids for batch in drawn("add", **span)]

    assert ids(stop=20) == ids(stop=7) + ids(start=7, stop=20) != ids(stop=20, seed=1)


@pytest.mark.parametrize("seed", range(3))
def test_a_lap_pairs_an_op_with_each_of_its_kind(seed):
    seconds = {batch.program.ops[1] for batch in drawn("relu", "float64", seed=seed)}
    assert seconds >= {op.name for op in all_ops().values() if op.role == "clamp"}


def test_graphs_hold_what_optimisers_rewrite():
    programs = [b.program for op in ("astype", "reshape", "conv2d", "add") for b in drawn(op, stop=32)]

    def undoes(program, op):
        first, second = program.nodes[:2]
        return first.op == second.op == op and program.types[first.args[0]] == program.types[second.out[0]]

    def shares(program):
        return any(sum(node.out[0] in other.args for other in program.nodes) > 1 for node in program.nodes)

    constants = [buffer.array() for program in programs for buffer in program.constants.values()]
    assert any(undoes(program, "astype") for program in programs)
    assert any(undoes(program, "reshape") for program in programs)
    assert any(program.ops[:2] == ("conv2d", "batch_norm") for program in programs)
    assert all(any(c.size and np.all(c == number) for c in constants) for number in (0, 1))
    assert any(map(shares, programs))
    assert any(len(program.outputs) > 1 for program in programs)


def test_either_side_of_a_comparison_is_right_only_within_the_error():
    values = {"x": array([1, 1]), "y": array([np.e, 2.7])}
    case = chain(values, ("exp", "x"), ("greater", "t0 y"))
    assert verdict(case, [True, True]) == verdict(case, [False, True]) == "pass"
    assert verdict(case, [True, False]) == "wrong"
    assert Expectation(case.batch).checked == [1]


def test_either_side_of_a_rounding_is_right_only_within_the_error():
    case = chain({"x": array([9, 10])}, ("sqrt", "x"), ("floor", "t0"))
    assert verdict(case, array([3, 3])) == verdict(case, array([2, 3])) == "pass"
    assert verdict(case, array([3, 2])) == "wrong"


def test_a_fused_kernel_may_skip_a_rounding_but_not_a_truncation():
    x = array([1.0001])

    def round_trip(dtype):
        return chain({"x": x}, ("astype", "x", {"dtype": dtype}), ("astype", "t0", {"dtype": "float32"}))

    assert verdict(round_trip("float16"), x) == verdict(round_trip("float16"), array([1])) == "pass"
    assert verdict(round_trip("int32"), x) != "pass"


def test_a_narrow_accumulator_stays_imprecise_downstream():
    case = chain({"x": np.full(4096, 1, np.float16)}, ("sum", "x"), ("sqrt", "t0"), ("negative", "t1"))
    stalled = -np.sqrt(np.float16(2048))
    assert verdict(case, stalled) == "imprecise"


def test_a_sum_of_inexact_terms_keeps_its_nan_and_infinity():
    case = chain({"x": array([[1, np.inf], [1, np.nan]])}, ("exp", "x"), ("sum", "t0", {"axis": (1,)}))
    assert verdict(case, array([np.inf, np.nan])) == "pass"
    assert verdict(case, array([3, np.nan])) == verdict(case, array([np.inf, 3])) == "special"


def test_infinity_times_a_factor_of_doubtful_sign_is_unchecked():
    values = {"x": array([1]), "y": array([np.e]), "w": array([np.inf])}
    case = chain(values, ("exp", "x"), ("subtract", "t0 y"), ("matmul", "t1 w"))
    assert allowed(case)[0].error == np.inf


def test_a_power_of_minus_zero_needs_an_exact_exponent():
    values = {"x": array([-2]), "y": array([-0.99999994]), "zero": array([-0.0])}
    case = chain(values, ("add", "x y"), ("pow", "zero t0"))
    assert verdict(case, array([-np.inf])) == "unchecked"


def test_only_undefined_arithmetic_excuses_an_exception():
    def on_raising(case):
        return Expectation(case.batch).judge([Answer(Status.RAISED)])[0].verdict

    steps = ("subtract", "x x"), ("floor_divide", "x t0"), ("astype", "t1", {"dtype": "float32"})
    assert on_raising(chain({"x": array([3], "int32")}, *steps)) == "unchecked"
    assert on_raising(chain({"x": array([1])}, ("exp", "x"), ("greater", "t0 t0"))) == "error"


def test_a_shape_may_depend_only_on_exact_values():
    x = {"x": array([0, 2])}
    assert reference(chain(x, ("negative", "x"), ("argwhere", "t0")))[0].tolist() == [[1]]
    with pytest.raises(InvalidProgram, match="not exact"):
        reference(chain(x, ("sin", "x"), ("argwhere", "t0")))


def test_a_route_needs_the_dtype_of_every_node():
    backend = Backend.from_functions("mine", fusions.KERNELS, dtypes=["float32"])
    case = chain({"x": array([1])}, ("astype", "x", {"dtype": "float64"}), ("exp", "t0"))
    assert backend.routes(case.program) == "mine does not list float64"


def test_a_budget_begins_graphs_with_the_favoured_ops_that_the_back_end_has():
    request = Request(backends=(f"{fusions.__file__}:stepwise",), ops=("*",), nodes=3, budget=60)
    graphs = (task.source for task in Campaign(request).schedule.tasks() if task.key.startswith("graphs"))
    sources = [next(graphs) for _ in fusions.KERNELS]
    assert op_named(sources[0].op).role == "clamp"
    assert {source.op for source in sources} <= set(sources[0].palette.ops) == set(fusions.KERNELS)


@pytest.mark.parametrize(
    ("fault", "ops", "examples"),
    [
        ("relu_dropped_before_clip", ("relu", "clip", "exp"), 16),
        ("casts_cancelled", ("astype",), 24),
        ("zero_minus_folded", ("subtract",), 64),
        ("norm_folded_without_bias", ("conv2d", "batch_norm"), 12),
    ],
)
def test_a_planted_fusion_fault_is_found_as_a_pair(fault, ops, examples, tmp_path):
    options = {"ops": ops, "dtypes": ("float32", "int32"), "examples": examples, "nodes": 3}
    found = planted_graphs.run([fault], tmp_path / "run", **options)
    assert found
    for finding in found:
        assert len(finding.ops) == 2
        assert set(finding.ops) >= set(fusions.FAULTS[fault])
        assert finding.plain_route == {"stepwise": "pass"}


FAULTY_ALONE = """
def relu(x): return np.fmax(x, 0)
def log(x): return np.log(x)
def tanh(x): return np.tanh(x) * np.float32(1 + 2e-6)
def subtract(x, y): return x - y
def unstack(x, *, axis): return tuple(part + 1 for part in np.moveaxis(x, axis, 0))
"""


def test_an_op_that_fails_alone_keeps_its_finding(tmp_path):
    backend = kernels(tmp_path, FAULTY_ALONE)
    for nodes in (1, 4):
        options = "--nodes", nodes, "--examples", 8, "--jobs", 1, "--out", nodes
        opconform("run", *backend, *options, cwd=tmp_path, status=1)
    alone, in_graphs = ({f["id"]: f for f in findings(tmp_path / name)} for name in "14")
    assert alone.keys() == in_graphs.keys()
    assert all(in_graphs[key]["count"] > alone[key]["count"] for key in alone)
    lone_output = next(key for key in alone if "unstack" in key)
    done = run_script(tmp_path / "4" / "findings" / lone_output / "repro.py")
    assert done.returncode == 1
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize("x", [np.finfo(np.float64).max, 1.01465506, -1e39, 1e-50])
@pytest.mark.parametrize("middle", ["float32", "float16", "bfloat16"])
def test_a_fused_pair_of_casts_may_keep_any_wider_value(x, middle):
    x = array([x], "float64")
    case = chain({"x": x}, ("astype", "x", {"dtype": middle}), ("astype", "t0", {"dtype": "float64"}))
    with np.errstate(over="ignore"):
        for kept in (x, x.astype(np.float32), array(x, middle)):
            assert verdict(case, kept.astype(np.float64)) in ("pass", "unchecked")
