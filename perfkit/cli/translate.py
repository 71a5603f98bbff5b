"""`perfkit translate`."""

from typing import Annotated

import typer

from perfkit.cli import options


def command(
    file: options.File,
    out: Annotated[
        str | None,
        typer.Option("--out", metavar="FILE", help="Also save the commands, one a line."),
    ] = None,
    output_format: options.FormatOption = options.Format.table,
) -> None:
    """Turn rocMLIR configs into MIOpenDriver commands. A skipped one says why."""
    from perfkit.cli.output import emit
    from perfkit.drivers.translate import save_commands, translate_configs
    from perfkit.drivers.translation_summary import translation_brief

    configs = translate_configs(file)
    if out is not None:
        save_commands(configs, out, source=file)
    emit(configs, output_format, brief=translation_brief)
