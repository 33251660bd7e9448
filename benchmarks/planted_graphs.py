"""Are planted fusion faults found as short chains, and are right kernels left alone in graphs?

    python benchmarks/planted_graphs.py --seeds 0 1 2

It exits 1 if a fault is missed, a right back end is flagged, or under 80% of the elements are checked.
"""

import argparse
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from planted import fusions

from opconform.harness.campaign import Campaign
from opconform.harness.findings import Finding
from opconform.harness.pool import LocalPool
from opconform.harness.request import Request

NODES = 5
LEAST_CHECKED = 0.8


def run(
    backends: Sequence[str], out: Path, jobs: int = 1, nodes: int = NODES, **options: Any
) -> list[Finding]:
    specs = tuple(f"{fusions.__file__}:{name}" for name in backends)
    campaign = Campaign(Request(backends=specs, devices=("cpu",), nodes=nodes, **options))
    campaign.begin(out)
    campaign.run(LocalPool(jobs, campaign.selection.lanes), jobs)
    if problems := campaign.shortfalls():
        raise RuntimeError(f"{out}: {'; '.join(problems)}")
    return campaign.ledger.findings


def longest_programs(out: Path) -> tuple[int, float]:
    """The number of programs with the most nodes, and the share of their elements that was checked."""
    rows = pd.read_parquet(out / "results.parquet")
    rows = rows[rows["op"].astype(str).str.count(r"\+") == NODES - 1]
    return len(set(rows["program_id"])), sum(rows["checked_elements"]) / sum(rows["elements"])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    parser.add_argument("--examples", type=int)
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    good = True
    for seed in options.seeds:
        with tempfile.TemporaryDirectory() as folder:
            right, wrong = Path(folder, "right"), Path(folder, "wrong")
            settings = {"jobs": options.jobs, "seed": seed, "examples": options.examples}
            names = [backend.name for backend in fusions.RIGHT]
            dtypes = ("float16", "bfloat16", "float32", "float64", "int32", "bool")
            flagged = run(names, right, dtypes=dtypes, **settings)
            programs, checked = longest_programs(right)
            print(f"seed {seed}: {len(flagged)} findings on right back ends;", end=" ")
            print(f"{programs} programs of {NODES} nodes, with {checked:.1%} of their elements checked")
            for finding in flagged:
                print(f"  {finding.id}: {finding.summary}")
            good &= not flagged and checked >= LEAST_CHECKED
            findings = run(list(fusions.FAULTS), wrong, dtypes=("float32", "int32", "bool"), **settings)
            for name, ops in fusions.FAULTS.items():
                chains = sorted(sorted({tuple(f.ops) for f in findings if f.backend == name}), key=len)
                good &= bool(chains) and all(len(chain) > 1 and set(ops) <= set(chain) for chain in chains)
                print(f"  {name}: {len(chains)} chains", *("+".join(chain) for chain in chains[:3]))
    return 0 if good else 1


if __name__ == "__main__":
    sys.exit(main())
