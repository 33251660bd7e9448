"""TVM's own statements that an op does not take a dtype or an attribute."""

import re

_REFUSALS = re.compile("|".join([r"requires the input tensor to have \w+ dtype"]))


def is_refusal(error: BaseException, message: str) -> bool:
    return isinstance(error, NotImplementedError) or bool(_REFUSALS.search(message))
