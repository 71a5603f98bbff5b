"""The cost model in plain words, and beside the published claims."""

import pandas as pd

from perfkit.core.calibration import Calibration
from perfkit.core.shipped import shipped_table
from perfkit.core.summary import Summary, summarised
from perfkit.core.units import convert_factor
from perfkit.core.wording import duration, significant
from perfkit.dynamic.cost_model import (
    Growth,
    cost_model,
    published_calibration,
    published_figures,
    second_series,
)

AGREES_WITHIN = 1.25


def mebibytes(size_mib: float) -> str:
    """`7.81 KiB`, `1.95 MiB`, `37.3 GiB`."""
    unit = "GiB" if size_mib >= 1024 else "MiB" if size_mib >= 1 else "KiB"
    return f"{significant(size_mib * convert_factor('MiB', unit))} {unit}"


def summarise_fit(calibration: Calibration) -> Summary:
    model, where = cost_model(calibration), calibration.provenance
    formulas = {
        "compile time": f"compile s = {_formula(model.compile_s)}",
        "engine size": f"engine MiB = {_formula(model.size_mib)}",
    }
    headline = (
        f"One size compiles in {duration(float(model.compile_s.at(1)))} and 1,000 in "
        f"{duration(float(model.compile_s.at(1000)))} (modelled from {where['basis']} times; "
        f"device {where['device']}). For a range of n sizes:"
    )
    return Summary(
        ["\n".join([headline, *(formulas[score["model"]] for score in calibration.scores)])],
        ["Plan with it:\nperfkit report dynamic-shapes -p calibration FILE"],
        [
            "Errors are ratios, each from a fit that did not see that range. Past "
            f"{where['largest_range']:,} sizes the model extrapolates, and large models have grown "
            "faster than linearly."
        ],
    )


def toy_model_caveat(sizes: int) -> str:
    reported = shipped_table("published/dynamic-shape-recompile.csv").iloc[0]
    real_s = (reported["low_s"] + reported["high_s"]) / 2
    ratio = real_s / float(cost_model(published_calibration()).compile_s.at(1))
    return (
        f"These compile times are a toy model's. A real one took {reported['low_s']} to "
        f"{reported['high_s']} s for each new shape (published, {reported['source']}), {ratio:.0f} "
        f"times as long, which would be {duration(real_s * sizes)} here. Set compile_s to your own."
    )


def strategies_brief(strategies: pd.DataFrame) -> pd.DataFrame:
    columns = {
        "strategy": strategies["strategy"].tolist(),
        "sizes": strategies["sizes_compiled"].tolist(),
        "compile": [duration(seconds) for seconds in strategies["compile_s"]],
        "engine size": [mebibytes(size) for size in strategies["size_mib"]],
        "an inference": [duration(us / 1e6) for us in strategies["inference_us"]],
        "padding": [f"{percent:.1f}%" for percent in strategies["padded_pct"]],
    }
    basis = Summary([f"Modelled from {strategies.attrs['basis']}."])
    return summarised(pd.DataFrame(columns), basis)


def growth_table() -> pd.DataFrame:
    """Every published compile time, with the published model's figure for the same range."""
    first = published_figures().query("figure == 'compile'")
    first = first.assign(
        series=first["device"] + first["estimated"].map({True: ", an estimate", False: ""})
    )
    second = second_series().assign(series="another model and machine")
    points = pd.concat(
        [
            first.rename(columns={"submodules": "sizes", "low": "seconds"}),
            second.rename(columns={"max": "sizes"}),
        ],
        ignore_index=True,
    )[["series", "sizes", "seconds", "basis"]]
    return points.assign(
        modelled_s=cost_model(published_calibration()).compile_s.at(points["sizes"])
    )


def published_claims() -> pd.DataFrame:
    """Each published figure for a known range, beside what the published model makes of it."""
    model = cost_model(published_calibration())
    rows = []
    for claim in published_figures().dropna(subset="submodules").itertuples():
        count = claim.submodules
        what, modelled, unit, text = {
            "compile": ("compile", model.compile_s.at(count), "s", duration),
            "size": ("engine size", model.size_mib.at(count), "MiB", _gigabytes),
            "overhead": (
                "added to an inference",
                (model.inference_us((count + 1) / 2) - model.static_us) / 1e6,
                "s",
                duration,
            ),
        }[claim.figure]
        low, high = (value * convert_factor(claim.unit, unit) for value in (claim.low, claim.high))
        ratio = float(max(low / modelled, modelled / high, 1))
        verdict = "agrees" if ratio <= AGREES_WITHIN else f"disagrees, {float(f'{ratio:.2g}'):,g}×"
        rows.append(
            {
                "claim": f"{what}, {count:,.0f} sizes{' (an estimate)' * claim.estimated}",
                "published": " to ".join(dict.fromkeys([text(low), text(high)])),
                "modelled": text(float(modelled)),
                "verdict": "sets the model" if low == high and ratio < 1 + 1e-9 else verdict,
                "device": claim.device,
            }
        )
    return pd.DataFrame(rows)


def second_series_check() -> pd.DataFrame:
    """The published model against a series from another model and machine."""
    model, series = cost_model(published_calibration()), second_series()
    columns = {
        "sizes": series["max"],
        "published (s)": series["seconds"],
        "modelled (s)": model.compile_s.at(series["max"]),
        "published (MiB)": series["size_mib"],
        "modelled (MiB)": model.size_mib.at(series["max"]),
        "device": series["device"],
        "note": series["note"].fillna(""),
    }
    return pd.DataFrame(columns)


def _gigabytes(size_mib: float) -> str:
    return f"{significant(size_mib * convert_factor('MiB', 'GB'))} GB"


def _formula(growth: Growth) -> str:
    if growth.exponent != 1:
        return f"{significant(growth.each)} × n^{growth.exponent:.2f}"
    negligible = growth.fixed < growth.each / 1000
    return (
        f"{'' if negligible else f'{significant(growth.fixed)} + '}{significant(growth.each)} × n"
    )
