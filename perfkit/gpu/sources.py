"""Assemble a kernel's source, the same text for both vendors."""

from functools import cache
from importlib import resources


def kernel_source(*files: str, **constants: int) -> str:
    """The prelude and these files of `kernels/`, under a `#define` for each constant."""
    defines = [f"#define {name} {value}" for name, value in constants.items()]
    return "\n".join([*defines, *map(_text, ("prelude.h", *files))])


@cache
def _text(file: str) -> str:
    return resources.files("perfkit.gpu").joinpath("kernels", file).read_text(encoding="utf-8")
