"""Flags that the launch gate's commands share."""

from typing import Annotated

import typer

from perfkit.cli.options import DEVICE_HELP

BudgetOption = Annotated[float, typer.Option(help="The time that one launch may take.")]
WatchdogOption = Annotated[float, typer.Option(help="When the driver is reset: 2 s on Windows.")]
OptionalDeviceOption = Annotated[str | None, typer.Option("--device", help=DEVICE_HELP)]
GenerationOption = Annotated[
    str | None,
    typer.Option(
        metavar="untiled|tiled",
        help="MIOpen's naive kernel. The shipped fit is of the older, untiled one.",
    ),
]
