"""`perfkit measure migraphx`."""

from typing import Annotated

import typer

from perfkit.cli import driver_options, options, sweep_options


def command(
    model: Annotated[str, typer.Argument(metavar="FILE", help="The model, such as model.onnx.")],
    out: sweep_options.RecordOption,
    driver: driver_options.DriverOption = None,
    repeats: sweep_options.RepeatsOption = 1,
    batch: Annotated[
        list[int] | None, typer.Option(min=1, help="Repeatable; by default 1, 2, 4, 8, 16 and 32.")
    ] = None,
    bundle: Annotated[
        list[int] | None, typer.Option(min=1, help="Repeatable; by default 1 and 10.")
    ] = None,
    perf: Annotated[bool, typer.Option("--perf", help="Also time each compiled program.")] = False,
    dtype: options.DtypeOption = None,
    dim: options.DimsOption = None,
    driver_arg: Annotated[
        list[str] | None,
        typer.Option(metavar="WORD", help="Pass a word, such as --exhaustive-tune. Repeatable."),
    ] = None,
    env: driver_options.EnvOption = None,
    timeout_s: driver_options.TimeoutOption = 7200,
    device: driver_options.GpuNameOption = None,
    gpus: sweep_options.GpusOption = None,
    scheduler: sweep_options.SchedulerOption = None,
    output_format: options.FormatOption = options.Format.table,
) -> None:
    """Time cold MIGraphX compiles over batches and bundles."""
    from perfkit.cli.output import emit
    from perfkit.drivers.run_outcomes import views
    from perfkit.measure.migraphx import PUBLISHED_BUNDLES, measure_migraphx
    from perfkit.measure.migraphx_summary import by_batch_and_bundle
    from perfkit.tuning.assumptions import PUBLISHED_BATCHES

    results = measure_migraphx(
        model,
        out=out,
        driver=driver,
        repeats=repeats,
        batches=batch or PUBLISHED_BATCHES,
        bundles=bundle or PUBLISHED_BUNDLES,
        perf=perf,
        dtype=dtype,
        dims=options.parse_dims(dim),
        driver_args=driver_arg or (),
        env=driver_options.parse_env(env),
        timeout_s=timeout_s,
        device=device,
        gpus=gpus,
        scheduler=scheduler,
    )
    emit(results, output_format, **views(results, by_batch_and_bundle(results)))
