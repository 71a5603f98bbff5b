"""Resize a network's problems where there is no graph to infer its shapes from."""

import pandas as pd

from perfkit.core.errors import warn
from perfkit.core.problems import convolutions, with_batch, with_image_scale


def resize_problems(
    problems: pd.DataFrame, *, batch: int | None, image_size: int | None
) -> pd.DataFrame:
    """Set every batch, and scale every layer as the largest is scaled to `image_size`."""
    shapes = convolutions(problems)
    if shapes.empty or not (batch or image_size):
        return problems
    if others := len(problems) - len(shapes):
        warn(f"only convolutions were resized, not the other problems ({others:,})")
    if image_size:
        largest = shapes.loc[(shapes["height"] * shapes["width"]).idxmax()]
        height, width = int(largest["height"]), int(largest["width"])
        if (height, width) != (image_size, image_size):
            warn(
                f"took the largest layer, {height}x{width}, as the image, and scaled every layer "
                f"in proportion for {image_size}x{image_size}"
            )
            problems = with_image_scale(problems, image_size / height, image_size / width)
    return with_batch(problems, batch) if batch else problems
