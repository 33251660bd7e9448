"""Tells an exception in opconform's own code from one that a framework raised."""

import dis
import re
from pathlib import Path

_ROOT = Path(__file__).resolve().parents[2]
_OURS = tuple(str(_ROOT / folder) + "/" for folder in ("harness", "suites", "adapters"))
_USERS_CALL = str(_ROOT / "harness" / "functions.py")
_SLIPS = (NameError, AttributeError, KeyError, ImportError, AssertionError, ZeroDivisionError, StopIteration)
_INTO_FRAMEWORK = ("CALL", "PRECALL", "BINARY_", "COMPARE_OP", "UNARY_", "STORE_SUBSCR", "STORE_SLICE")
_PYTHONS_OWN = re.compile(
    r"(tuple|list|range object) index out of range|^zip\(\) argument|'NoneType'"
    r"|is not (iterable|subscriptable|callable)"
    r"|unexpected keyword argument|required (positional|keyword-only) argument|positional arguments? but"
    r"|unsupported operand type|can only concatenate|is not in (list|tuple)|arg is an empty sequence"
)


def is_our_bug(error: BaseException) -> bool:
    """Whether it arose in our code, other than by calling into a compiled part of the framework."""
    frame = error.__traceback__
    if frame is None or isinstance(error, NotImplementedError):
        return False
    while frame.tb_next is not None:
        frame = frame.tb_next
    code = frame.tb_frame.f_code
    if not code.co_filename.startswith(_OURS) or code.co_filename == _USERS_CALL:
        return False
    if isinstance(error, _SLIPS) or _PYTHONS_OWN.search(str(error)):
        return True
    executing = [step for step in dis.get_instructions(code) if step.offset <= frame.tb_lasti][-1]
    if executing.opname == "RAISE_VARARGS":
        return not isinstance(error, FrameworkFailure)
    return not executing.opname.startswith(_INTO_FRAMEWORK)


class FrameworkFailure(RuntimeError):
    """What an engine raises for a framework that fails without raising."""
