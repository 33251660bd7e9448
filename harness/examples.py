"""The oracle, for one's own tests."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .answer import Answer, Status
from .casefile import checked_attrs
from .dtypes import DTYPES, FLOATS, Array
from .errors import require
from .membership import representable_range
from .oracle import Expectation, Judgement, Symptom
from .program import Buffer, Case, Node, type_of
from .registry import op_named
from .source import Source, array_literal, literal, plain
from .typecheck import build_case
from .verdict import FAILURES, Verdict

_MOST_SHOWN = 256


@dataclass(frozen=True, repr=False)
class Example:
    """One valid call of an op."""

    case: Case

    @classmethod
    def of(cls, op: str, /, *arrays: ArrayLike, **attrs: Any) -> Self:
        """Raises `InvalidProgram` unless the op takes these operands and attributes."""
        record = op_named(op)
        values = dict(zip(record.operand_names(len(arrays)), map(_native, arrays)))
        for name, value in values.items():
            require(
                value.dtype.name in DTYPES, f"{name} has dtype {value.dtype}. Dtypes: {', '.join(DTYPES)}."
            )
        attrs = checked_attrs(record, {name: _plain_attribute(value) for name, value in attrs.items()})
        return cls(build_case(values, [Node(record.name, tuple(values), attrs, ())]))

    @property
    def op(self) -> str:
        return self.case.program.op

    @property
    def arrays(self) -> tuple[Array, ...]:
        """The operands: fresh copies, which a kernel may overwrite."""
        values = self.case.values
        return tuple(values[name].copy() for name in self.case.program.nodes[0].args)

    @property
    def attrs(self) -> dict[str, Any]:
        """Every attribute of the op, defaults included."""
        return dict(self.case.program.nodes[0].attrs)

    @property
    def expected(self) -> tuple[Array, ...]:
        """The reference's outputs, rounded to their dtypes. Other answers may be allowed too."""
        return tuple(b.array().copy() for b in Expectation(self.case.batch).reference_answer(0).outputs)

    def assert_allowed(self, actual: Any, *, tolerate: Collection[str] = ()) -> Verdict:
        """Raise `AssertionError` unless `actual`, an array or a tuple of them, is a right answer.

        Returns `pass`, `unchecked` if the op is undefined on every element, or one of the verdicts in
        `tolerate`, such as `imprecise` and `special`.
        """
        __tracebackhide__ = True
        tolerated = {Verdict(name) for name in ([tolerate] if isinstance(tolerate, str) else tolerate)}
        outputs = [_native(array) for array in (actual if isinstance(actual, tuple | list) else [actual])]
        expectation = Expectation(self.case.batch)
        [judgement] = expectation.judge([Answer(Status.RETURNED, tuple(map(Buffer.of, outputs)))])
        if judgement.verdict in FAILURES - tolerated:
            raise AssertionError(f"{self.op}: {_complaint(expectation, judgement, outputs)}\n{self!r}")
        return judgement.verdict

    def __repr__(self) -> str:
        attrs = (f"{name}={literal(value)}" for name, value in self.attrs.items())
        return f"Example.of({', '.join([repr(self.op), *map(_shown, self.arrays), *attrs])})"

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        """Hypothesis would otherwise print the fields."""
        printer.text(repr(self))


def _native(array: ArrayLike) -> Array:
    """A copy in this machine's byte order."""
    array = np.asarray(array)
    return array.astype(array.dtype if array.dtype.isnative else array.dtype.newbyteorder(), order="C")


def _plain_attribute(value: Any) -> Any:
    if isinstance(value, np.dtype | type):
        return np.dtype(value).name
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


def _shown(array: Array) -> str:
    return array_literal(array, Source()) if array.size <= _MOST_SHOWN else f"<{type_of(array)}>"


def _complaint(expectation: Expectation, judgement: Judgement, outputs: Sequence[Array]) -> str:
    allowed = expectation.allowed(0)
    if judgement.symptom is Symptom.ACCEPTS:
        return "it must raise on these inputs"
    if len(outputs) != len(allowed):
        return f"wrong number of outputs: {len(outputs)} instead of {len(allowed)}"
    places = [f" of output {place}" * (len(allowed) > 1) for place in range(len(allowed))]
    for place, part, array in zip(places, allowed, outputs):
        if array.dtype.name != part.dtype:
            return f"wrong dtype{place}: {array.dtype.name} instead of {part.dtype}"
        if array.shape != part.shape:
            return f"wrong shape{place}: {array.shape} instead of {part.shape}"
    worst = max(range(len(allowed)), key=lambda output: judgement.grades[output].max(initial=0))
    miss, grade = judgement.misses[worst], judgement.grades[worst]
    index = tuple(map(int, np.unravel_index(np.where(miss, grade, -1).argmax(), miss.shape)))
    element = allowed[worst][index]
    with np.errstate(all="ignore"):
        ends = representable_range(element) if element.dtype in FLOATS else [element.narrowed()]
    right = " .. ".join(dict.fromkeys(str(plain(np.asarray(end))) for end in ends))
    return (
        f"wrong values{places[worst]} (verdict: {judgement.verdict}): "
        f"{miss.sum()} of {miss.size} not allowed. "
        f"At {list(index)} it gives {plain(np.asarray(outputs[worst][index]))}, "
        + ("which is none of the right answers." if element.error == np.inf else f"allowed is {right}.")
    )


def assert_allowed(actual: Any, op: str, /, *arrays: ArrayLike, **attrs: Any) -> Verdict:
    """Raise `AssertionError` unless `actual` is a right answer of the op on these operands."""
    __tracebackhide__ = True
    return Example.of(op, *arrays, **attrs).assert_allowed(actual)
