"""Finds canonical ops through entry points, by name, alias or glob."""

import difflib
import fnmatch
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from importlib.metadata import entry_points

from .errors import BadInput, InvalidProgram
from .op import Catalogue, Layer, Op


@cache
def _catalogues() -> list[Catalogue]:
    return [point.load() for point in entry_points(group="opconform.suites")]


@cache
def all_ops() -> dict[str, Op]:
    ops = [op for catalogue in _catalogues() for op in catalogue.ops]
    return {op.name: op for op in sorted(ops, key=lambda op: (op.family, op.name))}


@cache
def excluded_names() -> dict[str, str]:
    """Operator names that have no canonical op, each with the reason."""
    return {name: why for catalogue in _catalogues() for name, why in catalogue.excluded.items()}


def model_layers() -> list[Layer]:
    return [layer for catalogue in _catalogues() for layer in catalogue.layers]


def flop_counter(op: str) -> Callable[..., int] | None:
    return next((catalogue.flops[op] for catalogue in _catalogues() if op in catalogue.flops), None)


@cache
def _by_any_name() -> dict[str, Op]:
    return {alias: op for op in all_ops().values() for alias in op.aliases} | all_ops()


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the closest known names, or nothing."""
    by_lower = {candidate.lower(): candidate for candidate in sorted(known)}
    close = [by_lower[match] for match in difflib.get_close_matches(name.lower(), by_lower)]
    return f" Did you mean {' or '.join(close)}?" if close else ""


def op_named(name: str) -> Op:
    op = _by_any_name().get(name)
    if op is not None:
        return op
    if name in excluded_names():
        raise InvalidProgram(f"{name} is not tested: {excluded_names()[name]}")
    raise InvalidProgram(
        f"unknown op {name!r}.{suggestion(name, _by_any_name())} `opconform ops` lists them."
    )


def select_ops(patterns: Sequence[str] = (), families: Sequence[str] = ()) -> list[Op]:
    """The ops that match any pattern or belong to any family; all of them if there is neither."""
    known = sorted({op.family for op in all_ops().values()})
    for family in families:
        if family not in known:
            raise BadInput(
                f"unknown family {family!r}.{suggestion(family, known)} Families: {', '.join(known)}."
            )
    chosen: set[Op] = set()
    for pattern in patterns:
        matches = [op for name, op in _by_any_name().items() if fnmatch.fnmatchcase(name, pattern)]
        chosen.update(matches or [op_named(pattern)])
    everything = not patterns and not families
    return [op for op in all_ops().values() if everything or op in chosen or op.family in families]
