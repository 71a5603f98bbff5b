"""Solver timings as benchmark results."""

import pandas as pd

from perfkit.core.schemas import results_table


def timings_as_results(timings: pd.DataFrame) -> pd.DataFrame:
    """One result for each timing, named for its problem and solver."""
    names = (
        timings["problem"].fillna("").astype(str) + " " + timings["solver"].fillna("").astype(str)
    )
    kept = timings[["repeat", "status", "reason", "device", "basis", "problem", "solver"]]
    return results_table(kept.assign(name=names.str.strip(), value=timings["ms"], unit="ms"))
