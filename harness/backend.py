"""The contract for a back end: one route through one framework."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from .dtypes import DTYPES, Array
from .errors import BadInput
from .lowering import Lowering, Lowerings
from .program import Program
from .registry import op_named
from .source import Source

DEVICES = ("cpu", "cuda", "webgpu")


class Executable(NamedTuple):
    """A compiled program, in three steps so that a benchmark can time the middle one alone."""

    feed: Callable[[list[Array]], Any]
    """From one NumPy array per run-time input to what `call` takes."""
    call: Callable[[Any], Any]
    """Runs the program, and waits for the device."""
    fetch: Callable[[Any], Sequence[Array]]
    """From what `call` gave to one NumPy array per output."""


class Engine(ABC):
    """Compiles and runs programs inside a runner.

    It is made there after the fork, for one device and a number of threads. If the device is not there, the
    constructor raises `CannotRun` with the reason.
    """

    target: str = ""
    """Where the runner found the back end: `module:name` or `/path/file.py:name`."""
    declines_whole_programs = True
    """Whether a program that is unsupported on one input set is so on all."""
    slow_to_raise = False
    """An error takes seconds, so like a crash it ends an experiment, or a program that has not yet run."""
    chatter: tuple[str, ...] = ()
    """A printed line that holds one of these is left out of an error's message."""
    kept_programs = 64
    """How many stay compiled, since experiments on a failure run one program many times."""

    def __init__(self, device: str, threads: int) -> None:
        self.device = device
        self.threads = threads

    @abstractmethod
    def compile(self, program: Program, lowerings: Sequence[Lowering]) -> Executable:
        """Compile the program with one lowering per node."""

    def compile_together(
        self, programs: Sequence[tuple[Program, Sequence[Lowering]]]
    ) -> Mapping[int, Executable]:
        """For a back end that sets `together`: compile several at once, to the same code as one by one.

        The result is by place. It leaves out any that fail, which are then compiled alone.
        """
        return {}

    @abstractmethod
    def script(self, program: Program, lowerings: Sequence[Lowering]) -> Source:
        """Code for what `compile` does. It defines `run`, from run-time inputs to a list of arrays.

        The program's names are Python identifiers.
        """

    def declines(self, error: BaseException, message: str) -> bool:
        """Whether the framework says that it has no such kernel. `message` includes what it printed."""
        return isinstance(error, NotImplementedError)

    def facts(self) -> dict[str, str]:
        """What a run records because results depend on it: the target, the card, TF32 settings."""
        return {}


@dataclass(frozen=True, kw_only=True, eq=False)
class Backend:
    name: str
    lowerings: Lowerings
    engine: Callable[[str, int], Engine] | None
    """None for the reference, whose answers the oracle already has."""
    summary: str = ""
    distributions: tuple[str, ...] = ()
    """The packages that it needs. The first gives its version."""
    extra: str = ""
    """The extra of opconform that installs them."""
    modules: tuple[str, ...] = ()
    """Imported once, before the fork. Nothing may run an op there."""
    environment: Mapping[str, str] = field(default_factory=dict)
    """Set before they are imported."""
    devices: tuple[str, ...] = ("cpu",)
    """The devices that it can use where they are present."""
    missing_dtypes: Mapping[str, str] = field(default_factory=dict)
    """Dtypes that it cannot be tested in, each with the reason."""
    default: bool = False
    """Whether a run uses it without being asked."""
    plain: str | None = None
    """For a route through an optimiser or importer: the back end that takes the plain route."""
    examples: int = 16
    """Programs per op and dtype, unless the run says otherwise."""
    rarer_examples: int | None = None
    """A smaller number for the `RARER` dtypes."""
    together: int = 1
    """The most programs that its engine's `compile_together` is given."""
    time_limit: float = 10
    """Seconds for compiling one program, or for running one case."""

    @classmethod
    def from_functions(
        cls, name: str, functions: Mapping[str, Callable[..., Any]], *, dtypes: Sequence[str] | None = None
    ) -> "Backend":
        """A back end of Python functions, by canonical op name.

        Each takes NumPy arrays by position and attributes by keyword, returns an array or a tuple of arrays,
        and raises `NotImplementedError` for what it does not support. An attribute that a function does not
        take is tested at its default only. `dtypes` limits the dtypes under test.
        """
        from .functions import FunctionEngine, function_lowerings

        if not isinstance(name, str) or not name.strip():
            raise BadInput(f"a back end's name is some text, not {name!r:.60}")
        wanted = DTYPES if dtypes is None else [dtypes] if isinstance(dtypes, str) else list(dtypes)
        for dtype in wanted:
            if dtype not in DTYPES:
                raise BadInput(f"back end {name!r}: unknown dtype {dtype!r}. Dtypes: {', '.join(DTYPES)}.")
        return cls(
            name=name,
            summary="Python functions",
            lowerings=function_lowerings(name, functions),
            engine=FunctionEngine,
            missing_dtypes={
                dtype: f"{name} does not list {dtype}" for dtype in DTYPES if dtype not in wanted
            },
            examples=96,
        )

    def routes(self, program: Program) -> list[tuple[str, ...]] | str:
        """The ways to lower the program, each as a lowering's name per node; or why there is none.

        One op runs through each of its lowerings. A graph takes one at each node, picked by its content.
        """
        if (reason := self._missing_dtype(program)) is not None:
            return reason
        options = [self.lowerings.serving(program, node) for node in program.nodes]
        for node, serving in zip(program.nodes, options):
            if not serving:
                return self.gap(node.op)
        if len(options) == 1:
            return [(lowering.name,) for lowering in options[0]]
        return [tuple(serving[int(program.id, 16) % len(serving)].name for serving in options)]

    def serves(self, program: Program, route: Sequence[str]) -> bool:
        """Whether each node has the named lowering, for these operands and attributes."""
        serving = (self.lowerings.serving(program, node) for node in program.nodes)
        named = all(any(option.name == name for option in options) for options, name in zip(serving, route))
        return named and self._missing_dtype(program) is None

    def _missing_dtype(self, program: Program) -> str | None:
        """The reason, if it lacks the dtype under test at any node."""
        later = (
            op_named(node.op).dtype_under_test([program.types[name] for name in node.args], node.attrs)
            for node in program.nodes[1:]
        )
        return next(
            (self.missing_dtypes[d] for d in (program.dtype, *later) if d in self.missing_dtypes), None
        )

    def nearest_route(self, program: Program, route: tuple[str, ...]) -> tuple[str, ...]:
        """The route, if it serves this program too; else one that does."""
        routes = self.routes(program)
        return route if isinstance(routes, str) or route in routes else routes[0]

    def gap(self, op: str) -> str:
        if op in self.lowerings.by_op:
            return self.lowerings.gaps.get(op, f"{self.name} has no {op} for these operands and attributes")
        return self.lowerings.gaps.get(
            op, self.lowerings.otherwise or f"{self.name} has no lowering for {op}"
        )
