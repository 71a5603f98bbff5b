"""How well times were predicted, and how well a gate sorted the launches."""

from typing import Any

import numpy as np
import pandas as pd

from perfkit.gate.mac_limit import BUDGET_MS, WATCHDOG_MS

SCORED_FROM_MS = 10.0
LONG_FROM_MS = 100.0


def longest(ms: np.ndarray, from_ms: float, *, at_least: int) -> np.ndarray:
    """The launches of `from_ms` and more; where those are too few, the `at_least` longest."""
    return ms >= min(from_ms, np.sort(ms)[-at_least:][0])


def error_scores(ms: np.ndarray, predicted_ms: np.ndarray) -> dict[str, Any]:
    """The error is the larger of predicted over measured and its inverse."""
    scored = longest(ms, SCORED_FROM_MS, at_least=5)
    errors = np.exp(np.abs(np.log(predicted_ms[scored]) - np.log(ms[scored])))
    return {
        "points": len(errors),
        "median_error": float(np.median(errors)),
        "p90_error": float(np.quantile(errors, 0.9)),
    }


def gate_scores(
    ms: np.ndarray,
    stopped: np.ndarray,
    budget_ms: float = BUDGET_MS,
    watchdog_ms: float = WATCHDOG_MS,
) -> dict[str, int]:
    """A miss passed the gate and outlasted the watchdog; a false alarm was stopped under budget."""
    return {
        "over_watchdog": int((ms > watchdog_ms).sum()),
        "misses": int((~stopped & (ms > watchdog_ms)).sum()),
        "under_budget": int((ms < budget_ms).sum()),
        "false_alarms": int((stopped & (ms < budget_ms)).sum()),
    }


def occupancy_scores(launches: pd.DataFrame) -> dict[str, Any]:
    """For a table of `ms`, `predicted_ms` and `upper_ms`, at the default budget and watchdog."""
    ms, upper = launches["ms"].to_numpy(), launches["upper_ms"].to_numpy()
    covered = (ms <= upper)[ms >= LONG_FROM_MS]
    return {
        **error_scores(ms, launches["predicted_ms"].to_numpy()),
        **gate_scores(ms, upper > BUDGET_MS),
        "covered_pct": 100 * covered.mean() if len(covered) else np.nan,
    }


def mac_scores(launches: pd.DataFrame) -> dict[str, Any]:
    """For a table of `ms`, `mac_ms` and `limit_ms`."""
    ms = launches["ms"].to_numpy()
    return {
        **error_scores(ms, launches["mac_ms"].to_numpy()),
        **gate_scores(ms, launches["limit_ms"].to_numpy() > BUDGET_MS),
    }
