"""Write a file whole or not at all."""

import os
import uuid
from pathlib import Path

from perfkit.core.errors import PerfkitError


def write_atomically(path: str | os.PathLike[str], text: str) -> None:
    target = Path(os.path.realpath(path))
    draft = target.parent / f".{uuid.uuid4().hex}.tmp"
    try:
        if target.exists() and not target.is_file():  # a device or pipe must not be replaced
            target.write_text(text, encoding="utf-8")
            return
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("w", encoding="utf-8", newline="\n") as stream:
                stream.write(text)
                stream.flush()
                os.fsync(stream.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise PerfkitError(f"cannot write {path}: {error.strerror}") from None
