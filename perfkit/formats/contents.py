"""What a format's reader hands back, and the protocol of those that stream logs."""

from dataclasses import dataclass
from typing import Protocol

import pandas as pd

from perfkit.formats.text import Block


@dataclass
class Contents:
    """The complete tables that one file gives; None for those that its format does not hold.

    `timings` carries the problem's columns (see `with_problem_columns`). Without `results`,
    `read_results` makes them from the timings.
    """

    problems: pd.DataFrame | None = None
    timings: pd.DataFrame | None = None
    phases: pd.DataFrame | None = None
    results: pd.DataFrame | None = None


class LogScanner(Protocol):
    """Picks one family's lines out of a log that may mix several.

    It is built with the file's name and the table that is wanted (`problems`, `timings`, `phases`
    or `results`), and may skip the work for the others. It must pass quickly over a block that
    holds nothing of its own. It may set `claimed` after a block that was all its own, which spares
    the other scanners that block.
    """

    def feed(self, block: Block) -> None: ...

    def finish(self) -> Contents: ...
