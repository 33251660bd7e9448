"""MindSpore's own statements that it has no kernel for a dtype or a device.

Its other complaints about a valid program are errors. Documented limits on ranks and attributes are stated
by the lowerings.
"""

import re

_REFUSALS = (
    r"Select (CPU|GPU) operator\[\w+\] fail! Unsupported data type",
    r"Unsupported op \[\w+\] on (CPU|GPU)",
    r"The kernel \w+ unregistered",
    r"must be a type of \{",
    r"the input type Tensor\[\w+\] is invalid",
)
_REFUSAL = re.compile("|".join(_REFUSALS))


def is_refusal(message: str) -> bool:
    return bool(_REFUSAL.search(message))
