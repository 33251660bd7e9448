"""The features of input values that a failure may need, and how to take each away."""

from collections.abc import Collection, Mapping

import numpy as np
from numpy.random import Generator

from ..dtypes import FLOATS, INTEGERS, Array, dtype_name, float_format
from ..program import Case
from ..registry import op_named

VALUE_FEATURES = ("nan", "infinity", "magnitude", "zero", "negative", "ties")
"""The most telling first. Values with none of them are distinct, positive and between 1/8 and 8 (integers:
up to 11). `ties` also covers whole numbers and halves, where rounding ties."""

_PLAIN_FLOAT, _PLAIN_INTEGER = 8, 11

KINDS = 7
_APART, _ORDERED, _FRACTION, _NUDGED, _ANEW, _MOVED = range(1, KINDS)
"""The kinds of variant, which come in turn after the one that changes least."""


def main_values(case: Case) -> dict[str, Array]:
    """The numeric operands that are not indices or masks."""
    auxiliary = {
        name
        for node in case.program.nodes
        for place, name in enumerate(node.args)
        if op_named(node.op).is_auxiliary(place)
    }
    values = case.values.items()
    return {
        name: a for name, a in values if name not in auxiliary and dtype_name(a.dtype) in FLOATS + INTEGERS
    }


def _masks(wide: Array, is_float: bool) -> dict[str, Array]:
    size = np.abs(wide)
    limit = _PLAIN_FLOAT if is_float else _PLAIN_INTEGER
    return {
        "nan": np.isnan(wide),
        "infinity": size == np.inf,
        "magnitude": ((size > limit) & (size < np.inf)) | ((size > 0) & (size < 1 / limit)),
        "zero": size == 0,
        "negative": wide < 0,
    }


def _is_float(array: Array) -> bool:
    return dtype_name(array.dtype) in FLOATS


def value_features(case: Case) -> frozenset[str]:
    values = main_values(case)
    found = set()
    for array in values.values():
        wide = array.astype(np.float64)
        found.update(name for name, mask in _masks(wide, _is_float(array)).items() if mask.any())
    if any(mask.any() for mask in _tied(values).values()):
        found.add("ties")
    return frozenset(found)


def _tied(values: Mapping[str, Array]) -> dict[str, Array]:
    """Masks of the elements that repeat an earlier one in any operand, or are small multiples of a half."""
    if not values:
        return {}
    flat = np.concatenate([array.astype(np.float64) for array in values.values()], axis=None)
    repeated = np.ones(flat.size, bool)
    repeated[np.unique(flat, return_index=True)[1]] = False
    masks, start = {}, 0
    with np.errstate(all="ignore"):
        for name, array in values.items():
            part = slice(start, start := start + array.size)
            rounds = (np.abs(flat[part]) <= _PLAIN_FLOAT) & (flat[part] % 0.5 == 0) & _is_float(array)
            masks[name] = ((repeated[part] | rounds) & np.isfinite(flat[part]) & (flat[part] != 0)).reshape(
                array.shape
            )
    return masks


def without(case: Case, features: Collection[str], count: int, rng: Generator) -> dict[str, Array]:
    """`count` variants of the main operands, none with any of the features.

    Some change only the elements that have one. Others keep just the values' order or fractions, or move and
    nudge them, or start anew, so that a failure which needs no such feature, but some luck, recurs as well.
    """
    values = main_values(case)
    if not values:
        return {}
    with np.errstate(all="ignore"):
        wide = {name: array.astype(np.float64) for name, array in values.items()}
        distinct = np.unique(np.concatenate(list(wide.values()), axis=None))
        # Equal values get equal stand-ins, which keeps the ties between them.
        chances = rng.random((count, len(distinct)))
        chances[_ORDERED::KINDS].sort(axis=1)
        variants = {
            name: _variants(array, chances[:, np.searchsorted(distinct, wide[name].ravel())], features, rng)
            for name, array in values.items()
        }
        if "ties" in features:
            for row in range(count):
                _untie({name: stack[row, ...] for name, stack in variants.items()}, rng)
    return variants


def _variants(array: Array, chances: Array, features: Collection[str], rng: Generator) -> Array:
    count, is_float = len(chances), _is_float(array)
    stack = np.repeat(array.reshape(1, -1), count, axis=0)
    for kind in (_APART, _ANEW):
        chances[kind::KINDS] = rng.random(chances[kind::KINDS].shape)
    plain = np.exp2(6 * chances - 3) if is_float else np.floor(1 + chances * _PLAIN_INTEGER)
    moved = stack[_MOVED::KINDS]
    moved[:] = rng.permuted(moved, axis=1)
    if is_float:
        for nudged in (stack[_NUDGED::KINDS], moved):
            nudged[:] = nudged.astype(np.float64) * rng.uniform(0.5, 1, nudged.shape)
    masks = _masks(stack.astype(np.float64), is_float)
    if is_float:
        fractions = np.nan_to_num(np.abs(stack[_FRACTION::KINDS].astype(np.float64)) % 1)
        plain[_FRACTION::KINDS] = np.floor(1 + 7 * chances[_FRACTION::KINDS]) + fractions
    gone = np.zeros(stack.shape, bool)
    for name in (masks.keys() & features) - {"negative"}:
        gone |= masks[name]
    negative = masks["negative"] & ("negative" not in features)
    for kind in (_ORDERED, _ANEW):
        gone[kind::KINDS] |= np.isfinite(stack[kind::KINDS])
        negative[kind::KINDS] = False
    if is_float and "magnitude" not in features:
        largest = float(float_format(dtype_name(array.dtype)).max)
        plain[_APART::KINDS][masks["infinity"][_APART::KINDS]] = largest
    stack = np.where(gone, np.where(negative, -plain, plain).astype(stack.dtype), stack)
    if "negative" in features:
        stack = np.where(stack < 0, -stack if is_float else np.maximum(-stack, ~stack), stack)
    return stack.reshape(count, *array.shape)


def _untie(values: Mapping[str, Array], rng: Generator) -> None:
    """Change the tied elements in place, by as little as keeps their sign and magnitude."""
    masks = _tied(values)
    taken = {int(value) for array in values.values() if not _is_float(array) for value in array.flat[:64]}
    spare = iter([value for value in rng.permutation(_PLAIN_INTEGER) + 1 if value not in taken])
    for name, array in values.items():
        tied = array[masks[name]]
        if _is_float(array):
            wide = tied.astype(np.float64)
            factors = rng.uniform(1.02, 1.3, tied.shape)
            array[masks[name]] = np.where((np.abs(wide) > 1), wide / factors, wide * factors)
        else:
            array[masks[name]] = [
                (value - int(rng.integers(1, 4)) * (1 if value > 0 else -1))
                if abs(value) > _PLAIN_INTEGER + 3
                else next(spare, abs(value)) * (1 if value > 0 else -1)
                for value in tied.tolist()
            ]
