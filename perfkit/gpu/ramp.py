"""Approach a launch of unknown length in steps, so that none outlasts a watchdog.

A launched kernel cannot be stopped, and no model can be trusted on a GPU that it has not seen. So
the kernel is first run on a small corner of its tensors, then on at most twice the work each time.
"""

import math
from collections.abc import Callable
from functools import partial
from itertools import pairwise

from perfkit.core.schemas import AXES
from perfkit.core.wording import significant
from perfkit.gpu.device import Gpu
from perfkit.gpu.operands import Convolution
from perfkit.gpu.runtime import NotLaunchedError

_ALWAYS_SAFE_MACS = 2**16  # under 70 ms even in one thread that waits 1 us for each load


def require_within_budget(
    gpu: Gpu,
    enqueue: Callable[[Convolution], None],
    whole: Convolution,
    direction: str,
    budget_ms: float,
) -> None:
    """Launch every step but the whole problem, and refuse when the next is predicted too long."""
    steps = _steps(whole, direction)
    for (part, macs), (_, next_macs) in pairwise(steps):
        ms = gpu.time_ms(partial(enqueue, part))
        if not ms * next_macs / macs <= budget_ms:
            share_pct = significant(100 * macs / steps[-1][1], 2)
            raise NotLaunchedError(
                f"predicted to pass the budget of {budget_ms:g} ms: "
                f"{share_pct}% of its work took {significant(ms)} ms"
            )


def _steps(whole: Convolution, direction: str) -> list[tuple[Convolution, int]]:
    """From small to whole, with their work. The strides stay, and so does the access pattern."""
    pixels = "in" if direction == "bwd" else "out"
    loops = ["batch", "groups", "in_per_group", "out_per_group"]
    loops += [f"{name}_{axis}" for name in (pixels, "filter") for axis in AXES]
    steps, part = [], whole
    while True:
        sizes = {loop: getattr(part, loop) for loop in loops}
        steps.append((part, math.prod(sizes.values())))
        if steps[-1][1] <= _ALWAYS_SAFE_MACS:
            return steps[::-1]
        longest = max(sizes, key=sizes.__getitem__)
        part = Convolution.from_buffer_copy(part)
        setattr(part, longest, -(-sizes[longest] // 2))
