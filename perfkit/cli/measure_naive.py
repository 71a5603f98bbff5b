"""`perfkit measure naive`."""

from typing import Annotated

import typer

from perfkit.cli import gpu_options, options, sweep_options


def command(
    out: sweep_options.RecordOption,
    file: Annotated[
        str | None, typer.Argument(metavar="[FILE]", help="Problems; else a calibration set.")
    ] = None,
    repeats: sweep_options.RepeatsOption = 3,
    budget_ms: gpu_options.BudgetOption = 500,
    seed: gpu_options.SeedOption = 0,
    backend: gpu_options.BackendOption = "auto",
    gpus: sweep_options.GpusOption = None,
    scheduler: sweep_options.SchedulerOption = None,
    output_format: options.FormatOption = options.Format.table,
) -> None:
    """Time perfkit's naive convolution, safely, for `fit launch`."""
    from perfkit.cli.output import emit
    from perfkit.core.problem_keys import problem_labels
    from perfkit.formats.readers import read_problems
    from perfkit.measure.naive import measure_naive

    timings = measure_naive(
        None if file is None else read_problems(file),
        out=out,
        repeats=repeats,
        budget_ms=budget_ms,
        seed=seed,
        backend=backend,
        gpus=gpus,
        scheduler=scheduler,
    )
    longest = timings.sort_values("ms", ascending=False, na_position="first")
    longest = longest.drop_duplicates("problem")
    labels = problem_labels(longest)
    brief = longest[["problem", "gmac", "ms", "status"]].assign(problem=labels)
    emit(timings, output_format, brief=brief.rename(columns={"ms": "longest_ms"}), max_rows=20)
