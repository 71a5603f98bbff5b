"""What became of a driver's runs, whichever the driver."""

from typing import Any

import pandas as pd

from perfkit.core.schemas import UNKNOWN_DEVICE
from perfkit.core.wording import counted


def outcome_sentence(results: pd.DataFrame, program: str) -> str:
    counts = results["status"].value_counts()
    devices = [name for name in results["device"].unique() if name != UNKNOWN_DEVICE]
    others = [f"{counts[word]:,} {word}" for word in ("failed", "skipped") if word in counts]
    return (
        f"{program} measured {counts.get('ok', 0):,} of {counted(len(results), 'run')} on "
        f"{' and '.join(devices) or 'an unnamed GPU'}"
        f"{'; ' + ', '.join(others) if others else ', and none failed'}."
    )


def unmeasured(results: pd.DataFrame, status: str) -> pd.DataFrame:
    """The runs with this status, a row for each message, with the first that it befell."""
    rows = results[results["status"] == status]
    labels = rows["label"] if "label" in rows else rows["name"]
    groups = labels.groupby(rows["reason"].astype(object).fillna("no reason given"), sort=False)
    table = groups.agg(runs="size", first="first").rename_axis("reason").reset_index()
    table = table.sort_values("runs", ascending=False, kind="stable", ignore_index=True)
    return table[["runs", "first", "reason"]]


def views(results: pd.DataFrame, times: pd.DataFrame) -> dict[str, Any]:
    """For people: the times and then the runs that gave none, leaving out an empty table."""
    tables = {status.title(): unmeasured(results, status) for status in ("failed", "skipped")}
    extras = {title: table for title, table in tables.items() if len(table)}
    return {"brief": times if len(times) else extras.pop(next(iter(extras))), "extras": extras}


def common_caveats(results: pd.DataFrame) -> list[str]:
    timed = results[results["status"] == "ok"]
    caveats = []
    if len(timed) and not timed["name"].duplicated().any():
        caveats.append("One run each shows nothing of the noise; --repeats 5 adds more runs.")
    if (timed["device"] == UNKNOWN_DEVICE).any():
        caveats.append("Neither the driver nor rocminfo named the GPU; --device records it.")
    return caveats
