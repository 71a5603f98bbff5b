"""A table of translated configs, in words and in counts."""

import pandas as pd

from perfkit.core.summary import Summary
from perfkit.core.wording import counted
from perfkit.drivers.miopen_arguments import GROUP_POSITION, MIXED_LAYOUTS, NO_SUCH_ORDER

TRANSLATED = "translated"


def outcomes(configs: pd.DataFrame) -> pd.Series:
    """`translated`, or the kind of reason: what stands before its colon."""
    return configs["reason"].astype(object).map(_outcome).rename("outcome")


def coverage(configs: pd.DataFrame) -> pd.DataFrame:
    """How many configs have each combination of layouts and outcome, the commonest first."""
    layouts = configs["layouts"].astype(object).where(configs["layouts"].notna(), "(not read)")
    counts = configs.groupby([layouts, outcomes(configs)], sort=False).size()
    return counts.sort_values(ascending=False, kind="stable").reset_index(name="configs")


def translation_summary(configs: pd.DataFrame) -> Summary:
    counts = outcomes(configs).value_counts(sort=False)
    skipped = counts.drop(TRANSLATED, errors="ignore").sort_values(ascending=False, kind="stable")
    lines = configs["line"].nunique()
    answer = [
        f"Translated {counts.get(TRANSLATED, 0):,} of {counted(len(configs), 'config')}, from "
        f"{counted(lines, 'line')}, and skipped {skipped.sum():,}."
    ]
    if len(skipped):
        answer.append(f"Skipped: {'; '.join(f'{n:,} {why}' for why, n in skipped.items())}.")
    caveats = []
    if skipped.index.isin([NO_SUCH_ORDER, MIXED_LAYOUTS, GROUP_POSITION]).any():
        caveats.append(
            "A config skipped for its layouts has no counterpart in MIOpen. In another layout it "
            "would be another benchmark, so it is left out of any comparison."
        )
    if GROUP_POSITION in skipped:
        caveats.append(
            f"rocMLIR's own script would run {counted(skipped[GROUP_POSITION], 'grouped config')} "
            "skipped here, though dropping the group axis changes the order in memory."
        )
    return Summary(answer, caveats=caveats)


def translation_brief(configs: pd.DataFrame) -> pd.DataFrame:
    layouts = (" (" + configs["layouts"].astype("string") + ")").fillna("")
    reasons = configs["reason"].astype("string") + layouts
    return configs[["line", "status"]].assign(
        **{"command or reason": configs["command"].astype("string").fillna(reasons)}
    )


def _outcome(reason: object) -> str:
    return reason.partition(":")[0] if isinstance(reason, str) else TRANSLATED
