"""Notebook parameters as people give them: typed in a cell, or as text after `-p`."""

import math
import os
import re
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from perfkit.core.errors import PerfkitError

Item = TypeVar("Item")


def as_list(value: Any, item_type: Callable[[Any], Item], name: str) -> list[Item]:
    """`[1, 2]`, `1`, `"1,2"` and `"[1, 2]"` all give a list; None gives an empty one."""
    if value is None:
        return []
    if isinstance(value, str):
        value = [item.strip(" '\"") for item in re.split("[,;]", value.strip("[]() "))]
    items = list(value) if isinstance(value, Iterable) else [value]
    try:
        return [item_type(str(item)) for item in items if item != ""]
    except ValueError:
        kind = {int: "whole numbers", float: "numbers"}.get(item_type, "values")  # type: ignore[call-overload]
        raise PerfkitError(f"{name} must be {kind}, not {', '.join(map(str, items))}") from None


def as_paths(value: Any) -> list[str]:
    """One path or several. Text is split at commas only where it does not name a file itself."""
    if isinstance(value, os.PathLike) or (isinstance(value, str) and os.path.exists(value)):
        return [os.fspath(value)]
    return as_list(value, str, "paths")


def as_number(value: Any, name: str) -> float:
    try:
        number = math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError):
        number = math.nan
    if not math.isfinite(number):
        raise PerfkitError(f"{name} must be a number, not {value!r}")
    return number
