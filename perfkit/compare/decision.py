"""From two described series to a change, its interval and a verdict.

A change is real when it is past the threshold, and its interval, which spans every level that
either side drifted to, is past half the threshold. Changes are natural logarithms here.
"""

import numpy as np
import pandas as pd

from perfkit.compare.noise import TAIL, Noise, estimate_noise


def decide(
    base: pd.DataFrame,
    new: pd.DataFrame,
    rates: np.ndarray,
    *,
    threshold_pct: float,
    noise_pct: float | None,
) -> pd.DataFrame:
    """Judge each row of `new` against the same row of `base`, both from `describe_series`."""
    change = np.log(new["level"].to_numpy()) - np.log(base["level"].to_numpy())
    drift_below = (base["above"] + new["below"]).to_numpy()
    drift_above = (base["below"] + new["above"]).to_numpy()
    noise = estimate_noise(base, new, noise_pct)

    rose = change > 0
    worse = rose != rates
    past = np.abs(change) > _limit(threshold_pct, rose)
    drift = np.where(rose, drift_below, drift_above)
    clearance = np.abs(change) - drift - _limit(threshold_pct / 2, rose)
    chance = np.where(past, noise.chance_of(clearance), 1.0)
    tail = np.full(len(change), TAIL)
    for family in (worse, ~worse):  # many gains must not make a loss easier to claim
        tail[past & family] = _discovery_cutoff(np.where(family, chance, 1.0))
    moved = chance <= tail

    reach = noise.reach(tail)
    low, high = change - drift_below - reach, change + drift_above + reach
    within = (high <= _limit(threshold_pct, True)) & (-low <= _limit(threshold_pct, False))
    identical = (base == new).all(axis=1).to_numpy()
    verdict = np.select(
        [moved & worse, moved, within | identical], ["slower", "faster", "same"], "inconclusive"
    )
    # The room that is left for scatter, if more runs are to decide the matter.
    drifted = np.maximum(
        change + drift_above - _limit(threshold_pct, True),
        drift_below - change - _limit(threshold_pct, False),
    )
    room = np.where(past, clearance, -drifted)
    return pd.DataFrame(
        {
            "change_pct": _percent(change),
            "low_pct": _percent(low),
            "high_pct": _percent(high),
            "verdict": verdict,
            "noise_from": noise.origin,
            "identical": identical & ~within,
            "passes_alone": chance <= TAIL,
            "drift_pct": _percent(np.maximum(drift_below, drift_above)),
            "runs_needed": _runs_needed(np.minimum(base["runs"], new["runs"]), noise, tail, room),
        }
    )


def _limit(percent: float, upward: np.ndarray | bool) -> np.ndarray:
    """The size of a rise, or a fall, by `percent`. Nothing can fall by 100%."""
    fall = -np.log1p(-percent / 100) if percent < 100 else np.inf
    return np.where(upward, np.log1p(percent / 100), fall) + 1e-12  # exactly 5% is not past 5%


def _discovery_cutoff(chances: np.ndarray) -> float:
    """Benjamini and Hochberg's cutoff: strict for a lone change, lenient where many changed."""
    # SciPy has this too, but importing `scipy.stats` takes longer than a whole comparison.
    steps = TAIL * np.arange(1, len(chances) + 1) / len(chances)
    return float(steps[np.sort(chances) <= steps].max(initial=steps[0]))


def _runs_needed(runs: pd.Series, noise: Noise, tail: np.ndarray, room: np.ndarray) -> np.ndarray:
    """Twice the runs a side at which scatter would just fit the room; NaN if there is none."""
    settled = noise._replace(dof=np.maximum(noise.dof, 10))
    shrink = settled.reach(tail) / np.where(room > 1e-9, room, np.nan)
    return np.maximum(10, np.ceil(runs.to_numpy() * 2 * np.maximum(shrink**2, 1)))


def _percent(logs: np.ndarray) -> np.ndarray:
    return 100 * np.expm1(np.minimum(logs, 700))
