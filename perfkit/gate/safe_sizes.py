"""The largest batch and image at which every naive launch stays under the budget."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import pandas as pd

from perfkit.core.problems import with_image_scale
from perfkit.core.schemas import PROBLEMS
from perfkit.gate.launch_model import LaunchModel

MAX_BATCH = 4096
MAX_SIDE = 16_384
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

    def fits(resized: pd.DataFrame) -> bool:
        return model.predict(resized)["upper_ms"].max() <= budget_ms

    def fits_side(steps: int) -> bool:
        scale = steps * step / side
        return fits(with_image_scale(shapes.head(_RESIZED_ROWS), scale, scale))

    batch = _largest(lambda size: fits(shapes.assign(batch=size)), MAX_BATCH)
    growth = max(1, MAX_SIDE / shapes[["height", "width"]].to_numpy().max())
    steps, image = _largest(fits_side, int(side * growth) // step), None
    if steps:
        image = (max(1, steps * step * height // side), max(1, steps * step * width // side))
    return SafeSizes(batch, image, (height, width), bool(input_size))


def _largest(fits: Callable[[int], bool], most: int) -> int | None:
    """Bisect from 1 to `most`. Whatever is returned has been tried."""
    if not fits(1):
        return None
    fitting, failing = 1, most + 1
    while failing - fitting > 1:
        middle = (fitting + failing) // 2
        fitting, failing = (middle, failing) if fits(middle) else (fitting, middle)
    return fitting
