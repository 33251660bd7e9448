"""What a run is asked to do, and what that comes to on this machine."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from .availability import Survey, survey_here
from .dtypes import DTYPES
from .errors import BadInput, CannotRun
from .files import Names, Record
from .lanes import Lane, check_devices, lanes_named
from .op import Op
from .registry import select_ops, suggestion

MAX_NODES = 32


def _seconds(duration: Any) -> Any:
    if not isinstance(duration, str):
        return duration
    parts = re.fullmatch(
        r"(?:([\d.]+)h)?(?:([\d.]+)m(?:in)?)?(?:([\d.]+)s?)?", duration.replace(" ", "").lower()
    )
    if parts is None or not any(parts.groups()):
        raise ValueError(f"{duration!r} is not a duration such as 90s, 10m or 1h30m")
    return sum(float(part or 0) * unit for part, unit in zip(parts.groups(), (3600, 60, 1)))


def _shard(shard: Any) -> Any:
    if not isinstance(shard, str):
        return shard
    parts = re.fullmatch(r"(\d+)/(\d+)", shard.strip())
    if parts is None or not 1 <= int(parts[1]) <= int(parts[2]):
        raise ValueError(f"{shard!r} is not I/N with I from 1 to N")
    return int(parts[1]), int(parts[2])


def _dims(dims: Any) -> Any:
    if not isinstance(dims, list | tuple):
        return dims
    sizes: dict[str, int] = {}
    for dim in dims:
        parts = re.fullmatch(r"(.+)=\s*([1-9]\d*)", str(dim).strip())
        if parts is None:
            raise ValueError(f"{dim!r} is not NAME=N with N from 1")
        if sizes.setdefault(parts[1].strip(), int(parts[2])) != int(parts[2]):
            raise ValueError(f"{parts[1]} is given two sizes")
    return sizes


class Request(Record):
    """Everything that decides which cases run where. A run stores it, so that it can be resumed."""

    ops: Names = ()
    families: Names = ()
    backends: Names = ()
    dtypes: Names = ()
    devices: Names = ()
    seed: NonNegativeInt = 0
    examples: PositiveInt | None = None
    budget: Annotated[PositiveFloat, BeforeValidator(_seconds)] | None = None
    nodes: Annotated[int, Field(ge=1, le=MAX_NODES)] = 1
    baseline: str | None = None
    shard: Annotated[tuple[int, int], BeforeValidator(_shard)] | None = None
    model: str | None = None
    inputs: str | None = None
    dims: Annotated[dict[str, PositiveInt], BeforeValidator(_dims)] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _one_limit(self) -> "Request":
        if self.examples is not None and self.budget is not None:
            raise ValueError("give either examples or budget, not both")
        if self.model is None and (self.inputs or self.dims):
            raise ValueError("--inputs and --dim need --model")
        if self.model is not None and (self.examples or self.budget or self.nodes > 1):
            raise ValueError("a run on a model tests each node once: it takes no examples, budget or nodes")
        return self


@dataclass(frozen=True)
class Selection:
    ops: list[Op]
    dtypes: list[str]
    lanes: list[Lane]
    """Those that will be judged."""
    references: list[Lane]
    """Those that stand for the reference, which is only compared."""
    unavailable: dict[Lane, str]
    unmet: list[str]
    """What was asked for by name and cannot be had."""

    def dtypes_of(self, op: Op) -> tuple[str, ...]:
        return tuple(dtype for dtype in op.dtypes if dtype in self.dtypes)

    def require_work(self) -> None:
        if not self.ops:
            raise BadInput(
                "no selected op takes any of the selected dtypes, or has a lowering in these back ends"
            )
        if not self.lanes:
            reasons = [f"{lane.label}: {reason}" for lane, reason in self.unavailable.items()]
            raise CannotRun(
                "\n  ".join(
                    [
                        "nothing can be tested.",
                        *(reasons or ["The reference is never scored against itself."]),
                    ]
                )
            )


def select(request: Request, survey: Survey = survey_here) -> Selection:
    ops = select_ops(request.ops, request.families)
    dtypes = [dtype.lower() for dtype in request.dtypes] or list(DTYPES)
    for dtype in dtypes:
        if dtype not in DTYPES:
            raise BadInput(
                f"unknown dtype {dtype!r}.{suggestion(dtype, DTYPES)} Dtypes: {', '.join(DTYPES)}."
            )
    named = lanes_named(request.backends)
    lanes, unavailable, unmet = place(
        [lane for lane in named if lane.backend.engine],
        request.devices,
        by_name=bool(request.backends),
        survey=survey,
    )
    if not request.ops and lanes:
        ops = [
            op
            for op in ops
            if any(op.name in lane.backend.lowerings.by_op for lane in lanes) or not request.backends
        ]
    ops = [op for op in ops if set(op.dtypes) & set(dtypes)]
    references = [lane for lane in named if lane.backend.engine is None]
    return Selection(ops, dtypes, lanes, references, unavailable, unmet)


def place(
    backends: Sequence[Lane], devices: Sequence[str], *, by_name: bool, survey: Survey = survey_here
) -> tuple[list[Lane], dict[Lane, str], list[str]]:
    """Each back end on each device that it can use; why others cannot run; and which of that is an error."""
    check_devices(devices)
    reasons = survey(backends, devices)
    lanes = [lane for lane, reason in reasons.items() if reason is None]
    unavailable = {lane: reason for lane, reason in reasons.items() if reason is not None}
    unmet = [
        f"{lane.label}: {reason}"
        for lane, reason in unavailable.items()
        if (by_name and all(other.name != lane.name for other in lanes))
        or (devices and all(other.device != lane.device for other in lanes))
    ]
    return lanes, unavailable, unmet
