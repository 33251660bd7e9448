"""Dtypes, named by string, and the facts about them that bounds and generators need."""

from dataclasses import dataclass
from functools import cache
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

BOOL = ("bool",)
SIGNED = ("int32", "int64", "int8", "int16")
UNSIGNED = ("uint8", "uint16", "uint32", "uint64")
INTEGERS = SIGNED + UNSIGNED
RARER = ("int8", "int16", *UNSIGNED)
"""Integers whose kernels mostly come from the same template as int32's and int64's."""
FLOATS = ("float32", "float64", "float16", "bfloat16")
COMPLEX = ("complex64", "complex128")
NUMBERS = FLOATS + INTEGERS
REALS = NUMBERS + BOOL
DTYPES = REALS + COMPLEX
"""Every dtype, the commonest of each kind first: a finding is shown in the first one that it affects."""


@cache
def numpy_dtype(name: str) -> np.dtype[Any]:
    if name == "bfloat16":
        import ml_dtypes  # a runner in another environment needs it only for this dtype

        return np.dtype(ml_dtypes.bfloat16)
    return np.dtype(name)


@cache
def dtype_name(dtype: np.dtype[Any]) -> str:
    return dtype.name


@dataclass(frozen=True)
class FloatFormat:
    """A binary floating-point format, with its limits held in the wider type that references compute in."""

    precision: int
    """Bits in the significand, the hidden one included."""
    max_exponent: int
    wide: Any
    max: Any
    tiny: Any
    """The smallest normal number."""

    @property
    def roundoff(self) -> float:
        """The largest relative error of one rounding to nearest."""
        return 2.0**-self.precision

    @property
    def subnormal(self) -> Any:
        """The smallest positive number."""
        return self.tiny * 2 * self.roundoff


@cache
def float_format(name: str) -> FloatFormat:
    precision, top = {"float16": (11, 15), "bfloat16": (8, 127), "float32": (24, 127), "float64": (53, 1023)}[
        name
    ]
    wide = np.longdouble if name == "float64" else np.float64
    largest = np.ldexp(wide(2 - 2.0 ** (1 - precision)), top)
    return FloatFormat(precision, top, wide, largest, np.ldexp(wide(1), 1 - top))


def accumulator_format(name: str) -> FloatFormat:
    """The narrowest format in which a kernel may keep a running sum."""
    return float_format("float64" if name == "float64" else "float32")


@cache
def integer_range(name: str) -> tuple[int, int]:
    """The least and the greatest value of an integer dtype, or of bool."""
    if name == "bool":
        return 0, 1
    limits = np.iinfo(name)
    return limits.min, limits.max


def bits(name: str) -> int:
    return 8 * numpy_dtype(name).itemsize


def ulp(value: Array, name: str) -> Array:
    """The spacing of dtype `name` at each wide value. Past the largest number, and at NaN, the largest."""
    form = float_format(name)
    magnitude = np.fmax(np.fmin(np.abs(value), form.max), form.tiny)
    if form.wide is np.float64:
        binade = (np.asarray(magnitude).view(np.int64) & 0x7FF0_0000_0000_0000).view(np.float64)
        return binade * (2 * form.roundoff)
    return (magnitude / np.frexp(magnitude)[0]) * form.roundoff
