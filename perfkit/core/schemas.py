"""The columns of the four tables, defined once."""

from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

import pandas as pd

from perfkit.core.errors import PerfkitError

STATUSES = ("ok", "failed", "skipped", "incomplete")
BASES = ("published", "measured", "modelled")
UNKNOWN_DEVICE = "unknown"

AXES = ("d", "h", "w")
IN_SIZES = ("depth", "height", "width")
OUT_SIZES = ("out_depth", "out_height", "out_width")
AXIS_SETTINGS = ("filter", "stride", "pad", "pad_end", "dilation")
SHAPE_WORDS = ("direction", "dtype", "layout", "filter_layout", "out_layout")
SHAPE_NUMBERS = (
    "batch",
    "in_channels",
    "out_channels",
    "groups",
    *IN_SIZES,
    *OUT_SIZES,
    *(f"{setting}_{axis}" for setting in AXIS_SETTINGS for axis in AXES),
)
SHAPE = (*SHAPE_WORDS, "transposed", *SHAPE_NUMBERS)

PROBLEMS = ("problem", "op", "count", "gmac", *SHAPE)
TIMINGS = ("problem", "solver", "repeat", "ms", "launches", "status", "reason", "device", "basis")
PHASES = (
    "run",
    "batch",
    "bundle",
    "strategy",
    "problem",
    "phase",
    "parent",
    "seconds",
    "device",
    "basis",
)
RESULTS = ("name", "repeat", "value", "unit", "status", "reason", "device", "basis")

Rows: TypeAlias = pd.DataFrame | Iterable[Mapping[str, Any]]


def timings_table(rows: Rows = ()) -> pd.DataFrame:
    """Fill in a timings table from `problem`, `solver` and `ms`. Other columns are kept."""
    table = _with_columns(rows, TIMINGS, required=("problem", "solver", "ms"))
    table["launches"] = pd.to_numeric(table["launches"]).astype("Int64")
    return _with_repeats(_with_status(table, "ms"), ["problem", "solver"])


def results_table(rows: Rows = ()) -> pd.DataFrame:
    """Fill in a results table from `name` and `value`. Other columns are kept."""
    table = _with_columns(rows, RESULTS, required=("name", "value"))
    return _with_repeats(_with_status(table, "value"), ["name", "unit"])


def phases_table(rows: Rows = ()) -> pd.DataFrame:
    """Fill in a phases table from `phase` and `seconds`. Other columns are kept."""
    table = _with_columns(rows, PHASES, required=("phase", "seconds"))
    table["seconds"] = table["seconds"].astype(float)
    for column in ("batch", "bundle"):
        table[column] = pd.to_numeric(table[column]).astype("Int64")
    return table


def require_columns(table: pd.DataFrame, columns: Iterable[str], what: str) -> None:
    """Refuse a table that lacks any of `columns`, naming those that it has."""
    missing = [column for column in columns if column not in table.columns]
    if missing:
        found = ", ".join(map(str, table.columns[:12])) or "none"
        raise PerfkitError(f"{what} needs the columns {', '.join(missing)}; found: {found}")


def _with_columns(rows: Rows, columns: tuple[str, ...], required: tuple[str, ...]) -> pd.DataFrame:
    table = rows if isinstance(rows, pd.DataFrame) else pd.DataFrame(list(rows))
    if len(table):
        require_columns(table, required, "this table")
    absent = [column for column in columns if column not in table.columns]
    table = table.assign(**dict.fromkeys(absent)).reset_index(drop=True)
    table = table[[*columns, *(name for name in table.columns if name not in columns)]].copy()
    for column, default in (("device", UNKNOWN_DEVICE), ("basis", "measured")):
        table[column] = table[column].where(table[column].notna(), default)
    return table


def _with_status(table: pd.DataFrame, value: str) -> pd.DataFrame:
    """A value that is not a positive, finite number is never `ok`, whatever the row claims."""
    table[value] = pd.to_numeric(table[value], errors="coerce").astype(float)
    status = table["status"].astype(object).where(table["status"].notna(), "ok")
    unknown = ~status.isin(STATUSES)
    if unknown.any():
        word = status[unknown].iloc[0]
        raise PerfkitError(f"status {word!r} is not one of {', '.join(STATUSES)}")
    reason = table["reason"].astype(object)
    unusable = (status == "ok") & ~table[value].between(0, float("inf"), inclusive="neither")
    absent = unusable & table[value].isna()
    table["status"] = status.mask(unusable, "failed")
    table["reason"] = reason.mask(unusable & reason.isna(), "not a positive, finite value").mask(
        absent & reason.isna(), "no value (empty or NaN)"
    )
    return table


def _with_repeats(table: pd.DataFrame, series: list[str]) -> pd.DataFrame:
    """Number each series from 0, in row order, unless every row has its number."""
    if table["repeat"].isna().any():
        table["repeat"] = table.groupby(series, sort=False, dropna=False).cumcount()
    table["repeat"] = table["repeat"].astype("int64")
    return table
