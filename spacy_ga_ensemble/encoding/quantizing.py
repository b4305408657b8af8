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


def spread(rows: Floats, block: int) -> Floats:
    """Each `block` of a row's values times a Hadamard matrix of that size.

    A few dimensions of a state are many times the others, and would leave those only
    a few integers. This shares them out, and the same on the weights undoes it, up to
    a factor of `block`. Sums and differences give the same bits on every machine,
    which a matrix product would not.
    """
    columns = np.ascontiguousarray(rows.T)  # so that each step runs over long stretches
    for step in range(block.bit_length() - 1):
        pairs = columns.reshape(-1, 2, len(rows) << step)
        left, right = pairs[:, 0], pairs[:, 1]
        columns = np.stack([left + right, left - right], axis=1)
    return columns.reshape(rows.shape[::-1]).T
