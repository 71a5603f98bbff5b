"""The largest batch and image at which every naive launch stays under the budget."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from perfkit.core.problems import with_image_scale
from perfkit.core.schemas import PROBLEMS
from perfkit.gate.launch_model import LaunchModel

MAX_BATCH = 4096
MAX_SIDE = 16_384
_MOST_AT_ONCE = 64
_RESIZED_ROWS = 2_000  # a smaller image shortens all launches alike, so the worst ones decide


class SafeSizes(NamedTuple):
    """Each changed alone. None where no size is small enough."""

    batch: int | None
    image: tuple[int, int] | None
    image_now: tuple[int, int]
    of_input: bool  # the image is the model's input, not its largest layer's


def safe_sizes(
    worst_first: pd.DataFrame,
    model: LaunchModel,
    budget_ms: float,
    input_size: Sequence[int] | None,
) -> SafeSizes:
    shapes = worst_first[list(PROBLEMS)]
    largest = shapes.loc[(shapes["height"] * shapes["width"]).idxmax()]
    height, width = (int(size) for size in input_size or largest[["height", "width"]])
    side = max(height, width)
    step = 8 if side >= 64 else 1

    def resize(rows: pd.DataFrame) -> pd.DataFrame:
        scale = rows["size"] * step / side
        return with_image_scale(rows, scale, scale)

    def too_slow(rows: pd.DataFrame) -> pd.DataFrame:
        return rows.loc[model.predict(rows)["upper_ms"] > budget_ms, ["size", "row"]]

    batch = _largest(shapes, lambda rows: too_slow(rows.assign(batch=rows["size"])), MAX_BATCH)
    growth = max(1, MAX_SIDE / shapes[["height", "width"]].to_numpy().max())
    most_steps = int(side * growth) // step
    steps = _largest(shapes.head(_RESIZED_ROWS), lambda rows: too_slow(resize(rows)), most_steps)
    image = None
    if steps:
        image = (max(1, steps * step * height // side), max(1, steps * step * width // side))
    return SafeSizes(batch, image, (height, width), bool(input_size))


def _largest(
    shapes: pd.DataFrame, too_slow: Callable[[pd.DataFrame], pd.DataFrame], most: int
) -> int | None:
    """Search from 1 to `most`, trying many sizes at once where there are few shapes.

    `too_slow` gets a copy of the shapes for each `size`, in rising order, and keeps the failures.
    """
    at_once = int(np.clip(_RESIZED_ROWS // len(shapes), 1, _MOST_AT_ONCE))
    fitting, failing = 0, most + 1
    sizes = np.unique(np.geomspace(1, most, at_once).astype(int))
    while failing - fitting > 1:
        row = np.tile(np.arange(len(shapes)), len(sizes))
        copies = shapes.take(row).reset_index(drop=True)
        failed = too_slow(copies.assign(size=np.repeat(sizes, len(shapes)), row=row))
        if len(failed):
            failing = failed["size"].min()
            # What fits at this size fits at the smaller ones that are left to try.
            shapes = shapes.take(failed.loc[failed["size"] == failing, "row"])
        fitting = sizes[sizes < failing].max(initial=fitting)
        sizes = np.unique(np.ceil(np.linspace(fitting, failing - 1, at_once + 2)[1:-1]).astype(int))
    return int(fitting) or None
