"""Flags of the commands that run MIOpenDriver or migraphx-driver."""

from typing import Annotated

import typer

DriverOption = Annotated[
    str | None,
    typer.Option("--driver", metavar="PATH", help="Else it is sought on the PATH and under ROCm."),
]
EnvOption = Annotated[
    list[str] | None,
    typer.Option("--env", metavar="KEY=VALUE", help="Set a variable for the driver. Repeatable."),
]
TimeoutOption = Annotated[
    float, typer.Option("--timeout", metavar="SECONDS", help="End and fail a longer run.")
]
GpuNameOption = Annotated[
    str | None,
    typer.Option("--device", help="The GPU's name; else it is taken from the driver or rocminfo."),
]


def parse_env(pairs: list[str] | None) -> dict[str, str]:
    variables: dict[str, str] = {}
    for pair in pairs or ():
        name, equals, value = pair.partition("=")
        if not (name and equals):
            raise typer.BadParameter(f"expected KEY=VALUE, not {pair!r}", param_hint="--env")
        if variables.setdefault(name, value) != value:
            message = f"{name} is set twice; measure each value to its own --out, then compare them"
            raise typer.BadParameter(message, param_hint="--env")
    return variables
