"""Arithmetic, casts and comparisons."""

import numpy as np

from .hardware import HALVES, double, flushed, single, truncated
from .kernel import Array, Plant

plant = Plant()


@plant.right("add")
def flushes_inputs_and_output(x: Array, y: Array) -> Array:
    return flushed(flushed(x) + flushed(y))


@plant.right("add", *HALVES)
def adds_in_single(x: Array, y: Array) -> Array:
    return (single(x) + single(y)).astype(x.dtype)


@plant.wrong("add", "bfloat16")
def narrows_by_dropping_bits(x: Array, y: Array) -> Array:
    return truncated(single(x) + single(y), 7).astype(x.dtype)


@plant.wrong("add")
def skips_tail_after_full_vectors(x: Array, y: Array) -> Array:
    out = np.array(x + y, order="C")
    if out.size > 16 and out.size % 16 == 1:
        out.reshape(-1)[-1] = 0
    return out


@plant.wrong("add")
def adds_in_place(x: Array, y: Array) -> Array:
    return np.add(x, y, out=x) if x.shape == y.shape and x.size >= 64 else x + y


@plant.wrong("add", "int64")
def adds_as_doubles(x: Array, y: Array) -> Array:
    return (double(x) + double(y)).astype(x.dtype)


@plant.wrong("subtract")
def swaps_a_scalar_first_operand(x: Array, y: Array) -> Array:
    return y - x if x.size == 1 and y.size > 1 else x - y


@plant.wrong("subtract")
def equal_sizes_skip_broadcasting(x: Array, y: Array) -> Array:
    return x - (y.reshape(x.shape) if x.size == y.size and x.ndim == y.ndim else y)


@plant.right("multiply")
def flushes_output(x: Array, y: Array) -> Array:
    return flushed(x * y)


@plant.right("multiply")
def flushes_inputs(x: Array, y: Array) -> Array:
    return flushed(x) * flushed(y)


@plant.wrong("multiply")
def has_four_loops_only(x: Array, y: Array) -> Array:
    return x * (y[:1] if y.ndim == 5 and x.size >= y.size else y)


@plant.wrong("multiply")
def tiles_instead_of_broadcasting_the_middle(x: Array, y: Array) -> Array:
    if x.ndim == y.ndim == 3 and y.shape == (x.shape[0], 1, x.shape[2]):
        y = np.resize(y, x.shape)
    return x * y


@plant.wrong("multiply", "int32")
def multiplies_as_singles(x: Array, y: Array) -> Array:
    return (single(x) * single(y)).astype(x.dtype)


@plant.right("divide", "float16")
def multiplies_by_the_reciprocal(x: Array, y: Array, *, rounding: str) -> Array:
    if rounding == "trunc":
        return np.trunc(single(x) / single(y)).astype(x.dtype)
    return (single(x) * (1 / single(y))).astype(x.dtype)


@plant.wrong("divide")
def guards_the_divisor(x: Array, y: Array) -> Array:
    return x / np.where(y == 0, y, y + np.copysign(np.float32(1e-12), y))


@plant.wrong("floor_divide", "int32")
def truncates(x: Array, y: Array) -> Array:
    return (x - np.fmod(x, y)) // y


@plant.wrong("remainder", "int32")
def adjusts_a_zero_remainder(x: Array, y: Array) -> Array:
    rest = np.fmod(x, y)
    return np.where((x < 0) != (y < 0), rest + y, rest)


@plant.wrong("fmod")
def subtracts_the_rounded_quotient(x: Array, y: Array) -> Array:
    return np.where(np.isinf(y), np.fmod(x, y), x - np.trunc(x / y) * y)


@plant.wrong("pow")
def loses_the_sign_of_odd_powers(x: Array, y: Array) -> Array:
    out = single(double(x) ** double(y))
    return np.where(y > 4, np.abs(out), out)


@plant.wrong("pow", "int64")
def raises_as_doubles(x: Array, y: Array) -> Array:
    return np.rint(double(x) ** double(y)).astype(x.dtype)


@plant.wrong("maximum")
def drops_a_first_nan(x: Array, y: Array) -> Array:
    return np.where(x > y, x, y)


@plant.wrong("minimum", "uint8")
def compares_as_signed(x: Array, y: Array) -> Array:
    return np.where(x.astype(np.int8) < y.astype(np.int8), x, y)


@plant.wrong("round")
def rounds_halves_away(x: Array) -> Array:
    return np.where(np.abs(x - np.trunc(x)) == 0.5, x + np.copysign(0.5, x), np.rint(x))


@plant.right("round")
def adds_a_magic_number(x: Array) -> Array:
    magic = np.float32(2**23)
    return np.where(np.abs(x) < magic, np.copysign(np.abs(x) + magic - magic, x), x)


@plant.wrong("round")
def adds_the_magic_number_to_large_values(x: Array) -> Array:
    magic = np.float32(2**23)
    return np.where(np.abs(x) < 2 * magic, np.copysign(np.abs(x) + magic - magic, x), x)


@plant.wrong("floor")
def floors_through_int32(x: Array) -> Array:
    return np.where(np.isfinite(x), single(np.floor(x).astype(np.int32)), x)


@plant.wrong("sign")
def gives_zero_a_sign(x: Array) -> Array:
    return np.where(np.isnan(x), x, np.copysign(np.float32(1), x))


@plant.wrong("abs", "int8")
def promotes_to_int32(x: Array) -> Array:
    return np.abs(x.astype(np.int32))


@plant.wrong("negative")
def returns_a_scalar_as_a_vector(x: Array) -> Array:
    return -np.atleast_1d(x)


@plant.wrong("bitwise_right_shift", "int32")
def shifts_in_zeros(x: Array, y: Array) -> Array:
    return (x.astype(np.uint32) >> y.astype(np.uint32)).astype(x.dtype)


@plant.wrong("bitwise_left_shift", "int64")
def masks_the_count_to_five_bits(x: Array, y: Array) -> Array:
    return x << (y & 31)


@plant.wrong("clip")
def takes_a_zero_limit_for_none(x: Array, *, min: float | None, max: float | None) -> Array:
    x = x if min is None else np.maximum(x, np.float32(min))
    return np.minimum(x, np.float32(max)) if max else x


@plant.wrong("astype")
def narrows_to_half_toward_zero(x: Array, *, dtype: str) -> Array:
    if dtype != "float16":
        raise NotImplementedError
    near = x.astype(np.float16)
    return np.where((np.abs(near) > np.abs(x)) & np.isfinite(near), np.nextafter(near, np.float16(0)), near)


@plant.right("less")
def compares_flushed(x: Array, y: Array) -> Array:
    return flushed(x) < flushed(y)


@plant.right("equal", "int64")
def tests_the_differing_bits(x: Array, y: Array) -> Array:
    return (x ^ y) == 0


@plant.wrong("equal", "int64")
def compares_as_doubles(x: Array, y: Array) -> Array:
    return double(x) == double(y)


@plant.wrong("equal", "int64")
def compares_the_low_words(x: Array, y: Array) -> Array:
    return x.astype(np.int32) == y.astype(np.int32)


@plant.wrong("equal")
def compares_the_bits(x: Array, y: Array) -> Array:
    return x.view(np.int32) == y.view(np.int32)


@plant.wrong("greater_equal")
def negates_less(x: Array, y: Array) -> Array:
    return ~(x < y)


@plant.wrong("less", "int32")
def tests_the_sign_of_the_difference(x: Array, y: Array) -> Array:
    return x - y < 0


@plant.wrong("greater", "float64")
def compares_as_singles(x: Array, y: Array) -> Array:
    return np.where(single(x) == single(y), (x > y) & ((np.abs(x) > 1e38) | (np.abs(y) < 1e-37)), x > y)
