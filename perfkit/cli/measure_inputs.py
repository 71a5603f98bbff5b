"""`perfkit measure inputs`."""

from typing import Annotated

import typer

from perfkit.cli import gpu_options, options, sweep_options


def command(
    out: sweep_options.RecordOption,
    file: Annotated[
        str | None, typer.Argument(metavar="[FILE]", help="Problems whose tensors set the sizes.")
    ] = None,
    sizes_mib: Annotated[
        list[int] | None,
        typer.Option("--size-mib", min=1, help="Repeatable. Without FILE: 1, 8, 64 and 512."),
    ] = None,
    dtype: options.DtypeOption = None,
    repeats: sweep_options.RepeatsOption = 5,
    seed: gpu_options.SeedOption = 0,
    backend: gpu_options.BackendOption = "auto",
    gpus: sweep_options.GpusOption = None,
    scheduler: sweep_options.SchedulerOption = None,
    output_format: options.FormatOption = options.Format.table,
) -> None:
    """Time random inputs made on the host, and on the GPU."""
    from perfkit.cli.output import emit
    from perfkit.formats.readers import read_problems
    from perfkit.measure.inputs import measure_inputs

    medians = measure_inputs(
        None if file is None else read_problems(file),
        out=out,
        sizes_mib=sizes_mib or None,
        dtype=dtype,
        repeats=repeats,
        seed=seed,
        backend=backend,
        gpus=gpus,
        scheduler=scheduler,
    )
    emit(
        medians, output_format, brief=medians.drop(columns=["status", "reason", "device", "basis"])
    )
