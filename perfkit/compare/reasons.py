"""Why a benchmark is inconclusive, and what would decide it."""

import math
from typing import Any

import pandas as pd

from perfkit.core.wording import significant

FEW_READINGS = "too few readings"
MANY_COMPARISONS = "could be chance among so many"
DRIFT = "the runs drift"
SCATTER = "the runs scatter"
BORDERLINE = "too near the threshold"
_HOPELESS_RUNS = 1000


def explain_decisions(decided: pd.DataFrame, threshold_pct: float) -> pd.Series:
    """A reason for each row of `decide` that needs one. It starts with one of the causes above."""
    rows = decided[decided["identical"] | (decided["verdict"] == "inconclusive")].astype(object)
    reasons = [_reason(row, threshold_pct) for row in rows.itertuples()]
    return pd.Series(reasons, rows.index, dtype=object)


def _reason(row: Any, threshold_pct: float) -> str:
    if row.identical:
        return "the readings are identical"
    if row.noise_from == "default":
        return f"{FEW_READINGS}: repeat it 5 times a side, or state the noise"
    if row.passes_alone:
        return f"{MANY_COMPARISONS}: run it again, and compare it alone"
    if row.runs_needed <= _HOPELESS_RUNS:
        return f"{SCATTER}: about {row.runs_needed:.0f} runs a side should decide"
    if math.isnan(row.runs_needed) and row.drift_pct > threshold_pct / 4:
        drift = significant(row.drift_pct, 2)
        return f"{DRIFT} by {drift}%: lock the clocks, or warm up for longer"
    return f"{BORDERLINE}: only another threshold would decide"
