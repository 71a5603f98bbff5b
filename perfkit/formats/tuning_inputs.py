"""What the cost model is given: a model to estimate, and tuning times to fit."""

import os
from collections.abc import Mapping, Sequence

import pandas as pd

from perfkit.core.errors import InputError
from perfkit.core.shipped import shipped_file
from perfkit.formats import run_record
from perfkit.formats.contents import Contents
from perfkit.formats.detect import joined, read_contents
from perfkit.formats.readers import folder_files, read_problems
from perfkit.formats.source import Source, open_source
from perfkit.formats.table_header import match_header
from perfkit.formats.tables import Column, load_grid, seen, select_columns
from perfkit.formats.text import head_text

_WALL_WORDS = ("wall_time", "compile", "compile_time", "total", "elapsed")
_COLUMNS = (
    Column("batch", ("batch_size", "bs", "n"), whole=True),
    Column("bundle", ("bundle_size", "MIGRAPHX_BENCHMARKING_BUNDLE"), whole=True),
    Column("seconds", ("gpu", "gpu_time", "time", "tuning", "duration"), "s", fallible=True),
    Column("wall", _WALL_WORDS, "s", fallible=True),
    Column("nruns", ("MIGRAPHX_BENCHMARKING_NRUNS",), whole=True),
    *(Column(name, numeric=False) for name in ("phase", "status", "device", "basis")),
)


def read_workload(
    file: str | None,
    *,
    batches: Sequence[int],
    image_size: int | None,
    dtype: str | None,
    dims: Mapping[str, int],
) -> pd.DataFrame | None:
    """A model's problems; None for the built-in one as it was published."""
    if file is None:
        if not (image_size or dtype or dims):
            return None
        file, dtype = str(shipped_file("yolo26m-convs.csv")), dtype or "fp16"
    batch = batches[0] if batches else None  # a symbolic batch needs some size to be read at all
    return read_problems(file, batch=batch, image_size=image_size, dtype=dtype, dims=dims)


def read_tuning_runs(paths: Sequence[str]) -> Contents:
    """All of a record or log. A table of batch, bundle and seconds stands in for the phases."""
    found = []
    for path in paths:
        for file in folder_files(path) if os.path.isdir(path) else [path]:
            with open_source(file) as source:
                found.append(_read_runs(source))
                found[-1].phases = found[-1].phases.assign(source=source.name)
    if len({"phase" in contents.phases for contents in found}) > 1:
        raise InputError("give either tables of batch, bundle and seconds, or records and logs")
    runs = Contents()
    for name in ("problems", "phases", "results"):
        tables = [table for each in found if (table := getattr(each, name)) is not None]
        setattr(runs, name, joined(tables) if tables else None)
    return runs


def _read_runs(source: Source) -> Contents:
    if run_record.matches(head_text(source)):
        return read_contents(source, "phases")
    grid = load_grid(source, _score)
    if grid is None or not _score(grid.header):
        try:
            return read_contents(source, "phases")
        except InputError:
            expected = "a table of batch, bundle and seconds, a run record or a compile log"
            raise InputError(f"expected {expected}; {seen(source, grid)}", source.name) from None
    table = select_columns(grid, _COLUMNS, source.name)
    if "seconds" in table:
        return Contents(phases=table.drop(columns="wall", errors="ignore"))
    return Contents(phases=table.assign(seconds=table["wall"], wall=True))


def _score(cells: Sequence[str]) -> int:
    found = match_header(cells, _COLUMNS).keys()
    return len(found) if found >= {"batch", "bundle"} and found & {"seconds", "wall"} else 0
