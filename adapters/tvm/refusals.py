"""TVM's own statements that an op does not take a dtype or an attribute.

TVM raises the same types for these as for a failed check inside the compiler, so only the words tell them apart.
"""

import re

_REFUSALS = re.compile(
    "|".join([r"requires the input tensor to have \w+ dtype", r"power only applies to float"])
)


def is_refusal(error: BaseException) -> bool:
    return isinstance(error, NotImplementedError) or bool(_REFUSALS.search(str(error)))
