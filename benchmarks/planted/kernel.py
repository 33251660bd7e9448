"""The record of a benchmark kernel."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Ints: TypeAlias = tuple[int, ...]
Function: TypeAlias = Callable[..., Any]


class Kernel(NamedTuple):
    op: str
    dtypes: tuple[str, ...]
    function: Function
    wrong: bool

    @property
    def name(self) -> str:
        return f"{self.op}/{self.function.__name__}"


class Plant:
    """Collects a module's kernels. Each is tested in float32 unless it names its dtypes."""

    def __init__(self) -> None:
        self.kernels: list[Kernel] = []

    def wrong(self, op: str, *dtypes: str) -> Callable[[Function], Function]:
        return self._collector(op, dtypes, wrong=True)

    def right(self, op: str, *dtypes: str) -> Callable[[Function], Function]:
        return self._collector(op, dtypes, wrong=False)

    def _collector(self, op: str, dtypes: tuple[str, ...], wrong: bool) -> Callable[[Function], Function]:
        def collect(function: Function) -> Function:
            self.kernels.append(Kernel(op, dtypes or ("float32",), function, wrong))
            return function

        return collect
