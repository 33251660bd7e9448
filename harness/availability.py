"""Which back ends can run on which devices of this machine."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

from .errors import CannotRun
from .lanes import Lane, hardware, why_missing
from .runner.client import Runner

Survey: TypeAlias = Callable[[Sequence[Lane], Sequence[str]], dict[Lane, str | None]]


def survey_here(backends: Sequence[Lane], devices: Sequence[str]) -> dict[Lane, str | None]:
    """Each back end on each of the devices, or on those that are present: None, or why it cannot run."""
    lanes = [
        backend._replace(device=device)
        for backend in backends
        for device in dict.fromkeys(devices or hardware())
        if devices or device in backend.backend.devices
    ]
    return {lane: _why_unavailable(lane) for lane in lanes}


def _why_unavailable(lane: Lane) -> str | None:
    if lane.device not in lane.backend.devices:
        return f"it does not run on {lane.device}"
    if (missing := why_missing(lane)) or (lane.device == "cpu" and not lane.python):
        return missing
    try:
        with Runner(lane) as runner:
            runner.start()
    except CannotRun as error:
        return str(error)
    return None
