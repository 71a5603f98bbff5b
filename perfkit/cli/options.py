"""Arguments and flags that several commands share. Cheap to import, for a quick `--help`."""

from enum import StrEnum
from typing import Annotated

import typer


class Format(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"
    markdown = "markdown"


FormatOption = Annotated[
    Format, typer.Option("--format", case_sensitive=False, help="How to print the result.")
]
Files = Annotated[
    list[str], typer.Argument(metavar="FILE...", help="Told apart by content; - is stdin.")
]
File = Annotated[str, typer.Argument(metavar="FILE", help="Told apart by content; - is stdin.")]
DEVICE_HELP = "An architecture, a product, a find-db prefix, or a file of rocminfo output."
DeviceOption = Annotated[str, typer.Option("--device", help=DEVICE_HELP)]
CalibrationOption = Annotated[
    str | None,
    typer.Option("--calibration", metavar="FILE", help="What `fit` wrote; else the shipped fit."),
]
OutOption = Annotated[str, typer.Option("--out", metavar="FILE", help="Where to write it.")]
BatchOption = Annotated[int | None, typer.Option("--batch", min=1, help="Set the batch size.")]
ImageSizeOption = Annotated[
    int | None, typer.Option("--image-size", min=1, help="Set the input's height and width.")
]
DtypeOption = Annotated[str | None, typer.Option("--dtype", help="fp32, fp16, bf16, int8, ...")]
DimsOption = Annotated[
    list[str] | None,
    typer.Option("--dim", metavar="NAME=SIZE", help="Set a symbolic ONNX dimension. Repeatable."),
]


def parse_dims(pairs: list[str] | None) -> dict[str, int]:
    dims = {}
    for pair in pairs or ():
        name, _, size = pair.rpartition("=")
        if not name or not size.isdecimal() or len(size) > 10 or int(size) < 1:
            raise typer.BadParameter(f"expected NAME=SIZE, not {pair!r}", param_hint="--dim")
        dims[name] = int(size)
    return dims
