"""The ONNX standard's node tests on ONNX Runtime: distinct cases per CPU-second, start-up included.

    python benchmarks/onnx_node_tests.py [--failures FILE]

A case ran if ONNX Runtime gave outputs for it. They are compared by the rule of the standard's own runner.
"""

import argparse
import json
import os
import time
import warnings
from collections import Counter
from pathlib import Path
from typing import Any

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read on import
os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
import onnx
import onnxruntime as ort
from onnx.backend.test.case.node import collect_testcases
from onnx.backend.test.case.test_case import TestCase
from onnx.backend.test.runner import Runner


def as_array(value: Any) -> Any:
    """A case may hold a tensor as a protobuf message or as a NumPy scalar."""
    if isinstance(value, onnx.TensorProto):
        return onnx.numpy_helper.to_array(value)
    return np.asarray(value) if isinstance(value, np.generic) else value


def outcome(case: TestCase, options: ort.SessionOptions) -> tuple[str, str]:
    """What became of the case, and the message if it failed."""
    assert case.model is not None and case.data_sets is not None
    ((inputs, expected),) = case.data_sets
    feed = {slot.name: as_array(value) for slot, value in zip(case.model.graph.input, inputs)}
    try:
        session = ort.InferenceSession(case.model.SerializeToString(), options, ["CPUExecutionProvider"])
        actual = session.run(None, feed)
    except Exception as error:
        return "raised", str(error)
    try:
        Runner.assert_similar_outputs([as_array(value) for value in expected], actual, case.rtol, case.atol)
    except Exception as error:
        return "differed", str(error)
    return "passed", ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--failures", type=Path, help="write each failure's kind and message here, as JSON")
    asked = parser.parse_args()
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # some cases overflow on purpose
        outcomes = {case.name: outcome(case, options) for case in collect_testcases()}
    cpu = time.process_time()
    counts = Counter(kind for kind, _ in outcomes.values())
    ran = counts["passed"] + counts["differed"]
    print(f"onnx {onnx.__version__}, onnxruntime {ort.__version__}: {dict(counts)}, {cpu:.1f} CPU-seconds")
    print(f"{len(outcomes)} cases tried, {len(outcomes) / cpu:.0f} per CPU-second")
    print(f"{ran} cases ran, {ran / cpu:.0f} per CPU-second")
    if asked.failures:
        failures = {name: result for name, result in outcomes.items() if result[0] != "passed"}
        asked.failures.write_text(json.dumps(failures, indent=1))


if __name__ == "__main__":
    main()
