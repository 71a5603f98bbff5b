"""Figures. Each function takes a table and an optional `ax`, and returns the `Axes`."""

import re
from pathlib import Path

from perfkit._lazy import lazy_getattr

_HOMES = {
    name: f"perfkit.plots.{module.stem}"
    for module in Path(__file__).parent.glob("[a-z]*.py")
    if module.stem != "style"
    for name in re.findall(r"^def ([a-z]\w*)", module.read_text("utf-8"), re.MULTILINE)
}

__all__ = sorted(_HOMES)
__getattr__ = lazy_getattr(__name__, _HOMES)
