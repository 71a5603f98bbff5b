"""Flags of the `measure` commands that run perfkit's own kernels."""

from typing import Annotated

import typer

BackendOption = Annotated[
    str, typer.Option("--backend", metavar="auto|hip|cuda", help="auto tries HIP, then CUDA.")
]
SeedOption = Annotated[int, typer.Option("--seed", min=0, help="For inputs and samples.")]
BudgetOption = Annotated[
    float, typer.Option("--budget-ms", help="Skip what is predicted to take longer in one launch.")
]
StrategiesOption = Annotated[
    list[str] | None,
    typer.Option(
        "--strategy",
        metavar="NAME",
        help="bundle-1, bundle-10, split-k, top-10 or racing. Repeatable.",
    ),
]
