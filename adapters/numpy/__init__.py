"""The reference as a back end: shown beside the others, and never scored against itself."""

from ...harness.backend import Backend
from ...harness.lowering import Lowerings

reference = Backend(
    name="numpy",
    summary="the reference, rounded to the output dtype",
    lowerings=Lowerings(),
    engine=None,
    distributions=("numpy",),
    default=True,
)
