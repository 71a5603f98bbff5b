"""Figures for dynamic shapes. Each takes a table of `study_dynamic_shapes`."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from perfkit.core.schemas import require_columns
from perfkit.core.wording import counted, duration, significant
from perfkit.plots import style

_MAX_BARS = 128


def strategy_bars(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Each strategy's compile time, with the padding that it costs, from `strategies`."""
    require_columns(table, ("strategy", "compile_s", "padded_pct"), "this figure")
    ax = style.axes_or_new(ax, height_in=3.2)
    seconds = table["compile_s"]
    look = {"color": style.COLOURS[0], **style.BAR_LOOKS["modelled"]}
    bars = ax.barh([style.literal(name) for name in table["strategy"]], seconds, **look)
    labels = [f"{duration(r.compile_s)}, {r.padded_pct:.0f}% padding" for r in table.itertuples()]
    ax.bar_label(bars, labels, padding=4, fontsize=9)
    ax.invert_yaxis()
    style.log_axis(ax, "x")
    left = seconds.min() / 3
    ax.set_xlim(left, left * (seconds.max() / left) ** 1.55)
    ax.locator_params(axis="x", numticks=5)
    ratio = seconds.iloc[0] / seconds.iloc[2]
    title = f"Enumerating takes {significant(ratio, 2)}× as long as a program for each bucket"
    basis = style.literal(table.attrs.get("basis", "the cost model"), 60)
    return style.finish(ax, title, f"Compile time (s)\n(modelled from {basis})", "")


def bucket_histogram(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """How often each size is asked for, and where the buckets lie, from `requests`."""
    require_columns(table, ("size", "count"), "this figure")
    ax = style.axes_or_new(ax)
    buckets, assumed = table.attrs.get("buckets", []), table.attrs.get("assumed", False)
    sizes = table["size"].astype(float)
    most = max([sizes.max(), *buckets])
    # A far outlier would squeeze everything else into one bar.
    skewed = most > 50 * sizes[table["count"].cumsum() >= 0.9 * table["count"].sum()].iloc[0]
    if skewed:
        edges = np.unique(np.geomspace(sizes.min(), most + 1, _MAX_BARS).round()) - 0.5
        style.log_axis(ax, "x")
    else:
        width = np.ceil((most - sizes.min() + 1) / _MAX_BARS)
        edges = sizes.min() - 0.5 + width * np.arange(_MAX_BARS + 1)
        edges = edges[edges - width <= most]
        ax.xaxis.set_major_locator(MaxNLocator(6, integer=True))
        ax.xaxis.set_major_formatter("{x:,.0f}")
    held = sizes <= (buckets[-1] if buckets else most)
    groups = [(held, "requests, assumed" if assumed else "requests", 5), (~held, "in no bucket", 3)]
    for rows, label, colour in groups:
        if rows.any():
            heights, _ = np.histogram(sizes[rows], edges, weights=table["count"][rows])
            ax.stairs(heights, edges, fill=True, color=style.COLOURS[colour], label=label)
    marks = np.array(buckets, dtype=float) + 0.5
    full_height = ax.get_xaxis_transform()
    ax.vlines(marks, 0, 1, "k", "dashed", label="bucket (modelled)", transform=full_height, lw=0.9)
    ax.yaxis.set_major_formatter("{x:,.12g}")
    share = 100 * table["count"][held].sum() / table["count"].sum()
    portion = "all" if held.all() else f"{min(share, 99.9):.1f}% of"
    title = f"{portion} requests fit {counted(len(buckets), 'bucket')}".capitalize()
    title += f": {', '.join(map(str, buckets))}" if len(str(buckets)) <= 90 else ""
    return style.finish(ax, title, "Size", "Requests in each bar", legend_columns=3)


def padding_curve(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """The least padding for each number of buckets, and its knee, from `curve`."""
    require_columns(table, ("buckets", "padded_pct", "knee", "chosen"), "this figure")
    ax = style.axes_or_new(ax)
    line = style.LINE_LOOKS["modelled"]
    ax.plot(table["buckets"], table["padded_pct"], label="the best plan (modelled)", **line)
    for column, label, marker in (("knee", "the knee", "X"), ("chosen", "this plan", "^")):
        rows = table[table[column]]
        if len(rows):
            ax.plot(rows["buckets"], rows["padded_pct"], marker, markersize=9, label=label)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set_ylim(bottom=min(0, table["padded_pct"].min()))
    knee = table[table["knee"]].iloc[0]
    title = (
        f"The knee is at {counted(int(knee['buckets']), 'bucket')}: padding falls from "
        f"{table['padded_pct'].iloc[0]:.0f}% to {knee['padded_pct']:.0f}%"
    )
    return style.finish(ax, title, "Buckets", "Padding (% of the work)", legend_columns=3)


def compile_growth(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Published compile times against the published model, from `growth`."""
    require_columns(table, ("series", "sizes", "seconds", "modelled_s"), "this figure")
    ax = style.axes_or_new(ax)
    model = table.sort_values("sizes")
    ax.plot(model["sizes"], model["modelled_s"], label="modelled", **style.LINE_LOOKS["modelled"])
    for series, rows in table.groupby("series", sort=False):
        label = f"published: {style.literal(series)}"
        ax.plot(rows["sizes"], rows["seconds"], label=label, **style.LINE_LOOKS["published"])
    style.log_axis(ax, "x")
    style.log_axis(ax, "y")
    ax.locator_params(axis="x", numticks=5)
    ratios = table["seconds"] / table["modelled_s"]
    title = f"Published compile times are {ratios.min():.1f}× to {ratios.max():.1f}× the model's"
    return style.finish(ax, title, "Sizes compiled", "Compile time (s)")
