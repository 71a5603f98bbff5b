"""When an explicit GEMM is not worth timing: upstream's rules, and a refit of them.

A rule calls a solver slow when `work` and `channels` are both under their thresholds, or when
`area_per_image` is under its own. All three are whole numbers, as in MIOpen.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from perfkit.gate.find_entries import FindEntries
from perfkit.gate.regression import shape_folds

MISSPELLED_ARCH = "gfx950"  # upstream compares the name with "gfx955"
_HARMLESS_SLOWDOWN = 1.05
_POWERS = 64


class Rule(NamedTuple):
    work: float = 0
    channels: float = 0
    area_per_image: float = 0
    over_batch: int = 0

    def fires(self, sizes: pd.DataFrame) -> np.ndarray:
        small = (sizes["work"] < self.work) & (sizes["channels"] < self.channels)
        small &= sizes["batch"] > self.over_batch
        return (small | (sizes["area_per_image"] < self.area_per_image)).to_numpy()


_RDNA_RULES = {
    "GemmFwdRest": Rule(area_per_image=50),
    "GemmBwdRest": Rule(1_600_000, 360, 0.8),
    "GemmWrw1x1_stride1": Rule(np.inf, 1400, over_batch=16),
    "GemmWrwUniversal": Rule(area_per_image=100),
}
_INSTINCT_RULES = {
    "GemmFwd1x1_0_2": Rule(150_000, 48),
    "GemmFwd1x1_0_1": Rule(200_000, 704),
    "GemmFwdRest": Rule(2_500_000, 56, 24),
    "GemmBwd1x1_stride2": Rule(400_000, 192),
    "GemmBwd1x1_stride1": Rule(200_000, 640),
    "GemmBwdRest": Rule(3_000_000, 112, 40),
    "GemmWrw1x1_stride1": Rule(area_per_image=48),
    "GemmWrwUniversal": Rule(area_per_image=48),
}


def upstream_rules(arch: str, *, as_intended: bool = False) -> dict[str, Rule]:
    if arch.startswith(("gfx11", "gfx12")):
        return _RDNA_RULES
    return _INSTINCT_RULES if arch == "gfx942" or (as_intended and arch == MISSPELLED_ARCH) else {}


def slow_gemms(found: FindEntries, rules: dict[str, Rule]) -> np.ndarray:
    """For each entry, whether these rules call it slow."""
    sizes = _sizes(found.shapes, with_depth=False)
    slow = np.zeros(len(found.entries), bool)
    for solver, rule in rules.items():
        slow |= (found.entries["solver"] == solver).to_numpy() & found.for_entries(
            rule.fires(sizes)
        )
    return slow


def refitted_slow_gemms(found: FindEntries) -> np.ndarray:
    """The same, by rules that count depth and are fitted to the other half of the shapes."""
    ms, owner = found.column("ms"), found.column("owner")
    sizes = _sizes(found.shapes, with_depth=True)
    half = found.for_entries(shape_folds(found.shapes, 2))
    slow = np.zeros(len(ms), bool)
    for solver in _INSTINCT_RULES:
        own = (found.entries["solver"] == solver).to_numpy()
        needed = ms * _HARMLESS_SLOWDOWN < found.for_entries(found.least(ms, ~own))
        for number in (0, 1):
            train, test = own & (half != number), own & (half == number)
            rule = _fit_rule(sizes.take(owner[train]), ms[train], needed[train])
            slow[test] = rule.fires(sizes.take(owner[test]))
    return slow


def _sizes(shapes: pd.DataFrame, *, with_depth: bool) -> pd.DataFrame:
    forward = shapes["direction"] == "fwd"
    area = 1.0
    for name in ("depth", "height", "width")[not with_depth :]:
        area = area * shapes[f"out_{name}"].where(forward, shapes[name])
    channels = (shapes["in_channels"] + shapes["out_channels"]) // shapes["groups"]
    batch = shapes["batch"]
    return pd.DataFrame(
        {
            "work": area * channels,
            "channels": channels,
            "area_per_image": area // batch,
            "batch": batch,
        }
    )


def _fit_rule(sizes: pd.DataFrame, ms: np.ndarray, needed: np.ndarray) -> Rule:
    """The powers of two that spare the most time, and defer no GEMM that was needed."""
    work, channels = _best_corner(sizes[["work", "channels"]], ms, needed)
    (area_per_image,) = _best_corner(sizes[["area_per_image"]], ms, needed)
    return Rule(work, channels, area_per_image)


def _best_corner(sizes: pd.DataFrame, ms: np.ndarray, needed: np.ndarray) -> list[float]:
    # A size is under 2**p exactly when its bit length is p or less.
    bit_lengths = np.minimum(np.frexp(sizes.to_numpy(float))[1], _POWERS - 1)
    spared = np.zeros((_POWERS,) * sizes.shape[1])
    np.add.at(spared, tuple(bit_lengths.T), np.where(needed, -np.inf, ms))
    for axis in range(spared.ndim):
        spared = spared.cumsum(axis)
    if spared.max() <= 0:
        return [0] * spared.ndim
    return [2.0**power for power in np.unravel_index(spared.argmax(), spared.shape)]
