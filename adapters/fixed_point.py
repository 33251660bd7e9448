"""The constants of `requant` on integers, which every framework's lowering needs."""

import math


def integer_steps(rescale: float, input_precision: int) -> tuple[int, int, int]:
    """A right shift, a multiplier and a rounding right shift that together scale by about `rescale`."""
    mantissa, exponent = math.frexp(rescale)
    places = 1
    while places < 15 and mantissa * 2**places % 1:
        places += 1
    before = max(input_precision - 16, 0)
    return before, min(round(mantissa * 2**places), 32767), places - exponent - before
