"""Search many lines at once, without making a Python string of each."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc


def matching(texts: pa.Array, pattern: str) -> np.ndarray:
    """Which of the texts hold the pattern, which must be valid for RE2."""
    return pc.match_substring_regex(texts, pattern).to_numpy(zero_copy_only=False)
