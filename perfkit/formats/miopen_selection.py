"""Pick the lines that may matter out of a log, in bulk, and rejoin commands that span lines."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from perfkit.formats import miopen_lines
from perfkit.formats.text import Block

Line = tuple[int, str, int]  # its number, its text, and how many lines it stands for

MAX_COMMAND_LINES = 100
_SIGNS = ("MIOpen", "Kernel Time", "-H", "--in_")
_LOGGED_COMMAND = ": Command ["
_CONTINUED = r"(?:\\| [`^])[ \t]*$"  # as sh, PowerShell and cmd mark it
_FLAGS_FIRST = r"^[ \t>]*--?[A-Za-z]\w*[ \t]"
_COMMAND_START = f"{miopen_lines.COMMAND}|{miopen_lines.CONFIG}"


class LineSelector:
    def __init__(self, for_timings: bool) -> None:
        self._for_timings = for_timings
        self._held = ""  # a command that the next block may continue
        self._next_line = 1
        self._busy = False

    def select(self, block: Block, *, last: bool = False) -> Iterator[Line]:
        was_busy, self._busy = self._busy, any(sign in block.text for sign in _SIGNS)
        if not (self._busy or was_busy or self._held):  # a run's last words may follow its block
            return
        first_line = block.first_line - self._held.count("\n")
        lines = pc.split_pattern(pa.array([self._held + block.text]), "\n").values[:-1]
        self._held, self._next_line = "", first_line + len(lines)
        wanted = miopen_lines.OF_TIMINGS if self._for_timings else miopen_lines.OF_PROBLEMS
        indices, weights = self._without_repeats(lines, np.flatnonzero(_match(lines, wanted)))
        texts = lines.take(indices)
        following = lines.take(np.minimum(indices + 1, len(lines) - 1))
        open_ended = _match(texts, _CONTINUED) | _match(following, _FLAGS_FIRST)
        open_ended |= indices == len(lines) - 1
        end = 0
        for index, text, weight, may_continue in zip(
            indices.tolist(), texts.to_pylist(), weights.tolist(), open_ended.tolist(), strict=True
        ):
            if index < end:
                continue
            if may_continue and _LOGGED_COMMAND not in text and re.search(_COMMAND_START, text):
                text, end = _rejoined(lines, index)
                if end == len(lines) and not last:
                    self._held = "".join(f"{line}\n" for line in lines[index:].to_pylist())
                    return
            if text.count("MIOpenDriver") > 1:  # chained commands, or two threads' lines in one
                for piece in re.split(r"&&|;|(?=MIOpen\()", text):
                    yield first_line + index, piece, weight
            else:
                yield first_line + index, text, weight

    def remainder(self) -> Iterator[Line]:
        return self.select(Block(self._next_line, ""), last=True)

    def _without_repeats(self, lines: pa.Array, indices: np.ndarray) -> tuple[np.ndarray, ...]:
        """A long run logs the same few commands millions of times."""
        texts = lines.take(indices)
        weights = np.ones(len(indices), np.int64)
        logged = _match(texts, r"^[^[]*(?:\[\w+\]: ?)?[^[]*: Command \[LogCmd[^F]")
        if self._for_timings:  # only the last of a series says anything about what follows
            weights[:-1][logged[:-1] & logged[1:]] = 0
        elif logged.any():
            halves = pc.split_pattern(texts.filter(logged), _LOGGED_COMMAND, max_splits=1)
            codes = pc.dictionary_encode(pc.list_element(halves, 1)).indices.to_numpy()
            _, firsts, counts = np.unique(codes, return_index=True, return_counts=True)
            weights[logged] = 0
            weights[np.flatnonzero(logged)[firsts]] = counts
        return indices[weights > 0], weights[weights > 0]


def _rejoined(lines: pa.Array, start: int) -> tuple[str, int]:
    """The whole command, and the index after it. One wrapped with no mark repeats no flag."""
    text, end = lines[start].as_py(), start + 1
    while end < min(len(lines), start + MAX_COMMAND_LINES):
        text, marked = re.subn(_CONTINUED, " ", text)
        following = lines[end].as_py()[: miopen_lines.MAX_LINE_CHARS]
        wrapped = re.match(_FLAGS_FIRST, following) and _flags(text).isdisjoint(_flags(following))
        if not (marked or wrapped):
            break
        text, end = f"{text} {following.lstrip('> ')}", end + 1
    return text, end


def _flags(text: str) -> set[str]:
    return {token for token in text.split() if token.startswith("-") and token[1:2] > "9"}


def _match(texts: pa.Array, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(texts, pattern).to_numpy(zero_copy_only=False)
