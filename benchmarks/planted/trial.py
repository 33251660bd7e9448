"""Puts kernels through a run at default settings, as a user's own would go."""

import warnings
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, TypeAlias

from opconform.harness.campaign import Campaign
from opconform.harness.findings import Finding
from opconform.harness.pool import LocalPool
from opconform.harness.request import Request

from .kernel import Kernel

Packed: TypeAlias = dict[str, dict[str, Kernel]]
"""Kernels by back end and op."""

_HEADER = f"""import sys

from opconform.harness import Backend

sys.path.insert(0, {str(Path(__file__).resolve().parents[1])!r})
from planted import KERNELS

"""


class Sighting(NamedTuple):
    finding: Finding
    script: Path


def packed(kernels: Sequence[Kernel]) -> Packed:
    """Kernels of different ops share a back end, because each back end costs a process."""
    backends: Packed = defaultdict(dict)
    placed: Counter[str] = Counter()
    for kernel in kernels:
        backends[f"planted{placed[kernel.op]}"][kernel.op] = kernel
        placed[kernel.op] += 1
    return backends


def _write_backends(file: Path, backends: Packed, dtypes: Sequence[str]) -> None:
    text = _HEADER
    for name, kernels in backends.items():
        table = "".join(f"    {op!r}: KERNELS[{kernel.name!r}].function,\n" for op, kernel in kernels.items())
        text += f"{name} = Backend.from_functions({name!r}, {{\n{table}}}, dtypes={list(dtypes)})\n"
    file.write_text(text)


def sightings(kernels: Sequence[Kernel], seed: int, out: Path, jobs: int = 1) -> dict[str, list[Sighting]]:
    """The findings on each kernel, by its name. Those of the same dtypes share a run under `out`."""
    out.mkdir(parents=True)
    found: dict[str, list[Sighting]] = {kernel.name: [] for kernel in kernels}
    for dtypes in dict.fromkeys(kernel.dtypes for kernel in kernels):
        backends = packed([kernel for kernel in kernels if kernel.dtypes == dtypes])
        run, file = out / "-".join(dtypes), out / f"{'_'.join(dtypes)}_kernels.py"
        _write_backends(file, backends, dtypes)
        specs = tuple(f"{file}:{name}" for name in backends)
        campaign = Campaign(Request(backends=specs, dtypes=dtypes, devices=("cpu",), seed=seed))
        campaign.begin(run)
        campaign.run(LocalPool(jobs, campaign.selection.lanes), jobs)
        for problem in campaign.shortfalls():
            warnings.warn(f"{run}: {problem}", RuntimeWarning, stacklevel=2)
        for finding in campaign.ledger.findings:
            script = run / "findings" / finding.id / "repro.py"
            found[backends[finding.backend][finding.op].name].append(Sighting(finding, script))
    return found
