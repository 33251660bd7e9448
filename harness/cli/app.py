"""The commands and their options."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, Typer

from .options import (
    Backends,
    Devices,
    Dims,
    Dtypes,
    Families,
    Format,
    ModelFile,
    ModelInputs,
    Ops,
    Out,
    Seed,
    TextOrJson,
)

app = Typer(
    help="Differential testing and conformance for tensor operators.\n\n"
    "Exit status: 0 nothing new, 1 a finding that is not in the baseline, 2 bad usage or input, "
    "3 it could not do what was asked, 130 interrupted.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


@app.command()
def run(
    ops: Ops = None,
    families: Families = None,
    backends: Backends = None,
    dtypes: Dtypes = None,
    devices: Devices = None,
    model: ModelFile = None,
    inputs: ModelInputs = None,
    dims: Dims = None,
    seed: Seed = None,
    examples: Annotated[int | None, Option(metavar="N", help="Programs per op and dtype.")] = None,
    budget: Annotated[str | None, Option(metavar="TIME", help="Run for this long, as in 90s or 10m.")] = None,
    nodes: Annotated[
        int | None, Option(metavar="N", help="The most ops in a program.", show_default="1")
    ] = None,
    baseline: Annotated[
        str | None, Option(metavar="FILE", help="Known findings, which do not fail the run.")
    ] = None,
    shard: Annotated[str | None, Option(metavar="I/N", help="Run only part I of N, counted from 1.")] = None,
    jobs: Annotated[
        int | None, Option(metavar="N", min=1, help="Workers.", show_default="one per core")
    ] = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
    ] = None,
    out: Out = None,
    resume: Annotated[Path | None, Option(metavar="DIR", help="Finish an interrupted run.")] = None,
) -> None:
    """Draw cases, run them on every back end, and report the faults."""
    options = dict(locals())
    from .run import run_command

    raise Exit(run_command(**options))


@app.command()
def repro(
    case: Annotated[str, Argument(metavar="CASE.json|FINDING_ID")],
    backends: Backends = None,
    devices: Devices = None,
    run: Annotated[
        Path | None, Option(metavar="DIR", help="The finding's run.", show_default="the newest")
    ] = None,
    format: Format = TextOrJson.TEXT,
) -> None:
    """Run one case, and show each back end's answer beside the allowed range."""
    from .repro import repro_command

    raise Exit(repro_command(case, backends or [], devices or [], run, as_json=format is TextOrJson.JSON))


@app.command()
def bench(
    ops: Ops = None,
    families: Families = None,
    backends: Backends = None,
    dtypes: Dtypes = None,
    devices: Devices = None,
    seed: Seed = None,
    examples: Annotated[
        int | None, Option(metavar="N", help="Drawn shapes per op and dtype.", show_default="1")
    ] = None,
    budget: Annotated[str | None, Option(metavar="TIME", help="Go on for this long, as in 10m.")] = None,
    model: ModelFile = None,
    inputs: ModelInputs = None,
    dims: Dims = None,
    threads: Annotated[int | None, Option(metavar="N", help="For each back end.", show_default="1")] = None,
    compare: Annotated[
        Path | None, Option(metavar="DIR", help="Repeat this bench, and exit 1 on a confirmed slowdown.")
    ] = None,
    out: Out = None,
) -> None:
    """Time ops at the shapes of real models and at large drawn ones, on every back end."""
    options = dict(locals())
    from .bench import bench_command

    raise Exit(bench_command(**options))


class ReportFormat(StrEnum):
    HTML = "html"
    MARKDOWN = "markdown"
    CSV = "csv"
    JUNIT = "junit"


@app.command()
def report(
    directories: Annotated[list[Path], Argument(metavar="DIR...")],
    format: Annotated[ReportFormat, Option("--format")] = ReportFormat.HTML,
    out: Annotated[Path | None, Option(metavar="PATH", help="Where to write it.")] = None,
) -> None:
    """Render a run; or merge shards, or show the history of several runs."""
    from .report import report_command

    report_command(directories, str(format), out)


@app.command()
def diff(
    old: Annotated[Path, Argument(metavar="OLD_DIR")],
    new: Annotated[Path, Argument(metavar="NEW_DIR")],
    format: Format = TextOrJson.TEXT,
) -> None:
    """List the findings that are new, known, fixed and not retested between two runs."""
    from .changes import diff_command

    raise Exit(diff_command(old, new, as_json=format is TextOrJson.JSON))


@app.command()
def accept(
    directory: Annotated[Path, Argument(metavar="DIR")],
    baseline: Annotated[Path, Option(metavar="FILE", help="The baseline to create or renew.")],
) -> None:
    """Enter a run's findings in a baseline, and drop those that it saw fixed."""
    from .changes import accept_command

    accept_command(directory, baseline)


@app.command()
def ops(format: Format = TextOrJson.TEXT) -> None:
    """List the canonical ops, their aliases and the back ends that lower them."""
    from .listings import ops_command

    ops_command(as_json=format is TextOrJson.JSON)


@app.command()
def backends(format: Format = TextOrJson.TEXT) -> None:
    """List the back ends, and say how to install those that are missing."""
    from .listings import backends_command

    backends_command(as_json=format is TextOrJson.JSON)
