"""How many planted faults does a default run find, and how many right kernels does it flag?

    python benchmarks/planted_faults.py --seeds 0 1 2 3 4

It exits 1 if a seed finds under 98% of the faults, or flags a right kernel.
"""

import argparse
import fnmatch
import statistics
import sys
import tempfile
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TypeAlias

import numpy as np
from planted import KERNELS
from planted.kernel import Kernel
from planted.tolerances import TOLERANCES, Comparison, compare
from planted.trial import Sighting, sightings

from opconform.harness.registry import op_named

LEAST_SHARE = 0.98

Runs: TypeAlias = dict[int, dict[str, list[Sighting]]]
"""Findings by seed and kernel."""


def _row(label: str, cells: Iterable[object]) -> None:
    print(f"  {label:<16}" + "".join(f"{cell!s:>10}" for cell in cells))


def _tally(kernels: Sequence[Kernel], flagged: set[str]) -> str:
    return f"{sum(kernel.name in flagged for kernel in kernels)}/{len(kernels)}"


def _flagged(run: dict[str, list[Sighting]]) -> set[str]:
    return {name for name, seen in run.items() if seen}


def _causes(seen: Sequence[Sighting]) -> str:
    return "; ".join(f"{s.finding.verdict} ({', '.join(s.finding.cause)})" for s in seen) or "nothing"


def show_rates(title: str, kernels: Sequence[Kernel], runs: Runs, others: Sequence[Comparison]) -> None:
    print(f"\n{title}")
    _row("seed", runs)
    _row("opconform", (_tally(kernels, _flagged(run)) for run in runs.values()))
    for family in sorted({op_named(kernel.op).family for kernel in kernels}):
        members = [kernel for kernel in kernels if op_named(kernel.op).family == family]
        _row(f"  {family}", (_tally(members, _flagged(run)) for run in runs.values()))
    for tool in TOLERANCES if others else ():
        _row(tool, (_tally(kernels, other.flagged[tool]) for other in others))
    for kernel in kernels:
        for seed, run in runs.items():
            if bool(run[kernel.name]) != kernel.wrong:
                print(f"  seed {seed}, {kernel.name}: {_causes(run[kernel.name])}")


def show_findings(faults: Sequence[Kernel], runs: Runs) -> None:
    seen = [run[fault.name] for run in runs.values() for fault in faults if run[fault.name]]
    if not seen:
        return
    print("\nFindings")
    counts = sorted(Counter(map(len, seen)).items())
    print("  per fault found: " + ", ".join(f"{count} in {n / len(seen):.1%}" for count, n in counts))
    ids = [{(fault.name, s.finding.id) for fault in faults for s in run[fault.name]} for run in runs.values()]
    if len(ids) > 1:
        pairs = [len(a & b) / max(len(a | b), 1) for i, a in enumerate(ids) for b in ids[:i]]
        common = len(set.intersection(*ids)) / len(set.union(*ids))
        print(f"  ids common to all seeds: {common:.1%}; to the least alike two: {min(pairs):.1%}")
    everything = [sighting for some in seen for sighting in some]
    lines = statistics.median(len(s.script.read_text().splitlines()) for s in everything)
    elements = statistics.median(s.finding.elements for s in everything)
    print(f"  median script: {lines:g} lines, {elements:g} input elements")
    for fault in faults:
        by_seed = {seed: run[fault.name] for seed, run in runs.items() if run[fault.name]}
        if len({s.finding.id for some in by_seed.values() for s in some}) > 1:
            print(f"  {fault.name} has several ids")
            for seed, some in by_seed.items():
                print(f"    seed {seed}: {_causes(some)}")


def show_sizes(sizes: Sequence[int]) -> None:
    print("\nElements in a program's largest tensor")
    percentiles = (10, 25, 50, 75, 90, 99, 100)
    _row("percentile", percentiles)
    _row("elements", np.percentile(sizes, percentiles, method="nearest"))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--kernels", nargs="+", default=["*"], metavar="GLOB", help="such as 'softmax/*'")
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--out", type=Path, help="keep the runs in this new folder")
    parser.add_argument("--no-tolerances", action="store_true", help="leave out the other tools' tolerances")
    options = parser.parse_args()
    kernels = [k for k in KERNELS.values() if any(fnmatch.fnmatch(k.name, glob) for glob in options.kernels)]
    if not kernels:
        parser.error("no kernel matches")
    faults, right = [k for k in kernels if k.wrong], [k for k in kernels if not k.wrong]
    seeds = list(dict.fromkeys(options.seeds))
    with tempfile.TemporaryDirectory() as scratch:
        out = options.out or Path(scratch)
        runs = {seed: sightings(kernels, seed, out / f"seed-{seed}", options.jobs) for seed in seeds}
        others = [] if options.no_tolerances else [compare(kernels, seed) for seed in seeds]
        show_rates("Faults found", faults, runs, others)
        show_rates("Right kernels flagged", right, runs, others)
        show_findings(faults, runs)
    if others:
        show_sizes([size for other in others for size in other.sizes])
    found = min(sum(bool(run[fault.name]) for fault in faults) for run in runs.values())
    flagged = any(run[kernel.name] for run in runs.values() for kernel in right)
    return int(flagged or found < LEAST_SHARE * len(faults))


if __name__ == "__main__":
    sys.exit(main())
