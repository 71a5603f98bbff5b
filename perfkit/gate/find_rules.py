"""Which entries of a find-db each policy would have launched, and what came of it."""

from typing import Any

import numpy as np

from perfkit.gate.find_entries import FindEntries

TIMEOUT_FACTOR = 3  # rocm-libraries pull request 9513: of the best other solver's time


def by_class(found: FindEntries, *deferred: np.ndarray) -> np.ndarray:
    """Time the best class that has a member. Each mask is a worse class than the one before."""
    speed_class = np.zeros(len(found.entries))
    for rank, members in enumerate(deferred, 1):
        speed_class[members] = rank
    return speed_class == found.for_entries(found.least(speed_class))


def unless_only_naive(found: FindEntries, slow: np.ndarray) -> np.ndarray:
    """The slow GEMMs that leave something other than naive when they are deferred."""
    return slow & found.beside_any(~slow & ~found.column("naive"))


def timed_out(found: FindEntries) -> np.ndarray:
    ms, naive = found.column("ms"), found.column("naive")
    return naive & (ms > TIMEOUT_FACTOR * found.for_entries(found.least(ms, ~naive)))


def outcome(found: FindEntries, launches: np.ndarray, watchdog_ms: float) -> dict[str, Any]:
    """`launches` says how often each entry is launched. A pick changes when it gets slower."""
    ms, launched = found.column("ms"), launches > 0
    slowdown = found.least(ms, launched) / found.least(ms)
    solved = np.isfinite(slowdown)
    changed = slowdown[solved & (slowdown > 1)]
    hazard = launched & (ms > watchdog_ms)
    return {
        "find_s": float((ms * launches).sum() / 1000),
        "hazards": int(hazard.sum()),
        "changed_picks": len(changed),
        "worst_slowdown": float(changed.max(initial=1)),
        "median_slowdown": float(np.median(changed)) if len(changed) else 1.0,
        "no_solver": int((~solved).sum()),
        "naive_hazards": int((hazard & found.column("naive")).sum()),
    }
