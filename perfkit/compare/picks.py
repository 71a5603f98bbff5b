"""For solver timings: which solver each side would pick for a problem."""

import pandas as pd


def with_picks(table: pd.DataFrame, runs: pd.DataFrame) -> pd.DataFrame:
    """Add `problem`, `solver`, `base_pick`, `new_pick` and `pick_changed`, if there are solvers."""
    if not {"problem", "solver"} <= set(runs.columns) or runs["solver"].isna().all():
        return table
    labels = runs.drop_duplicates("name")[["name", "problem", "solver"]]
    table = table.merge(labels, on="name", how="left")
    timed = table[table["problem"].notna() & table["solver"].notna()]
    for side in ("base", "new"):
        fastest = timed.dropna(subset=side).sort_values([side, "solver"]).drop_duplicates("problem")
        table[f"{side}_pick"] = table["problem"].map(fastest.set_index("problem")["solver"])
    picked = table["base_pick"].notna() & table["new_pick"].notna()
    differ = table["base_pick"].astype(object) != table["new_pick"].astype(object)
    return table.assign(pick_changed=picked & differ)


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
