"""Flags that every `measure` command shares."""

from typing import Annotated

import typer

RecordOption = Annotated[
    str,
    typer.Option("--out", metavar="FILE", help="The run record. An unfinished one is resumed."),
]
GpusOption = Annotated[
    str | None,
    typer.Option("--gpus", metavar="0,1,...", help="Run one job at a time on each of these GPUs."),
]
SchedulerOption = Annotated[
    str | None,
    typer.Option("--scheduler", metavar="ADDRESS", help="Run on this dask.distributed cluster."),
]
RepeatsOption = Annotated[
    int, typer.Option("--repeats", min=1, max=10_000, help="How many times to measure each.")
]
