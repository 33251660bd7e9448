"""Finds canonical ops through entry points, by name, alias or glob."""

import difflib
import fnmatch
import logging
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from importlib.metadata import EntryPoint, entry_points

from .errors import BadInput, InvalidProgram
from .op import Catalogue, Layer, Op


def is_ours(point: EntryPoint) -> bool:
    return point.value.startswith("opconform.")


def extensions(group: str) -> list[EntryPoint]:
    """A group's entry points, ours first: where two claim a name, the first keeps it."""
    return sorted(entry_points(group=group), key=lambda point: not is_ours(point))


@cache
def _catalogues() -> list[Catalogue]:
    """Another package's catalogue is left out, with a warning, if it is broken or redefines an op."""
    catalogues: list[Catalogue] = []
    for point in extensions("opconform.suites"):
        try:
            catalogue = point.load()
            if not isinstance(catalogue, Catalogue) or not all(isinstance(op, Op) for op in catalogue.ops):
                raise TypeError("it is not a Catalogue of ops")
            taken = {name for known in catalogues for op in known.ops for name in (op.name, *op.aliases)}
            if clashes := [name for op in catalogue.ops for name in (op.name, *op.aliases) if name in taken]:
                raise ValueError(f"there is already an op called {clashes[0]}")
            catalogues.append(catalogue)
        except (Exception, SystemExit) as error:
            if is_ours(point):
                raise
            logging.getLogger("opconform").warning(
                "opconform: the ops of %s are left out: %s: %s", point.value, type(error).__name__, error
            )
    return catalogues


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
