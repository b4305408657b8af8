"""Floats as small integers, with one scale for each row."""

import numpy as np
from numpy.typing import NDArray

from spacy_ga_ensemble.core.arrays import Floats

_ROWS_AT_ONCE = 4096  # XLM-R's embeddings are too large to copy whole


def quantized(rows: Floats, largest: int) -> tuple[NDArray[np.int8], Floats]:
    """Integers within `largest` of zero, and the scales that restore them."""
    scales = np.maximum(rows.max(axis=1), -rows.min(axis=1)) / np.float32(largest)
    scales[scales < np.finfo(np.float32).tiny] = 1
    integers = np.empty(rows.shape, dtype=np.int8)
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        part = slice(start, start + _ROWS_AT_ONCE)
        integers[part] = np.rint(rows[part] / scales[part, None])
    return integers, scales
