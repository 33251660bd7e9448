"""What results depend on, besides the frameworks."""

import os
import platform
import re
from functools import cache
from importlib import metadata
from pathlib import Path

from .files import Record


class Machine(Record):
    host: str
    cpu: str
    vector_extensions: list[str]
    cores: int
    platform: str
    versions: dict[str, str]
    """Of Python, opconform and the libraries that draw and judge."""


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def this_machine() -> Machine:
    listing = Path("/proc/cpuinfo")
    text = listing.read_text() if listing.exists() else ""
    model = re.search(r"^model name\s*: (.*)", text, re.MULTILINE)
    libraries = {name: metadata.version(name) for name in ("opconform", "numpy", "hypothesis", "ml_dtypes")}
    return Machine(
        host=platform.node(),
        cpu=model[1] if model else platform.machine(),
        vector_extensions=sorted(
            set(re.findall(r"\b(avx2|avx512f|avx512_bf16|avx512_fp16|amx_tile|asimd|sve)\b", text))
        ),
        cores=usable_cores(),
        platform=f"{platform.system()} {platform.machine()}",
        versions={"python": platform.python_version(), **libraries},
    )
