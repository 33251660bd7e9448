"""A sample of the planted-fault benchmark, through the real pipeline."""

import pytest
from commands import run_script
from planted import KERNELS
from planted.tolerances import compare
from planted.trial import sightings

from opconform.harness.registry import all_ops, op_named

pytestmark = pytest.mark.filterwarnings(f"error::RuntimeWarning:{__name__}")

FAULTS = [
    "add/adds_in_place",
    "exp/bad_table_entry_from_20_to_24",
    "relu/misses_the_last_vector_at_100",
    "sum/drops_the_tail_of_long_rows",
    "sum/keeps_its_accumulator",
    "matmul/skips_the_corner_tile",
    "matmul/reads_tf32",
    "softmax/subtracts_nothing",
    "topk/unsorted_above_16",
    "scatter_nd/adds_without_atomics",
]
RIGHT = [
    "add/flushes_inputs_and_output",
    "exp/polynomial_with_fma",
    "sum/kahan",
    "softmax/online",
    "topk/prefers_later_ties",
    "scatter_nd/first_duplicate_wins",
]


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    return sightings(
        [KERNELS[name] for name in FAULTS + RIGHT], 0, tmp_path_factory.mktemp("planted") / "runs"
    )


@pytest.mark.parametrize("name", FAULTS)
def test_a_planted_fault_is_found_and_its_script_shows_it(found, name):
    assert found[name]
    done = run_script(found[name][0].script)
    assert done.returncode == 1 and "Traceback" not in done.stderr, done.stdout + done.stderr


@pytest.mark.parametrize("name", RIGHT)
def test_a_right_kernel_has_no_finding(found, name):
    assert [sighting.finding.summary for sighting in found[name]] == []


@pytest.mark.parametrize("wrong", [True, False])
def test_every_family_has_faults_and_right_kernels(wrong):
    families = {op_named(kernel.op).family for kernel in KERNELS.values() if kernel.wrong == wrong}
    assert families == {op.family for op in all_ops().values()}


def test_a_loose_tolerance_misses_a_small_fault_that_a_tight_one_finds():
    name = "exp/bad_table_entry_from_20_to_24"
    flagged = compare([KERNELS[name]], 0).flagged
    assert flagged == {"torch.testing": {name}, "ONNX suite": set(), "NNSmith": set()}
