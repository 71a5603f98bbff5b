"""What a result means, in words. The command line, notebooks and reports all show these."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass

import pandas as pd


@dataclass(frozen=True)
class Summary:
    """Plain sentences, never markup: they can hold a user's own text."""

    answer: Sequence[str]
    advice: Sequence[str] = ()
    caveats: Sequence[str] = ()
    finding: bool = False  # in the user's own input: a regression, a hazard, a failed measurement


@dataclass(frozen=True)
class Study:
    """All that a notebook shows: its answer, and the named tables behind it."""

    summary: Summary
    tables: Mapping[str, pd.DataFrame]


def summarised(table: pd.DataFrame, summary: Summary) -> pd.DataFrame:
    """Attach the summary as plain data, so that the table can still be saved as Parquet."""
    table.attrs["summary"] = asdict(summary)
    return table


def summary_of(table: pd.DataFrame) -> Summary:
    """One with no sentences, if the table has none."""
    stored = table.attrs.get("summary")
    return Summary(**stored) if stored else Summary(())


def joined_summary(summaries: Sequence[Summary]) -> Summary:
    """All their sentences, in order. It is a finding if any of them is."""
    return Summary(
        [text for each in summaries for text in each.answer],
        [text for each in summaries for text in each.advice],
        [text for each in summaries for text in each.caveats],
        any(each.finding for each in summaries),
    )
