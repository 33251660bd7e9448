"""Tables of what `opconform bench` measured."""

from collections.abc import Sequence
from functools import cached_property
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from ..harness.bench.records import BenchDirectory
from ..harness.dtypes import FLOATS, bits
from ..harness.lanes import lane_label

WORKLOAD = ["op", "dtype", "shapes", "attrs"]
LANE = ["backend", "device"]

CLIFF = 3
"""How many times slower per element makes a cliff."""


class Bench:
    """One stored bench."""

    def __init__(self, path: str | PathLike[str]) -> None:
        self.directory = BenchDirectory.open(Path(path))
        self.info = self.directory.info()
        self.name = self.info.name

    @cached_property
    def rows(self) -> pd.DataFrame:
        return self.directory.table().to_pandas()


def is_bench(path: Path) -> bool:
    return (path / "bench.json").exists()


def benches_in(paths: Sequence[Path]) -> list[Bench]:
    """Oldest first."""
    distinct = {path.resolve(): path for path in paths}.values()
    return sorted(map(Bench, distinct), key=lambda bench: bench.info.started.timestamp())


def timings(bench: Bench) -> pd.DataFrame:
    """Every timing, with its rate, and its rank and ratio to the fastest back end on the same device."""
    table = bench.rows.drop(columns=["round_seconds", "control_seconds"])
    seconds = table["median_seconds"]
    rivals = table.groupby([*WORKLOAD, "device"])["median_seconds"]
    return table.assign(
        rank=rivals.rank(method="min"),
        ratio=seconds / rivals.transform("min"),
        gflops=table["flops"] / seconds / 1e9,
        gigabytes_per_second=table["bytes"] / seconds / 1e9,
    )


def _timed(bench: Bench) -> pd.DataFrame:
    return timings(bench).dropna(subset="median_seconds")


def _geometric_means(table: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """Of `ratio`, with the number of rows behind each."""
    logs = table.assign(ratio=np.log(table["ratio"].to_numpy(float)))
    means = logs.groupby(keys).agg(ratio=("ratio", "mean"), count=("ratio", "size")).reset_index()
    return means.assign(ratio=np.exp(means["ratio"].to_numpy(float)))


def op_ratios(bench: Bench) -> pd.DataFrame:
    """For each op, the geometric mean over its workloads of the ratio to the fastest back end."""
    return _geometric_means(_timed(bench), ["op", *LANE]).rename(columns={"count": "workloads"})


def overall(bench: Bench) -> pd.DataFrame:
    """The geometric mean over ops, from the workloads that every back end on the device got right."""
    table = _timed(bench)
    rivals = table.groupby([*WORKLOAD, "device"])["backend"].transform("size")
    shared = table.loc[rivals == table.groupby("device")["backend"].transform("nunique")]
    means = _geometric_means(_geometric_means(shared, ["op", *LANE]), LANE)
    totals = table.groupby(LANE).agg(
        timed=("ratio", "size"),
        fastest=("rank", lambda ranks: int((ranks == 1).sum())),
        compile_seconds=("compile_seconds", "median"),
        first_call_seconds=("first_call_seconds", "median"),
    )
    merged = totals.reset_index().merge(means.rename(columns={"count": "shared_ops"}), how="left", on=LANE)
    return merged.fillna({"shared_ops": 0}).astype({"shared_ops": int}).sort_values(["device", "ratio"])


def against_cpu(bench: Bench) -> pd.DataFrame:
    """Each timing on another device, beside that of the same back end on the CPU."""
    table = _timed(bench).loc[:, [*WORKLOAD, *LANE, "median_seconds"]]
    on_cpu = table["device"] == "cpu"
    cpu = table.loc[on_cpu].drop(columns="device").rename(columns={"median_seconds": "cpu_seconds"})
    pairs = table.loc[~on_cpu].merge(cpu, on=[*WORKLOAD, "backend"])
    return pairs.assign(speedup=pairs["cpu_seconds"] / pairs["median_seconds"])


def cliffs(bench: Bench) -> pd.DataFrame:
    """Where a neighbouring shape or a narrower dtype is several times slower per element, or per FLOP."""
    table = _timed(bench)
    table = table.assign(
        work=table["flops"].fillna(table["elements"]),
        # Neighbours' attributes may differ in a size, and in nothing else.
        form=(table["shapes"] + table["attrs"]).str.replace(r"\d+", "", regex=True),
        width=table["dtype"].map(bits),
        is_float=table["dtype"].isin(FLOATS),
    )

    def paired(*same: str) -> pd.DataFrame:
        return table.merge(table, on=["op", *LANE, *same], suffixes=("", "_other"))

    shapes = paired("dtype", "source", "name", "form")
    shapes = shapes.loc[(shapes["work"] / shapes["work_other"]).between(0.5, 2)]
    dtypes = paired("shapes", "attrs", "is_float")
    dtypes = dtypes.loc[dtypes["width"] < dtypes["width_other"]]
    pairs = pd.concat(
        [
            shapes.assign(kind="shape", beside=shapes["shapes_other"]),
            dtypes.assign(kind="dtype", beside=dtypes["dtype_other"]),
        ]
    )
    scale = pairs["work_other"] / pairs["work"]
    pairs = pairs.assign(ratio=scale * pairs["median_seconds"] / pairs["median_seconds_other"])
    steep = (pairs["ratio"] >= CLIFF) & (scale * pairs["low_seconds"] > pairs["high_seconds_other"])
    found = pairs.loc[steep, [*WORKLOAD, *LANE, "kind", "beside", "median_seconds", "ratio"]]
    return found.sort_values("ratio", ascending=False, ignore_index=True)


def speed_trends(benches: Sequence[Bench]) -> pd.DataFrame:
    """For each bench and lane, the geometric mean of its times over their first, corrected by the control."""
    parts = [
        bench.rows.assign(place=place, threads=bench.info.request.threads)
        for place, bench in enumerate(benches)
    ]
    table = pd.concat(parts, ignore_index=True).dropna(subset="median_seconds")
    control = table["control_seconds"].map(np.median).where(table["device"] == "cpu", 1)
    table = table.assign(cost=table["median_seconds"] / control.astype(float))
    first = table.groupby([*WORKLOAD, *LANE, "threads"])["cost"].transform("first")
    means = _geometric_means(table.assign(ratio=table["cost"] / first), ["place", *LANE])
    return means.rename(columns={"count": "workloads"}).assign(
        started=[benches[place].name for place in means["place"]],
        version=[benches[p].info.versions.get(name, "") for p, name in zip(means["place"], means["backend"])],
    )


def lanes_of(table: pd.DataFrame) -> list[str]:
    return list(map(lane_label, table["backend"], table["device"]))


def speed_tables(benches: Sequence[Bench]) -> dict[str, pd.DataFrame]:
    """Of the last bench, each under the name of the function that makes it."""
    if not benches:
        return {}
    found = {
        table.__name__: table(benches[-1]) for table in (timings, op_ratios, overall, against_cpu, cliffs)
    }
    return found | ({"speed_trends": speed_trends(benches)} if len(benches) > 1 else {})
