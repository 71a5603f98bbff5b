"""The gate's tables cut down for people: few columns, units in the headers."""

import pandas as pd

from perfkit.core.problem_keys import problem_label


def check_view(table: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "convolution": [problem_label(row) for row in table.to_dict("records")],
            "modelled ms": table["predicted_ms"],
            "upper ms": table["upper_ms"],
            "verdict": table["verdict"],
            "over MAC limit": table["over_limit"],
            "evidence": table["evidence"].str.split().str[0],
        }
    )


def scores_view(scores: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "model": scores["model"],
            "device": scores["device"],
            "points": scores["points"],
            "median error ×": scores["median_error"],
            "p90 error ×": scores["p90_error"],
            "missed over 2 s": _out_of(scores["misses"], scores["over_watchdog"]),
            "false alarms": scores["false_alarms"],
        }
    )


def _out_of(part: pd.Series, whole: pd.Series) -> list[str]:
    return [f"{some:,} of {every:,}" for some, every in zip(part, whole, strict=True)]
