"""`perfkit devices`."""

from typing import Annotated

import typer

from perfkit.cli.options import DEVICE_HELP, Format, FormatOption


def command(
    device: Annotated[str | None, typer.Option("--device", help=DEVICE_HELP)] = None,
    budget_ms: Annotated[float, typer.Option(help="The time that one launch may take.")] = 1000,
    output_format: FormatOption = Format.table,
) -> None:
    """List the known GPUs, each with upstream's MAC limit."""
    from perfkit.cli.output import emit
    from perfkit.gate.device_limits import list_devices

    table = list_devices(device=device, budget_ms=budget_ms)
    brief = table[["name", "arch", "compute_units", "wavefront", "clock_mhz"]].assign(
        limit_gmac=table["limit_gmac"].map("{:.2f}".format)
    )
    emit(table, output_format, brief=brief)
