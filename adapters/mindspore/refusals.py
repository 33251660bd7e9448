"""MindSpore's own statements that it does not offer a dtype, a device, a rank or an attribute's value.

Its other complaints about a valid program, such as those about an empty tensor, are errors.
"""

import re

_REFUSALS = (
    r"Select (CPU|GPU) operator\[\w+\] fail! Unsupported data type",
    r"Unsupported op \[\w+\] on (CPU|GPU)",
    r"The kernel \w+ unregistered",
    r"must be a type of \{",
    r"the input type Tensor\[\w+\] is invalid",
    r"the type of input must be in \{",
    r"doesn't support '\w+' and expect to receive",
    r"the 'dtype' should be one of \[",
    r"does not support this kernel (data )?type",
    r"The Numpy bfloat16 data type is not supported",
    r"View op without infer",  # a primitive that exists for PyNative alone
    # Limits on attributes and ranks.
    r"the sum of the pads in the two directions should be less than or equal to",
    r"the rank of images must be in",
    r"the number of input tensors must be greater than 1",
    r"the 'maxlen' must be in range of",
    r"doesn't support input shape's size as 0",
    r"delta cannot be (positive|negative) when limit",
)
_REFUSAL = re.compile("|".join(_REFUSALS))


def is_refusal(message: str) -> bool:
    return bool(_REFUSAL.search(message))
