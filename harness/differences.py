"""How often, and by how much, two lanes' outputs differ on the cases that both ran."""

import itertools
from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa

from .answer import Answer
from .dtypes import FLOATS, Array, bits
from .oracle import Expectation, Output
from .program import Buffer
from .rows import parquet

DIFFERENCES = pa.schema(
    dict.fromkeys(("op", "dtype", "first", "second"), pa.string())
    | {"shared_cases": pa.int64(), "differing_cases": pa.int64(), "max_ulp": pa.float64()}
)


class Differences:
    """Elements for which anything is allowed are left out. All NaNs are equal, and so are both zeros."""

    def __init__(self) -> None:
        self._totals: dict[tuple[str, str, str, str], list[float]] = {}

    def add(self, expectation: Expectation, answers: Mapping[str, Sequence[Answer] | None]) -> None:
        """Compare the lanes' answers to one batch. None stands for the reference's."""
        if len(answers) < 2:
            return
        outputs, size = expectation.outputs, expectation.batch.size
        # Most lanes agree to the bit, so each distinct answer is compared once.
        distinct: dict[tuple[tuple[bool, ...], tuple[bytes, ...]], list[str]] = {}
        for label, given in answers.items():
            rows = (
                [None] * size
                if given is None
                else [comparable(outputs, i, a.outputs) for i, a in enumerate(given)]
            )
            ran = tuple(given is None or row is not None for row in rows)
            if any(ran):
                data = [
                    output.joined([row[place] if row else None for row in rows])
                    for place, output in enumerate(outputs)
                ]
                distinct.setdefault((ran, tuple(data)), []).append(label)
        groups = list(distinct.items())
        steps = (
            [[_steps(o, d) for o, d in zip(outputs, key[1])] for key, _ in groups] if len(groups) > 1 else []
        )
        for i, j in itertools.combinations_with_replacement(range(len(groups)), 2):
            (first, these), (second, those) = groups[i], groups[j]
            pairs = list(itertools.combinations(these, 2) if i == j else itertools.product(these, those))
            if pairs:
                shared = np.logical_and(first[0], second[0])
                gaps = np.zeros(0) if i == j else _gaps(outputs, steps[i], steps[j])[shared]
                self._count(expectation, pairs, int(shared.sum()), gaps)

    def _count(
        self, expectation: Expectation, pairs: list[tuple[str, str]], shared: int, gaps: Array
    ) -> None:
        program = expectation.batch.program
        differing, largest = int(np.count_nonzero(gaps)), float(gaps.max(initial=0))
        for pair in pairs:
            totals = self._totals.setdefault((program.op, program.dtype, min(pair), max(pair)), [0, 0, 0.0])
            totals[:] = totals[0] + shared, totals[1] + differing, max(totals[2], largest)

    def part(self) -> bytes:
        rows = [(*key, *totals) for key, totals in self._totals.items()]
        return parquet(
            {name: [row[i] for row in rows] for i, name in enumerate(DIFFERENCES.names)}, DIFFERENCES
        )


def comparable(outputs: Sequence[Output], index: int, buffers: Sequence[Buffer]) -> Sequence[Buffer] | None:
    if len(buffers) != len(outputs):
        return None
    for output, (dtype, shape, _) in zip(outputs, buffers):
        if shape != output.shapes[index] or dtype != output.allowed.dtype:
            return None
    return buffers


def _steps(output: Output, data: bytes) -> Array:
    """Each element as its place in the order of its dtype's values, so that a difference is in ULPs."""
    dtype = output.allowed.dtype
    values = np.frombuffer(data, output.rounded.dtype)
    if dtype not in FLOATS:
        return values
    raw = np.frombuffer(data, f"int{bits(dtype)}").astype(np.int64)
    magnitude = raw & (2 ** (bits(dtype) - 1) - 1)
    return np.where(np.isnan(values), 2**63 - 1, np.where(raw < 0, -magnitude, magnitude))


def _gaps(outputs: Sequence[Output], firsts: Sequence[Array], seconds: Sequence[Array]) -> Array:
    """For each case, the largest difference; infinite where only one side is NaN."""
    worst = np.zeros(len(outputs[0].sizes))
    for output, first, second in zip(outputs, firsts, seconds):
        if first.dtype.kind in "bc":
            gap = (first != second) & ((first == first) | (second == second))
        else:
            gap = (np.maximum(first, second) - np.minimum(first, second)).view(f"uint{8 * first.itemsize}")
        gap = gap.astype(np.float64)
        if output.allowed.dtype in FLOATS:
            gap[(first == 2**63 - 1) != (second == 2**63 - 1)] = np.inf
        if output.free is not None:
            gap[output.free] = 0
        worst = np.maximum(worst, output.per_case(np.maximum, gap))
    return worst
