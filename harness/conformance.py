"""What a test module states to have a back end tested under pytest."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from os import PathLike

from .backend import Backend


@dataclass(frozen=True)
class Conformance:
    """As a global of a test module, this is collected as one test for each op and dtype.

    The fields are the options of `opconform run`. Relative paths count from the test module's folder.
    """

    backend: str | Backend
    _: KW_ONLY
    ops: str | Sequence[str] = ()
    families: str | Sequence[str] = ()
    dtypes: str | Sequence[str] = ()
    device: str = "cpu"
    seed: int = 0
    examples: int | None = None
    baseline: str | PathLike[str] | None = None
    """Its findings are expected failures."""
