"""Line two results tables up: the same benchmark gets one name, one unit and one run order."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from perfkit.core.errors import PerfkitError, warn
from perfkit.core.schemas import UNKNOWN_DEVICE, results_table
from perfkit.core.units import UNSTATED_TIME, canonical_unit, convert_factor, unit_kind

_LARGEST = 1e100  # past this a value is a placeholder, and its ratios would overflow


def paired_runs(base: pd.DataFrame, new: pd.DataFrame) -> pd.DataFrame:
    """Both tables as one, with each row's `side`."""
    return aligned_runs({"base": base, "new": new})


def aligned_runs(sides: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """The tables as one. A benchmark's rows share a unit, unless its units cannot be converted."""
    tables = [_as_results(table, side).assign(side=side) for side, table in sides.items()]
    if not any(map(len, tables)):
        raise PerfkitError("there are no results to compare")
    runs = pd.concat([table for table in tables if len(table)], ignore_index=True)
    runs["unit"] = _stated_units(runs)
    if runs["unit"].nunique() > 1:
        kinds = _each_distinct(runs["unit"], lambda unit: unit_kind(unit) or unit)
        targets = runs["unit"].groupby([runs["name"], kinds], sort=False).transform("first")
        runs["name"] = _qualified(runs, kinds, targets, sides_needed=1)
        runs = _converted(runs, targets)
    if runs["device"].nunique() > 1:
        devices = runs["device"].where(runs["device"] != UNKNOWN_DEVICE)
        runs["name"] = _qualified(runs, devices, runs["device"], sides_needed=len(sides))
    return _in_run_order(runs)


def _as_results(table: pd.DataFrame, side: str) -> pd.DataFrame:
    if not isinstance(table, pd.DataFrame):
        raise PerfkitError(f"{side} must be a DataFrame; `read_results` makes one from a file")
    if not table.columns.is_unique:
        raise PerfkitError(f"{side} has two columns of one name")
    table = table.copy(deep=False)
    table.attrs = {}
    if "value" not in table:
        headed = [column for column in table.columns if canonical_unit(str(column))]
        if len(headed) == 1:
            table = table.assign(value=table[headed[0]], unit=headed[0])
    if "name" not in table and {"problem", "solver"} <= set(table.columns):
        table["name"] = table["problem"].astype(str) + " " + table["solver"].astype(str)
    if "repeat" in table:
        table["repeat"] = pd.to_numeric(table["repeat"], errors="coerce").replace(np.inf, np.nan)
    table = results_table(table)
    if table["name"].isna().any():
        raise PerfkitError(f"a row of {side} has no name")
    absurd = (table["status"] == "ok") & ~table["value"].between(1 / _LARGEST, _LARGEST)
    table.loc[absurd, ["status", "reason"]] = ["failed", "too large or small to be a reading"]
    return table.astype(dict.fromkeys(["name", "device", "basis"], str))


def _stated_units(runs: pd.DataFrame) -> pd.Series:
    """A row with no unit takes its benchmark's, from its own side if that has one."""
    given, units = runs["unit"], _each_distinct(runs["unit"], _known_unit)
    if units.notna().all():
        return units
    units = units.astype(object)
    units = units.where(
        units.notna(), units.groupby([runs["name"], runs["side"]]).transform("first")
    )
    borrowed = units.groupby(runs["name"]).transform("first")
    borrowed = borrowed.mask((given == UNSTATED_TIME) & (borrowed.map(unit_kind) != "time"))
    guessed = units.isna() & borrowed.notna() & (runs["status"] == "ok")
    if guessed.any():
        warn(f"one side gives no unit; taken as the other's ({borrowed[guessed].iloc[0]})")
    units = units.where(units.notna(), borrowed)
    return units.where(units.notna(), UNSTATED_TIME)


def _each_distinct(column: pd.Series, function: Callable[[Any], str | None]) -> pd.Series:
    codes, distinct = pd.factorize(column)
    return pd.Series([*map(function, distinct), None]).take(codes).set_axis(column.index)


def _known_unit(unit: object) -> str | None:
    return None if unit == UNSTATED_TIME else canonical_unit(str(unit)) or str(unit)


def _qualified(
    runs: pd.DataFrame, variants: pd.Series, labels: pd.Series, *, sides_needed: int
) -> pd.Series:
    """Rows of one name but several `variants`, such as a time and a rate, are not repeats."""
    if variants.nunique() < 2:
        return runs["name"]
    several = variants.groupby([runs["name"], runs["side"]], sort=False).nunique() > 1
    sides = several.groupby(level=0).sum()
    split = runs["name"].isin(sides.index[sides >= sides_needed])
    return runs["name"].mask(split, runs["name"] + " [" + labels.astype(str) + "]")


def _converted(runs: pd.DataFrame, targets: pd.Series) -> pd.DataFrame:
    differing = runs[["unit"]].assign(target=targets)[runs["unit"] != targets]
    for (unit, target), rows in differing.groupby(["unit", "target"]):
        runs.loc[rows.index, "value"] *= convert_factor(unit, target)
    return runs.assign(unit=targets)


def _in_run_order(runs: pd.DataFrame) -> pd.DataFrame:
    """By benchmark as first seen, then by `repeat`; where that starts again, by row."""
    series = runs.groupby(["name", "side"], sort=False).ngroup()
    restarted = pd.DataFrame({"series": series, "repeat": runs["repeat"]}).duplicated()
    order = runs["repeat"].mask(series.isin(series[restarted]), 0)
    places = np.lexsort((order, series))
    return runs if (np.diff(places) == 1).all() else runs.iloc[places].reset_index(drop=True)
