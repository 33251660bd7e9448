"""TVM's own statements that an op does not take a dtype or an attribute.

TVM raises the same types for these as for a failed check inside the compiler, so only the words tell them
apart. A check that fails without such words, or code that cannot be generated, is an error.
"""

import re

_RELAX = (
    r"requires the input (tensor|data) to have float dtype",
    r"expects that data must be float",
    r"only supports floating-point inputs",
)
_KERNELS = (
    r"(power|fmod) only applies to float",
    r"_norm: only support float32 and float16",
    r"Currently only supports input dtype to be float",
    r"Unsupported input dtype: ",
    r"repeat only accepts `repeats >= 1`",
)
_IMPORTER = (r"not supported yet|not yet supported", r"currently only supports ", r"TopK sorted must be 1")

_REFUSAL = re.compile("|".join((*_RELAX, *_KERNELS, *_IMPORTER)))


def is_refusal(error: BaseException) -> bool:
    """The importer's `OpNotImplemented` is a `NotImplementedError`."""
    return isinstance(error, NotImplementedError) or bool(_REFUSAL.search(str(error)))
