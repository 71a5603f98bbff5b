"""`perfkit measure tuning`."""

from typing import Annotated

import typer

from perfkit.cli import gpu_options, options, sweep_options

_BRIEF = ("batch", "strategy", "inputs", "compile_s", "generate_s", "copy_s", "gpu_s", "total_s")


def command(
    out: sweep_options.RecordOption,
    file: Annotated[
        str | None, typer.Argument(metavar="[FILE]", help="A model or problems; else YOLO26m.")
    ] = None,
    batches: Annotated[
        list[int] | None, typer.Option("--batch", min=1, help="Repeatable; else the file's own.")
    ] = None,
    dtype: options.DtypeOption = None,
    strategies: gpu_options.StrategiesOption = None,
    inputs: Annotated[
        list[str] | None,
        typer.Option(
            "--inputs",
            metavar="host|device|once",
            help="Where inputs are made. Repeatable; else device for racing, host for the rest.",
        ),
    ] = None,
    candidates: Annotated[
        int | None, typer.Option("--candidates", min=1, help="Time a sample of this many of each.")
    ] = None,
    repeats: Annotated[
        int, typer.Option("--repeats", min=0, help="Further launches, to judge picks and replay.")
    ] = 16,
    budget_ms: gpu_options.BudgetOption = 500,
    seed: gpu_options.SeedOption = 0,
    backend: gpu_options.BackendOption = "auto",
    gpus: sweep_options.GpusOption = None,
    scheduler: sweep_options.SchedulerOption = None,
    output_format: options.FormatOption = options.Format.table,
) -> None:
    """Tune a workload with each strategy, timing each phase."""
    from perfkit.cli.output import emit
    from perfkit.core.problems import with_dtype
    from perfkit.formats.readers import read_problems
    from perfkit.measure.tuning import DEFAULT_STRATEGIES, measure_tuning
    from perfkit.tuning.workload import yolo_problems

    problems = yolo_problems() if file is None else read_problems(file)
    totals = measure_tuning(
        with_dtype(problems, dtype) if dtype else problems,
        out=out,
        batches=batches or None,
        strategies=strategies or DEFAULT_STRATEGIES,
        inputs=inputs or None,
        candidates=candidates,
        repeats=repeats,
        budget_ms=budget_ms,
        seed=seed,
        backend=backend,
        gpus=gpus,
        scheduler=scheduler,
    )
    emit(totals, output_format, brief=totals[[*_BRIEF, "regret_pct"]])
