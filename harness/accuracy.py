"""The error of unary float ops against their input, on a sample of each task's programs."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa

from .answer import Answer
from .differences import comparable
from .dtypes import FLOATS, Array, float_format
from .oracle import Expectation, screen
from .registry import op_named
from .rows import parquet

ACCURACY = pa.schema(
    dict.fromkeys(("op", "dtype", "lane"), pa.string())
    | {"sign": pa.int8(), "exponent": pa.int16(), "max_ulp": pa.float64(), "allowed_ulp": pa.float64()}
)

_PROGRAMS = 3
"""How many a task samples for each op and dtype. The first ones, which slow back ends run too."""

_LEAST_ELEMENTS = 64
_MOST_ELEMENTS = 20_000


class Accuracy:
    """For each signed binade of the input, the largest error and the largest that was allowed."""

    def __init__(self) -> None:
        self._sampled: Counter[tuple[str, str]] = Counter()
        self._columns: dict[str, list[Array]] = {name: [] for name in ACCURACY.names}

    def add(self, expectation: Expectation, answers: Mapping[str, Sequence[Answer] | None]) -> None:
        """Take in the lanes' answers to a batch, if it is sampled. None stands for the reference's."""
        program = expectation.batch.program
        if self._sampled[program.op, program.dtype] >= _PROGRAMS or not _is_unary_float(expectation):
            return
        self._sampled[program.op, program.dtype] += 1
        output, x = expectation.outputs[0], expectation.batch.stacks[0].reshape(-1)
        with np.errstate(all="ignore"):
            x = x.astype(np.float64)
            allowed = (output.allowed.error / output.unit).astype(np.float64)
        # A kernel may read a subnormal input as zero, so its error there says nothing.
        usable = np.isfinite(x) & (np.abs(x) >= float_format(program.dtype).tiny) & np.isfinite(allowed)
        places = np.flatnonzero(usable)
        binades = 2 * (np.frexp(x[places])[1] - 1) + (x[places] < 0)
        order = np.argsort(binades)
        places, (binades, starts) = places[order], np.unique(binades[order], return_index=True)
        limits = np.maximum.reduceat(allowed[places], starts)
        for label, given in answers.items():
            rows = [comparable([output], i, answer.outputs) for i, answer in enumerate(given or ())]
            if any(rows):
                got = np.frombuffer(
                    output.joined([row[0] if row else None for row in rows]), output.rounded.dtype
                )
                with np.errstate(all="ignore"):
                    errors = np.where(
                        np.repeat([bool(r) for r in rows], output.sizes), screen(output, got)[0], -1
                    )
                worst = np.fmax.reduceat(errors[places], starts)
                labels = (np.full(len(binades), text, object) for text in (program.op, program.dtype, label))
                for name, column in zip(
                    ACCURACY.names, (*labels, 1 - 2 * (binades & 1), binades >> 1, worst, limits)
                ):
                    self._columns[name].append(column[worst >= 0])

    def part(self) -> bytes:
        """Empty if nothing was sampled."""
        if not self._columns["op"]:
            return b""
        return parquet({name: np.concatenate(parts) for name, parts in self._columns.items()}, ACCURACY)


def _is_unary_float(expectation: Expectation) -> bool:
    program, stacks, outputs = expectation.batch.program, expectation.batch.stacks, expectation.outputs
    return (
        len(program.nodes) == len(program.nodes[0].args) == len(stacks) == len(outputs) == 1
        and outputs[0].allowed.dtype == program.dtype
        and program.dtype in FLOATS
        and _LEAST_ELEMENTS <= stacks[0].size == sum(outputs[0].sizes) <= _MOST_ELEMENTS
        and op_named(program.op).elementwise
    )
