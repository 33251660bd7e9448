"""Writes operators.md from the registry: `python docs/write_operators.py`."""

from collections import defaultdict
from pathlib import Path

from opconform.harness.backend import Backend
from opconform.harness.dtypes import COMPLEX, FLOATS, INTEGERS, SIGNED, UNSIGNED
from opconform.harness.lanes import lane_named, registered
from opconform.harness.lowering import DEFAULT
from opconform.harness.op import REQUIRED, Op
from opconform.harness.registry import all_ops, excluded_names

PAGE = Path(__file__).with_name("operators.md")

INTRODUCTION = """# Operators

`python docs/write_operators.py` writes this page from the registry. `--op` takes any name or alias below.

An op is **native** in a back end that has it, and **composed** where its users would put it together from two
or three others. A back end may still decline a dtype or an attribute; a run gives the reason for each.
Sequences reach kernels as tuples, and `axis=None` means every axis.
"""

GROUPS = {"floats": FLOATS, "integers": INTEGERS, "signed": SIGNED, "unsigned": UNSIGNED, "complex": COMPLEX}


def table(*rows: list[str]) -> str:
    lines = ["| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |" for row in rows]
    return "\n".join([lines[0], "|" + "---|" * len(rows[0]), *lines[1:]]) + "\n"


def support(backend: Backend, op: Op) -> str:
    lowerings = backend.lowerings.by_op.get(op.name, [])
    return "-" if not lowerings else "composed" if all(each.composed for each in lowerings) else "native"


def dtypes(op: Op) -> str:
    left, names = list(op.dtypes), []
    for name, group in GROUPS.items():
        if set(group) <= set(left):
            names.append(name)
            left = [dtype for dtype in left if dtype not in group]
    return ", ".join(names + left)


def signature(op: Op) -> str:
    attrs = [
        name if attr.default is REQUIRED else f"{name}={attr.default!r}" for name, attr in op.attrs.items()
    ]
    parts = [", ".join(op.operands.split()), ", ".join(attrs)]
    return f"`{op.name}({'; '.join(filter(None, parts))})`"


def family_section(family: str, ops: list[Op], defaults: dict[str, Backend]) -> str:
    rows = [
        [
            signature(op) + "".join(f"<br>{alias}" for alias in op.aliases),
            op.summary,
            dtypes(op),
            *(support(backend, op) for backend in defaults.values()),
        ]
        for op in ops
    ]
    return f"## {family}\n\n" + table(["op and aliases", "meaning", "dtypes", *defaults], *rows)


def backend_section(name: str, backend: Backend) -> str:
    by_reason = defaultdict(list)
    for op in all_ops():
        if op not in backend.lowerings.by_op:
            by_reason[backend.gap(op)].append(op)
    for dtype, reason in backend.missing_dtypes.items():
        by_reason[reason].append(dtype)
    lines = [f"- No {', '.join(f'`{op}`' for op in ops)}: {reason}" for reason, ops in by_reason.items()]
    for op, lowerings in sorted(backend.lowerings.by_op.items()):
        if named := [lowering.name for lowering in lowerings if lowering.name != DEFAULT]:
            lines.append(f"- `{op}` has the named lowerings {', '.join(named)}")
        lines += dict.fromkeys(f"- `{op}`: {lowering.note}" for lowering in lowerings if lowering.note)
    return f"### {name}\n\n" + "\n".join(lines) + "\n"


def page() -> str:
    ours = [name for name, target in registered().items() if target.startswith("opconform.")]
    backends = {name: backend for name in ours if (backend := lane_named(name).backend).engine}
    defaults = {name: backend for name, backend in backends.items() if backend.default}
    ops = list(all_ops().values())
    kinds = ("native", "composed", "-")
    counts = [
        [name, *(str(sum(support(backend, op) == kind for op in ops)) for kind in kinds)]
        for name, backend in backends.items()
    ]
    families = dict.fromkeys(op.family for op in ops)
    # Routes that share a table share its gaps.
    tables = defaultdict(list)
    for name, backend in backends.items():
        tables[id(backend.lowerings)].append(name)
    excluded = "".join(f"- `{name}`: {reason}\n" for name, reason in excluded_names().items())
    sections = [
        INTRODUCTION,
        table(["back end", "native", "composed", f"none, of {len(ops)}"], *counts),
        *(family_section(family, [op for op in ops if op.family == family], defaults) for family in families),
        f"## Names that are not tested\n\n{excluded}",
        "## Gaps and named lowerings\n",
        *(backend_section(", ".join(names), backends[names[0]]) for names in tables.values()),
    ]
    return "\n".join(sections)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
