"""Replay requests through the ways of finding a submodule, counting comparisons and cache hits."""

import numpy as np
import pandas as pd

CACHE_FROM_SUBMODULES = 4
_PATTERN_REQUESTS = 1000


def replay_dispatch(places: np.ndarray, submodules: int) -> pd.DataFrame:
    """One row for each method. `places` are the requests' submodules, from 0, in arrival order."""
    scanned = places.astype(float) + 1
    hit = np.zeros(len(places), dtype=bool)
    cached = scanned
    if submodules >= CACHE_FROM_SUBMODULES:
        hit[1:] = places[1:] == places[:-1]
        tried_last_match = np.arange(len(places)) > 0
        cached = tried_last_match + np.where(hit, 0, scanned)
    comparisons = {
        "linear scan": scanned,
        "last-match cache": cached,
        "binary search": _bisections(places, submodules),
    }
    return pd.DataFrame(
        {
            "method": list(comparisons),
            "requests": len(places),
            "comparisons": [int(counts.sum()) for counts in comparisons.values()],
            "hits": [0, int(hit.sum()), 0],
        }
    )


def compare_dispatch(least: int, buckets: np.ndarray, arrivals: np.ndarray | None) -> pd.DataFrame:
    """Comparisons a request, enumerated and bucketed, for two patterns and for real `arrivals`."""
    top = int(buckets[-1])
    middle = int(buckets[(len(buckets) - 1) // 2])
    sequences = {
        f"steady: {middle}": np.resize([middle], _PATTERN_REQUESTS),
        f"alternating: {middle}, {top}": np.resize([middle, top], _PATTERN_REQUESTS),
    }
    if arrivals is not None:
        sequences["yours, in order"] = arrivals[arrivals <= top]
    rows = []
    for pattern, sizes in sequences.items():
        layouts = {
            "enumerate": (sizes - least, top - least + 1),
            "buckets": (np.searchsorted(buckets, sizes), len(buckets)),
        }
        for strategy, (places, submodules) in layouts.items():
            replayed = replay_dispatch(places, submodules).set_index("method")
            rows.append(
                {"sizes": pattern, "strategy": strategy}
                | (replayed["comparisons"] / len(sizes)).to_dict()
                | {"cache hits (%)": 100 * replayed["hits"].max() / len(sizes)}
            )
    return pd.DataFrame(rows)


def _bisections(places: np.ndarray, submodules: int) -> np.ndarray:
    """The comparisons of a search for the first submodule that is large enough."""
    distinct, which = np.unique(places, return_inverse=True)
    low, high = np.zeros_like(distinct), np.full_like(distinct, submodules)
    steps = np.zeros_like(distinct)
    while (searching := low < high).any():
        middle = low + (high - low) // 2
        too_small = middle < distinct
        low = np.where(searching & too_small, middle + 1, low)
        high = np.where(searching & ~too_small, middle, high)
        steps += searching
    return steps[which]
