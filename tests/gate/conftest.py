import numpy as np
import pandas as pd
import pytest

from perfkit.core.problems import complete_problems, problems_table


@pytest.fixture(scope="session")
def conv():
    """One convolution as a problems table; by default 64 channels of 56x56 under a 3x3 filter."""

    def build(**shape):
        plain = {"in_channels": 64, "out_channels": 64, "height": 56, "filter": 3, "pad": 1}
        return complete_problems([{**plain, **shape}])

    return build


@pytest.fixture(scope="session")
def many_shapes():
    """Seeded convolutions of every direction and both 2D layouts, most of them slow to run."""
    pick = np.random.default_rng(7).choice
    choices = {
        "direction": ["fwd", "bwd", "wrw"],
        "layout": ["NCHW", "NHWC"],
        "batch": [1, 4, 16, 64],
        "in_channels": [64, 96, 256, 512],
        "out_channels": [8, 64, 192, 512],
        "height": [56, 100, 224],
        "filter": [1, 3, 5],
        "stride": [1, 2],
    }
    return problems_table(
        pd.DataFrame({name: pick(values, 600) for name, values in choices.items()})
    )
