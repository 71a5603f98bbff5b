"""One cold compile by migraphx-driver, and the speed of the program that it made."""

import math
import re
import shutil
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from perfkit.core.compile_phases import COMMAND, WALL
from perfkit.core.errors import PerfkitError, PerfkitWarning
from perfkit.drivers.process import Finished, excerpt, run_process
from perfkit.formats.readers import read_phases, read_results

PROGRAM = "migraphx-driver"
TRACING = {"MIGRAPHX_TRACE_BENCHMARKING": "2", "MIGRAPHX_TIME_PASSES": "1"}
BUNDLE_VARIABLE = "MIGRAPHX_BENCHMARKING_BUNDLE"
# Each of these would let a compile pass over its tuning.
_SHORTCUTS = ("MIGRAPHX_PROBLEM_CACHE", "MIGRAPHX_MLIR_TUNING_DB", "MIGRAPHX_SKIP_BENCHMARKING")
_CLOSING_LINE = re.compile(rb"\] Complete[(:]")

Row = dict[str, Any]


@dataclass
class Measured:
    """A value with the figures printed beside it, or the failure that left none."""

    value: float = math.nan
    figures: Row = field(default_factory=dict)
    failure: str | None = None
    stderr: str | None = None


def cold_environment(inherited: Mapping[str, str], folder: Path) -> dict[str, str]:
    """Nothing that an earlier compile tuned or built can be found. The user's caches stay whole."""
    environment = {name: value for name, value in inherited.items() if name not in _SHORTCUTS}
    for name in ("MIOPEN_USER_DB_PATH", "MIOPEN_CUSTOM_CACHE_DIR", "AMD_COMGR_CACHE_DIR"):
        (folder / name).mkdir()
        environment[name] = str(folder / name)
    return environment


def compile_model(
    command: Sequence[str], environment: Mapping[str, str], timeout_s: float, folder: Path
) -> tuple[Measured, list[Row]]:
    """The wall seconds, and the phases within them. Before ROCm 7.0 the driver prints no total."""
    finished = run_process(command, environment, timeout_s, folder)
    rows = _rows(read_phases, finished)
    whole = [row for row in rows if row["phase"] in (WALL, COMMAND)]
    parts = [row for row in rows if row["phase"] not in (WALL, COMMAND)]
    figures = {name: value for row in whole for name, value in row.items()}
    errors = [row["reason"] for row in whole if row.get("status") == "failed"]
    silent = not any(row.get("seconds", 0) > 0 for row in rows)
    measured = _judged(finished, errors, "no time" if silent else None)
    measured.figures = {**figures, "process_s": finished.seconds}
    if not measured.failure:
        measured.value = figures.get("seconds") or finished.seconds
    return measured, [{**row, "parent": row.get("parent", WALL)} for row in parts]


def time_inference(
    command: Sequence[str], environment: Mapping[str, str], timeout_s: float, folder: Path
) -> Measured:
    """`perf`'s Total time, in ms."""
    finished = run_process(command, environment, timeout_s, folder)
    rows = _rows(read_results, finished)
    reports = [row for row in rows if row.get("metric") in ("inference", "time")]
    timed = bool(reports) and reports[-1]["status"] == "ok"
    measured = _judged(finished, [], None if timed else "no Total time")
    if not measured.failure:
        measured.value, measured.figures = reports[-1]["value"], reports[-1]
    return measured


def _judged(finished: Finished, errors: list[str], lacking: str | None) -> Measured:
    causes = [cause for cause in (finished.fault, *errors[:1]) if cause]
    if lacking and not causes:
        causes = [f"exit status 0, but it printed {lacking}"]
    if not causes:
        return Measured()
    return Measured(failure=finished.reason(": ".join(causes)), stderr=excerpt(finished.stderr))


def _rows(reader: Callable[[Path], pd.DataFrame], finished: Finished) -> list[Row]:
    """Each row without its empty cells; none, if the output holds nothing that can be read."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", PerfkitWarning)  # they would name a temporary file
            table = reader(_as_one_log(finished)).drop(columns="source", errors="ignore")
    except PerfkitError:
        return []
    return [{k: v for k, v in row.items() if pd.notna(v)} for row in table.to_dict("records")]


def _as_one_log(finished: Finished) -> Path:
    """Newer drivers mark a run's start and end on stderr, so stdout goes between the two."""
    path = finished.stdout.with_name("log")
    with (
        path.open("wb") as log,
        finished.stdout.open("rb") as out,
        finished.stderr.open("rb") as err,
    ):
        closing = b""
        for line in err:
            if _CLOSING_LINE.search(line):
                closing = line
            else:
                log.write(line)
        log.write(b"\n")
        shutil.copyfileobj(out, log)
        log.write(b"\n" + closing)
    return path
