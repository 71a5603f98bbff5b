"""`perfkit notebooks`."""

from typing import Annotated

import typer

from perfkit.cli import options


def command(
    folder: Annotated[str, typer.Argument(metavar="DIR")],
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace edited copies.")] = False,
    output_format: options.FormatOption = options.Format.table,
) -> None:
    """Copy the notebooks out, to edit in JupyterLab."""
    from perfkit.cli.output import emit
    from perfkit.report.notebooks import copy_notebooks

    emit(copy_notebooks(folder, overwrite=overwrite), output_format)
