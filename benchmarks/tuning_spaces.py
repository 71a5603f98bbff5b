"""The real tuning spaces: each configuration of one kernel, timed 32 times in a row."""

from pathlib import Path

import numpy as np

from perfkit import read_timings

PARTS = ("MI250X", "W7800")
_RUNS = 32


def tuning_space(data: Path, part: str) -> np.ndarray:
    """A row of times in ms for each configuration that ran."""
    timings = read_timings(data / "tuning-spaces" / f"convolution_milo_{part}.json.gz")
    return timings.loc[timings["status"] == "ok", "ms"].to_numpy().reshape(-1, _RUNS)
