"""How often `bench --compare` raises a false alarm, and how often it catches a planted 1.5x slowdown.

    python benchmarks/regression_detection.py [--trials 10] [--backend NAME]... [--out DIR]

Each trial makes its own baseline. Without `--backend`, NumPy kernels are compared with it unchanged, with
one op slowed and with all slowed. Named back ends are compared unchanged.
"""

import argparse
import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from time import thread_time
from typing import Any

import numpy as np

from opconform.harness import Backend

FACTOR = 1.5
SLOWED = "SLOWED_OPS"
"""The variable through which a runner learns which kernels to slow."""


def softmax(x: np.ndarray, *, axis: int) -> np.ndarray:
    powers = np.exp(x - x.max(axis, keepdims=True))
    return powers / powers.sum(axis, keepdims=True)


def planted(op: str, kernel: Callable[..., Any]) -> Callable[..., Any]:
    extra = FACTOR - 1 if op in os.environ.get(SLOWED, "").split() else 0

    def call(*operands: np.ndarray, **attrs: Any) -> np.ndarray:
        started = thread_time()
        result = kernel(*operands, **attrs)
        done = thread_time()
        while thread_time() < done + extra * (done - started):
            pass
        return result

    return call


KERNELS = {"add": np.add, "matmul": np.matmul, "softmax": softmax}
kernels = Backend.from_functions("kernels", {op: planted(op, kernel) for op, kernel in KERNELS.items()})


def trial(folder: Path, backends: list[str], plants: dict[str, list[str]]) -> dict[str, tuple[int, ...]]:
    """For each plant: whether just its ops were reported; timings slowed, caught, accused and compared."""
    # Imported here: the runners load this file for its kernels, and need none of this.
    from opconform.harness.bench.records import BenchRequest
    from opconform.harness.bench.session import Session

    request = BenchRequest(ops=tuple(KERNELS), dtypes=("float32",), backends=tuple(backends))
    os.environ[SLOWED] = ""
    baseline = Session(request, folder / "baseline")
    baseline.run()
    results = {}
    for name, ops in plants.items():
        os.environ[SLOWED] = " ".join(ops)
        session = Session(request, folder / name, baseline.directory)
        session.run()
        comparison = session.info.comparison
        assert comparison is not None and not session.shortfalls(), session.shortfalls()
        reported = [slowdown.op for slowdown in comparison.slowdowns]
        caught = sum(op in ops for op in reported)
        slowed = sum(timing.op in ops for timing in session.timings)
        results[name] = (
            set(reported) == set(ops),
            slowed,
            caught,
            len(reported) - caught,
            comparison.compared,
        )
    return results


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=10)
    parser.add_argument("--backend", action="append", default=[])
    parser.add_argument("--out", type=Path, help="keep the benches here")
    options = parser.parse_args()
    trials = []
    with tempfile.TemporaryDirectory() as scratch:
        for number in range(options.trials):
            one = list(KERNELS)[number % len(KERNELS)]
            plants = {"unchanged": []} | ({} if options.backend else {"one op": [one], "all ops": [*KERNELS]})
            backends = options.backend or [f"{__file__}:kernels"]
            trials.append(trial(Path(options.out or scratch, str(number)), backends, plants))
            print(f"trial {number + 1}, load {os.getloadavg()[0]:.1f}: {trials[-1]}", flush=True)
    met = True
    for name in trials[0]:
        right, slowed, caught, accused, compared = map(sum, zip(*(result[name] for result in trials)))
        print(
            f"{name}: {right} of {len(trials)} right; {caught} of {slowed} slowed timings caught; "
            f"{accused} of {compared - slowed} others reported"
        )
        met &= right >= len(trials) * (0.9 if slowed else 1)
    return int(not met)


if __name__ == "__main__":
    sys.exit(main())
