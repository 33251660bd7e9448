"""Writes the standalone script that shows a finding."""

import re
import sys
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..allowed import Allowed
from ..dtypes import FLOATS, Array, float_format
from ..membership import representable_range
from ..oracle import Expectation, Symptom
from ..program import Case, Node
from ..registry import op_named
from ..runner.client import Runner
from ..runner.zygote import MEMORY_ROOM
from ..source import Source, array_literal, literal
from ..typecheck import build_case
from ..verdict import Verdict
from .probe import Failure

_ATTEMPTS = 500
"""How often the script of a flaky finding tries."""


def write_script(runner: Runner, case: Case, failure: Failure, heading: Sequence[str], *, flaky: bool) -> str:
    """A script that prints expected and actual, and exits with 0 only once the fault is gone.

    `case` is the failure's, `renamed`.
    """
    script = Source(["import numpy as np"])
    if failure.verdict in (Verdict.CRASH, Verdict.HANG):
        script.add_import("import faulthandler")
    if case.previous is not None:
        route = runner.lane.backend.nearest_route(case.previous.program, failure.route)
        _add_program(script, runner.script(case.previous.program, route))
        arguments = ", ".join(array_literal(value, script) for value in case.previous.inputs)
        script.blocks.append(f"run({arguments})  # the fault shows in the call after this one")
    _add_program(script, runner.script(case.program, failure.route))
    lines = [
        f"{name} = {array_literal(value, script)}" for name, value in zip(case.program.inputs, case.inputs)
    ]
    expectation = Expectation(case.batch)
    call = f"run({', '.join(case.program.inputs)})"
    if expectation.rejected[0]:
        lines += [line.format(call=call) for line in _MUST_RAISE]
    else:
        lines += _checked_call(
            script, case, expectation, failure, call, flaky, runner.lane.backend.time_limit
        )
    comments = [_comment(line) for line in heading]
    return (
        "\n\n".join(["\n".join(comments + _tidied(script.imports)), *script.blocks, "\n".join(lines)]) + "\n"
    )


def _comment(text: str) -> str:
    """One line. At the top of a file, Python would take `coding: name` for the file's encoding."""
    line = "".join(character if character.isprintable() else " " for character in text)
    return "# " + re.sub(r"coding(?=[:=])", "coding ", line)


def _tidied(imports: Sequence[str]) -> list[str]:
    """With the standard library's modules on one line, first."""
    standard = [line[7:] for line in imports if line[7:] in sys.stdlib_module_names]
    others = [line for line in imports if line[7:] not in (*standard, "numpy")]
    return [f"import {', '.join(sorted(standard))}"] * bool(standard) + others


_MUST_RAISE = (
    'print("expected: an exception")',
    "try:",
    '    print("actual:  ", *{call})',
    "except Exception as error:",
    '    print("actual:  ", repr(error))',
    "else:",
    "    raise SystemExit(1)",
)


def _add_program(script: Source, program: Source) -> None:
    for statement in program.imports:
        script.add_import(statement)
    latest_run = [block for block in script.blocks if "def run(" in block][-1:]
    script.blocks += [
        b for b in program.blocks if b not in (latest_run if "def run(" in b else script.blocks)
    ]


def _checked_call(
    script: Source,
    case: Case,
    expectation: Expectation,
    failure: Failure,
    call: str,
    flaky: bool,
    limit: float,
) -> list[str]:
    allowed = expectation.allowed(0)
    with np.errstate(all="ignore"):
        lines = [f"expected = [{', '.join(array_literal(part.narrowed(), script) for part in allowed)}]"]
        tests = [
            _element_test(script, lines, place, part, open_, single=len(allowed) == 1)
            for place, (part, open_) in enumerate(zip(allowed, _open_elements(expectation, failure)))
        ]
    if expectation.needs_check(0):
        node = case.program.nodes[0]
        lines += [
            f"{name} = {array_literal(b.array(), script)}" for name, b in case.program.constants.items()
        ]
        arguments = [
            "actual",
            *node.args,
            *(f"{name}={literal(value)}" for name, value in node.attrs.items()),
        ]
        check = op_named(node.op).check
        assert check is not None
        tests.append(f"all(np.all(mask) for mask in {script.quote(check)}({', '.join(arguments)}))")
    if failure.judgement.symptom is Symptom.OVERWRITE:
        inputs = f"[{', '.join(case.program.inputs)}]"
        lines.append(f"before = [array.copy() for array in {inputs}]")
        tests.append(f"[a.tobytes() for a in before] == [a.tobytes() for a in {inputs}]")
    lines.append('print("expected:", [(e.tolist(), e.dtype.name) for e in expected], flush=True)')
    if failure.verdict is Verdict.HANG:
        lines.append(f"faulthandler.dump_traceback_later({limit:g}, exit=True)")
    elif failure.verdict is Verdict.CRASH:
        lines.append("faulthandler.enable()")
        if "MemoryError" in failure.judgement.detail:
            script.add_import("import resource")
            lines.append('used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()')
            lines.append(f"resource.setrlimit(resource.RLIMIT_AS, (used + {MEMORY_ROOM},) * 2)")
    run = [
        f"actual = {call}",
        "typed = [(a.dtype, a.shape) for a in actual] == [(e.dtype, e.shape) for e in expected]",
    ]
    right = " and ".join(["typed", *filter(None, tests)])
    if flaky:
        script.add_import("import ctypes")
        run = [
            f"for attempt in range({_ATTEMPTS}):",
            "    ctypes.CDLL(None).mallopt(-6, attempt % 255 + 1)  # M_PERTURB: soils new memory",
            "    [np.full(n // 9, attempt % 255 + 1, np.uint8) for n in range(9000)]  # soils free memory",
            *(f"    {line}" for line in run),
            f"    if not ({right}):",
            "        break",
        ]
    lines += [*run, 'print("actual:  ", [(a.tolist(), a.dtype.name) for a in actual])']
    if failure.judgement.symptom is Symptom.OVERWRITE:
        lines.append(f'print("inputs before:", *before, "and after:", {", ".join(case.program.inputs)})')
    return [*lines, f"raise SystemExit(0 if {right} else 1)"]


def _open_elements(expectation: Expectation, failure: Failure) -> list[Array]:
    """Masks of what the script leaves alone: unchecked, or changed by flushing and not at fault."""
    allowed = expectation.allowed(0)
    masks = [np.array(part.error == np.inf if part.dtype in FLOATS else part.error > 0) for part in allowed]
    misses = failure.judgement.misses or [np.zeros(part.shape, bool) for part in allowed]
    for reading in expectation.other_readings(0):
        for mask, part, other, miss in zip(masks, allowed, reading, misses):
            if other.shape == part.shape:
                slight = float_format(part.dtype).tiny if part.dtype in FLOATS else 0
                same = (other.value == part.value) | (np.abs(other.value * 1.0 - part.value * 1.0) < slight)
                mask |= ~same & ~miss & (part.value == part.value)
    return masks


def _element_test(
    script: Source, lines: list[str], place: int, part: Allowed, open_: Array, *, single: bool
) -> str:
    """An expression that is true if the output is allowed. What it needs is added to `lines`."""
    if open_.all():
        return ""
    actual, expected = f"actual[{place}]", f"expected[{place}]"
    terms = [f"({actual} == {expected})"]
    if part.dtype in FLOATS:
        low, high = representable_range(part)
        if np.any((low < high) & ~open_):
            suffix = "" if single else str(place)
            lines += [
                f"low{suffix} = {array_literal(low, script)}",
                f"high{suffix} = {array_literal(high, script)}",
            ]
            terms = [f"((low{suffix} <= {actual}) & ({actual} <= high{suffix}))"]
    if np.any(part.value != part.value):
        terms.append(f"(np.isnan({actual}) & np.isnan({expected}))")
    if open_.any():
        terms.append(array_literal(open_, script))
    return f"np.all({' | '.join(terms)})" if len(terms) > 1 else f"np.all{terms[0]}"


def renamed(case: Case) -> Case:
    """With names that are Python identifiers and say what each value is."""
    program, values = case.program, case.values
    names = {name: f"x{place}" for place, name in enumerate(values)}
    if len(program.nodes) == 1:
        node = program.nodes[0]
        names |= dict(zip(node.args[::-1], op_named(node.op).operand_names(len(node.args))[::-1]))
    made = [name for node in program.nodes for name in node.out]
    names |= {name: "out" if len(made) == 1 else f"t{place}" for place, name in enumerate(made)}
    nodes = [
        Node(op, tuple(names[a] for a in args), attrs, tuple(names[o] for o in out))
        for op, args, attrs, out in program.nodes
    ]
    result = build_case(
        {names[name]: value for name, value in values.items()},
        nodes,
        [names[name] for name in program.outputs],
        [names[name] for name in program.constants],
    )
    return replace(result, previous=case.previous and renamed(case.previous))
