"""`opconform ops` and `opconform backends`."""

import json

from ..lanes import installed_version, lane_named, registered, why_missing
from ..registry import all_ops, excluded_names
from .terminal import console, say, table


def ops_command(*, as_json: bool) -> None:
    backends = {name: lane_named(name).backend for name in registered()}
    listed = [
        {
            "name": op.name,
            "family": op.family,
            "aliases": list(op.aliases),
            "backends": [
                name for name, b in backends.items() if b.engine is None or op.name in b.lowerings.by_op
            ],
            "dtypes": list(op.dtypes),
            "summary": op.summary,
        }
        for op in all_ops().values()
    ]
    if as_json:
        print(json.dumps(listed, indent=2))
        return
    width = max(len(op["name"]) for op in listed) + 2
    defaults = [name for name, backend in backends.items() if backend.default and backend.engine]
    lines = [f"{'op':{width}}{'family':13}{' '.join(defaults)}  aliases"]
    for op in listed:
        marks = " ".join(("yes" if name in op["backends"] else "-").ljust(len(name)) for name in defaults)
        lines.append(f"{op['name']:{width}}{op['family']:13}{marks}  {', '.join(op['aliases'])}".rstrip())
    lines += ["", "Not tested:", *(f"{name}: {reason}" for name, reason in excluded_names().items())]
    print("\n".join(lines))


def backends_command(*, as_json: bool) -> None:
    from ..availability import survey_here

    listed = []
    for lane in map(lane_named, registered()):
        reason = why_missing(lane)
        present = [found.device for found, why in survey_here([lane], ()).items() if why is None]
        version = installed_version(lane.backend)
        listed.append(
            {
                "name": lane.name,
                "version": version,
                "devices": present,
                "available": not reason,
                "reason": reason,
            }
        )
    if as_json:
        print(json.dumps(listed, indent=2))
        return
    shown = table("back end", "default", "version", "devices", "route")
    for entry in listed:
        backend = lane_named(entry["name"]).backend
        devices = ", ".join(entry["devices"]) or "unavailable"
        shown.add_row(
            entry["name"], "yes" * backend.default, entry["version"] or "", devices, backend.summary
        )
    console.print(shown)
    for entry in listed:
        if entry["reason"]:
            say(f"{entry['name']}: {entry['reason']}", "yellow")
