"""Parse JSON so that every fault is one clear error."""

import json
import re
from typing import Any

from perfkit.core.errors import InputError

MAX_NESTING = 64
_FENCE = re.compile(r"^[ \t]*```\w*[ \t]*$", re.MULTILINE)


def parse_json(text: str, name: str, first_line: int = 1) -> Any:
    try:
        document = json.loads(text)
    except json.JSONDecodeError as error:
        line = first_line + error.lineno - 1
        raise InputError(f"is not valid JSON: {error.msg}", name, line) from None
    except ValueError:
        raise InputError("holds a number with too many digits", name, first_line) from None
    except RecursionError:
        raise _too_deep(name) from None
    level = [document]
    for _ in range(MAX_NESTING + 1):
        containers = (item for item in level if isinstance(item, dict | list))
        level = [v for item in containers for v in (item.values() if type(item) is dict else item)]
        if not level:
            return document
    raise _too_deep(name)


def _too_deep(name: str) -> InputError:
    return InputError(f"the JSON is nested deeper than the limit of {MAX_NESTING}", name)


def without_fences(text: str) -> str:
    """Blank `//` comments, code fences, and the prose around a lone fenced block.

    Other lines keep their numbers.
    """
    if "```" not in text and "//" not in text:
        return text
    before, *rest = _FENCE.split(text, maxsplit=3)
    if before.strip() and len(rest) == 2:
        text = "\n" * before.count("\n") + rest[0]
    return re.sub(r"(?m)^[ \t]*//.*$", "", _FENCE.sub("", text))
