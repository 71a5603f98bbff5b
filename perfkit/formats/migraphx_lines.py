"""Sort a block of a MIGraphX log into its kinds of line.

Pass times, candidates and candidate times can run to millions of lines, so they become arrays
without passing through Python one by one. The rare lines that give them structure stay text.
"""

import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from perfkit.formats.text import Block

NUMBER = r"-?[0-9]+(?:\.[0-9]+)?(?:e[+-][0-9]+)?"
PASS_START = (
    r"(?:gpu::|cpu::|(?:adjust|auto|check|dead_code|eliminate|fuse|inline|insert|layout|memory"
    r"|normalize|optimize|preallocate|prepare|promote|propagate|replace|rewrite|simplify|split"
    r"|sync)_)"
)
NO_BINARY = -1.0

_CANDIDATE = "Benchmarking solution: "
_TIMED = rf"^(?:[a-z][a-z0-9_:]*: )?(?:{NUMBER}|-?nan|inf)ms$"
# Lines that only MIGraphX prints, wherever on the line they start.
DISTINCTIVE = (
    r"Benchmarking (?:solution|\S+: [0-9])|(?:Fastest|Building|Precise) solution|MIGraphX Version"
    r"|Model Compile: |No valid tuned compilation|No solutions provided|Winning GEMM| configs for "
    r"|Problem cache not found|(?:Coarse|Precise|Compilation) time: |Problem: gfx"
)
_WORTH_READING = (
    rf"{DISTINCTIVE}|^(?:Problem:|Running |Compiling \.|Reading: |Summary:|Batch size:|Rate:"
    r"|Total (?:instructions )?time|Percentiles \(|Overhead|MIGRAPHX_|Error \S+: |Benchmark failed"
    rf"|Benchmarking (?:gpu::|sol)|{PASS_START}[a-z_]*:|(?:[0-9:]|ms).*ms$|ms$)"
    rf"|{PASS_START}[a-z_]*: [0-9]\S*ms$|^[^=]*: [^=]*(?:= \S*)?ms, [0-9]+%$"
)
# What tools put before a line, each with a character that is quick to search a block for.
_PREFIXES = (
    (">", r">[> ]*"),  # a Markdown quote
    ("|", r"[\w.-]+ +\| "),  # docker compose
    ("#", r"#\d+ \d+\.\d+ "),  # docker build
    ("]", r"[A-Z][a-z][a-z] +\d+ [\d:.]+ \S+ \S+\]: |\[rank\d+\]: "),  # journald, torchrun
    ("]", r"[\d-]{10} [\d:.]+ \[[A-Z]+\] \[[^\]]*\] "),  # MIGraphX's own logger
)


class Numbered(NamedTuple):
    """Line numbers, and what each of those lines holds."""

    lines: np.ndarray
    values: pa.Array


class SortedLines(NamedTuple):
    pass_names: Numbered
    pass_ms: np.ndarray
    candidates: Numbered
    outcomes: Numbered  # a candidate's time in ms, or NO_BINARY
    others: Numbered


def sort_lines(block: Block) -> SortedLines:
    lines = _split(block.text)

    def pick(mask: np.ndarray) -> Numbered:
        rows = np.flatnonzero(mask)
        return Numbered(rows + block.first_line, lines.take(rows))

    timed = _flags(pc.ends_with(lines, "ms"))
    timed[timed] = _flags(pc.match_substring_regex(lines.filter(timed), _TIMED))
    candidate = _flags(pc.starts_with(lines, _CANDIDATE))
    no_binary = _flags(pc.equal(lines, "No binary"))
    other = ~(timed | candidate | no_binary)
    other[other] = _flags(pc.match_substring_regex(lines.filter(other), _WORTH_READING))

    words = pc.split_pattern(pc.ascii_rtrim(lines.filter(timed), "ms"), " ", max_splits=1)
    offsets, words = words.offsets.to_numpy(), words.values
    ms = np.full(len(lines), NO_BINARY)
    ms[timed] = words.take(offsets[1:] - 1).cast(pa.float64()).to_numpy()
    ms[timed & (ms < 0)] = 0  # not a time, and not to be taken for NO_BINARY
    has_name = np.diff(offsets) == 2
    named = timed.copy()
    named[timed] = has_name
    outcome = no_binary | (timed & ~named)

    return SortedLines(
        Numbered(np.flatnonzero(named) + block.first_line, words.take(offsets[:-1][has_name])),
        ms[named],
        pick(candidate),
        Numbered(np.flatnonzero(outcome) + block.first_line, pa.array(ms[outcome])),
        pick(other),
    )


def solutions(candidates: pa.Array) -> pa.Array:
    """The solution that each candidate line names."""
    return pc.utf8_slice_codeunits(candidates, len(_CANDIDATE))


def is_distinctive(text: str) -> bool:
    return re.search(DISTINCTIVE, text) is not None


def _split(text: str) -> pa.Array:
    data = text.encode("utf-8", "replace")
    ends = np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n")) + 1
    offsets = np.concatenate([[0], ends]).astype(np.int32)
    lines = pa.StringArray.from_buffers(len(ends), pa.py_buffer(offsets), pa.py_buffer(data))
    lines = pc.ascii_trim(lines, " \t\n`")
    for sign, prefix in _PREFIXES:
        if sign not in text:
            continue
        prefixed = pc.match_substring_regex(lines, f"^(?:{prefix})")
        if prefixed.true_count:
            bare = pc.replace_substring_regex(lines.filter(prefixed), f"^(?:{prefix})\\s*", "")
            lines = pc.replace_with_mask(lines, prefixed, bare)
    return lines


def _flags(mask: pa.Array) -> np.ndarray:
    return mask.to_numpy(zero_copy_only=False, writable=True)
