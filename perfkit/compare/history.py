"""Follow benchmarks through a series of runs, and find where their level changed."""

from itertools import pairwise

import numpy as np
import pandas as pd

from perfkit.compare.pairing import aligned_runs
from perfkit.compare.series import are_rates, describe_series, running_median

MIN_RUNS_A_LEVEL = 2  # one odd run is a spike, not a level
_MEDIAN_STEP_PER_SD = 0.954  # the median gap between two normal draws
_FALSE_CHANGE_RATE = 0.05  # over the whole history


def trace_history(results: pd.DataFrame, *, threshold_pct: float) -> pd.DataFrame:
    """One row for each benchmark in each `run`: its `value`, and the `level` that it belongs to.

    Runs are in the order first seen. Where the benchmark failed, `value` and `level` are missing.
    """
    places = pd.Index(results["run"].unique())
    runs = aligned_runs({"history": results})
    runs["position"] = places.get_indexer(runs["run"])
    runs = runs[runs["status"] != "skipped"]
    runs = runs.iloc[np.lexsort((runs["position"], pd.factorize(runs["name"])[0]))]
    keys = ["name", "position"]
    broken = (runs["status"] != "ok").groupby([runs[key] for key in keys]).transform("any")
    history = runs.drop_duplicates(keys)[[*keys, "run", "unit", "device", "basis"]]
    values = describe_series(runs[~broken.astype(bool)], keys)["level"].rename("value")
    history = history.join(values, on=keys)

    measured = history.dropna(subset="value")
    chance = _FALSE_CHANGE_RATE / max(1, len(measured))
    history["level"] = measured.groupby("name", sort=False)["value"].transform(
        lambda series: _levels(series.to_numpy(), np.log1p(threshold_pct / 100), chance)
    )
    return history.reset_index(drop=True)


def level_changes(history: pd.DataFrame) -> pd.DataFrame:
    """One row for each first run at a new level."""
    measured = history.dropna(subset="level")
    before = measured.groupby("name", sort=False)["level"].shift()
    changes = measured.assign(before=before)[before.notna() & (before != measured["level"])]
    change_pct = 100 * (changes["level"] / changes["before"] - 1)
    worse = (change_pct > 0) != are_rates(changes["unit"])
    changes = changes.assign(change_pct=change_pct, verdict=np.where(worse, "slower", "faster"))
    columns = ["name", "run", "position", "before", "level", "unit", "change_pct", "verdict"]
    return changes[[*columns, "device", "basis"]].reset_index(drop=True)


def last_against_earlier(
    results: pd.DataFrame, history: pd.DataFrame
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The readings to judge the last run by, which are those of the level before it; and its own.

    A benchmark that had already gone by the run before is not expected back.
    """
    runs = aligned_runs({"history": results})
    *_, previous, last = results["run"].unique()
    earlier = history[history["run"] != last].dropna(subset="level")
    latest = earlier["level"] == earlier.groupby("name")["level"].transform("last")
    base = runs.merge(earlier.loc[latest, ["name", "run"]])
    expected = runs.loc[runs["run"].isin([previous, last]), "name"]
    return base[base["name"].isin(expected)], runs[runs["run"] == last]


def _levels(values: np.ndarray, least_step: float, chance: float) -> np.ndarray:
    """For each value, the median of the stretch that it lies in."""
    logs = np.log(values)
    edges = [0, len(logs)]
    if len(logs) >= 2 * MIN_RUNS_A_LEVEL and np.ptp(logs) > least_step:
        edges = _without_small_steps(logs, _split(logs, chance), least_step)
    medians = [np.median(values[start:end]) for start, end in pairwise(edges)]
    return np.repeat(medians, np.diff(edges))


def _split(logs: np.ndarray, chance: float) -> list[int]:
    """Binary segmentation: cut at the largest step that noise cannot explain, and go on."""
    from scipy.special import stdtrit

    smooth = np.pad(running_median(logs), 1, mode="edge")
    scatter = max(float(np.median(np.abs(np.diff(logs)))) / _MEDIAN_STEP_PER_SD, 1e-9)
    bar = -stdtrit(len(logs) - 1, chance / 2) * scatter
    edges, stretches = [0, len(logs)], [(0, len(logs))]
    while stretches:
        start, end = stretches.pop()
        if cut := _clearest_cut(smooth[start:end], bar):
            edges.append(start + cut)
            stretches += [(start, start + cut), (start + cut, end)]
    return sorted(edges)


def _clearest_cut(stretch: np.ndarray, bar: float) -> int | None:
    """The best place to cut, if any clears the bar.

    A short bump barely moves the mean of a long stretch, so shorter windows are searched too.
    """
    best_score, best = bar, None
    width = len(stretch)
    while width >= 2 * MIN_RUNS_A_LEVEL:
        starts = np.unique([*range(0, len(stretch) - width, width // 2), len(stretch) - width])
        windows = stretch[starts[:, None] + np.arange(width)]
        left = np.arange(MIN_RUNS_A_LEVEL, width - MIN_RUNS_A_LEVEL + 1)
        sums = np.cumsum(windows - windows.mean(axis=1, keepdims=True), axis=1)[:, left - 1]
        scores = np.abs(sums) * np.sqrt(width / (left * (width - left)))
        window, place = np.unravel_index(scores.argmax(), scores.shape)
        if scores[window, place] > best_score:
            best_score, best = scores[window, place], int(starts[window] + left[place])
        width //= 2
    return best


def _without_small_steps(logs: np.ndarray, edges: list[int], least_step: float) -> list[int]:
    """Join neighbouring levels, the closest first, until every step matters."""
    medians = [np.median(logs[start:end]) for start, end in pairwise(edges)]
    while len(medians) > 1:
        steps = np.abs(np.diff(medians))
        at = int(steps.argmin())
        if steps[at] > least_step:
            break
        del edges[at + 1]
        medians[at : at + 2] = [np.median(logs[edges[at] : edges[at + 1]])]
    return edges
