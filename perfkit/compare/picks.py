"""For solver timings: which solver each side would pick for a problem."""

import pandas as pd


def with_picks(table: pd.DataFrame, runs: pd.DataFrame) -> pd.DataFrame:
    """Add `problem`, `solver`, `base_pick`, `new_pick` and `pick_changed`, if there are solvers."""
    if not {"problem", "solver"} <= set(runs.columns) or runs["solver"].isna().all():
        return table
    labels = runs.drop_duplicates("benchmark")[["problem", "solver"]].reset_index(drop=True)
    table = table.join(labels)
    problems = pd.Series(pd.factorize(table["problem"])[0])
    by_name = table[labels.notna().all(axis=1)].sort_values("name")  # ties go the same way
    for side in ("base", "new"):
        fastest = by_name[side].dropna().groupby(problems).idxmin()
        table[f"{side}_pick"] = labels["solver"].reindex(problems.map(fastest)).array
    picked = table["base_pick"].notna() & table["new_pick"].notna()
    return table.assign(pick_changed=picked & (table["base_pick"] != table["new_pick"]))


def changed_picks(table: pd.DataFrame) -> pd.DataFrame:
    """One row for each problem whose pick changed, with the change in its best time."""
    columns = ["problem", "base_pick", "new_pick", "best_change_pct"]
    if "pick_changed" not in table:
        return pd.DataFrame(columns=columns)
    picks = (
        table[table["pick_changed"]]
        .groupby(columns[:3], sort=False, as_index=False)[["base", "new"]]
        .min()
    )
    picks["best_change_pct"] = 100 * (picks["new"] / picks["base"] - 1)
    return picks[columns].sort_values("best_change_pct", ascending=False, ignore_index=True)
