"""References against cases that we did not write. `python tests/test_reference_proofs.py` prints counts."""

import importlib
from collections import Counter
from functools import cache

import numpy as np
import pytest
from cases import array, one_op
from commands import opconform, results
from proofs import ALLOWED, CLOSE, Proof, disagreements, proven_ops, standing

from opconform.harness.registry import all_ops

SOURCES = {"onnx_node_cases": "onnx", "opinfo_samples": "torch"}

WITNESSES = {
    "torch": """affine_grid_grad batch_to_space bincount broadcast_shapes coalesce compute_accidental_hits
        extract_volume_patches fill_diagonal flatten_concat gru gru_grad in_top_k lstm_grad lut map_uniform
        masked_select_grad mvlgamma_grad nonzero_with_value pclip requant rs_pclip segment_reduce
        sequence_mask slice_like space_to_batch squared_difference strided_slice_grad sub_and_filter
        update_cache""",
    "mindspore": "check_numerics concat_offset no_repeat_ngram pad_and_shift",
    "tvm": "get_valid_counts non_max_suppression",
}
"""For the ops that neither suite covers, a framework that must agree with the reference."""

WORKED_EXAMPLES = {
    "cache_swap_table": "test_scatter_ops::test_caches_skip_indices",
    "generate_eod_mask": "test_search_ops::test_an_end_token_belongs_to_the_document_that_it_ends",
}
"""For the ops that no framework runs."""


@cache
def standings(source):
    pytest.importorskip(SOURCES[source])
    return [(proof, standing(proof)) for proof in importlib.import_module(source).proofs()]


def covered():
    return set().union(*(proven_ops(standings(source)) for source in SOURCES))


@pytest.mark.parametrize("source", SOURCES)
def test_references_agree_with_the_suite(source):
    assert disagreements(standings(source)) == {}
    assert len(proven_ops(standings(source))) >= 100


def test_every_op_has_a_proof():
    witnessed = {op for ops in WITNESSES.values() for op in ops.split()}
    assert all_ops().keys() - covered() - witnessed - WORKED_EXAMPLES.keys() == set()


def test_every_opinfo_mapping_is_used():
    used = {proof.name.split()[0] for proof, _ in standings("opinfo_samples")}
    assert used == importlib.import_module("opinfo_samples").MAPPINGS.keys()


@pytest.mark.parametrize("backend", WITNESSES)
def test_a_framework_agrees_with_each_other_reference(backend, tmp_path):
    """Some lowering must pass many cases and get none wrong, leaving empty operands aside."""
    if importlib.util.find_spec(backend) is None:
        pytest.skip(f"{backend} is not installed")
    ops = WITNESSES[backend].split()
    options = [word for op in ops for word in ("--op", op)]
    options += ["--dtype", "float32", "--dtype", "int32", "--examples", 4, "--jobs", 1, "--out", "run"]
    done = opconform("run", "--backend", backend, *options, cwd=tmp_path)
    assert done.returncode in (0, 1), done.stdout + done.stderr
    rows = results(tmp_path / "run").query("checked_elements > 0")
    rows = rows[~rows.shapes.str.contains(r"\b0\b")]
    agreeing = {
        op
        for (op, _, _), verdicts in rows.groupby(["op", "dtype", "lowering"]).verdict
        if (verdicts == "pass").sum() >= 4 and not (verdicts == "wrong").any()
    }
    assert agreeing == set(ops)


@pytest.mark.parametrize("op", WORKED_EXAMPLES)
def test_worked_examples_exist(op):
    module, name = WORKED_EXAMPLES[op].split("::")
    example = getattr(importlib.import_module(module), name)
    assert op in example.__code__.co_consts


def test_a_wrong_expectation_is_a_disagreement():
    def found(factor):
        x = array([0.5, 2])
        return standing(Proof("exp", one_op("exp", x), [np.exp(x) * np.float32(factor)], 1e-3, 0))

    assert (found(1), found(1.0001)) == (ALLOWED, CLOSE)
    assert "the reference gives" in found(1.01)


if __name__ == "__main__":
    for source in SOURCES:
        print(f"{source}: {len(standings(source))} cases, {len(proven_ops(standings(source)))} ops")
        for outcome, count in Counter(found for _, found in standings(source)).most_common():
            print(f"  {count} {outcome}")
    print(f"together: {len(covered())} of {len(all_ops())} ops")
    others = {op: f"agrees with {backend}" for backend, ops in WITNESSES.items() for op in ops.split()}
    others |= {op: f"worked examples in {test}" for op, test in WORKED_EXAMPLES.items()}
    for op in sorted(all_ops().keys() - covered()):
        print(f"  {op}: {others.get(op, 'NO PROOF')}")
