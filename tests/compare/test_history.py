import numpy as np
import pandas as pd
import pytest

from perfkit.compare.history import last_against_earlier, level_changes, trace_history


def nights(levels, unit="ms", noise=0.01):
    values = np.array(levels) * np.random.default_rng(5).lognormal(0, noise, len(levels))
    return pd.DataFrame({"name": "a", "run": range(len(levels)), "value": values, "unit": unit})


def changes(results):
    table = level_changes(trace_history(results, threshold_pct=5))
    return list(zip(table["run"], table["verdict"], strict=True))


@pytest.mark.parametrize(
    ("levels", "expected"),
    [
        ([1] * 30, []),
        ([1] * 10 + [1.02] * 10, []),
        ([1] * 10 + [3] + [1] * 10, []),
        ([1] * 10 + [3], []),
        ([1, 1, 9, 9], [(2, "slower")]),
        ([1] * 12 + [1.15] * 6, [(12, "slower")]),
        ([1] * 8 + [2] * 8 + [0.7] * 8, [(8, "slower"), (16, "faster")]),
        ([1] * 60 + [1.2] * 3 + [1] * 60, [(60, "slower"), (63, "faster")]),
    ],
)
def test_level_changes_are_found_where_they_are(levels, expected):
    assert changes(nights(levels)) == expected


def test_a_falling_rate_is_slower():
    assert changes(nights([9] * 5 + [7] * 5, "img/s")) == [(5, "slower")]


def test_noise_wider_than_the_threshold_is_no_change():
    assert changes(nights([1] * 50, noise=0.1)) == []


def test_a_failed_night_leaves_a_gap():
    results = nights([1] * 5 + [np.nan] + [2] * 5)
    assert trace_history(results, threshold_pct=5)["value"].isna().tolist().index(True) == 5
    assert changes(results) == [(6, "slower")]


def test_the_last_run_is_judged_by_the_level_before_it():
    results = nights([5] * 4 + [1] * 4 + [2])
    base, new = last_against_earlier(results, trace_history(results, threshold_pct=5))
    assert (base["run"].tolist(), new["run"].tolist()) == ([4, 5, 6, 7], [8])
