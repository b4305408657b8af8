"""The innermost step of every tagger: adding short rows of floats to another."""

import numpy as np
from numpy.typing import NDArray

from spacy_ga_ensemble.core.arrays import Floats, Ints
from spacy_ga_ensemble.core.compiled import compiled

# A C-ordered matrix of float32, or of float16 viewed as uint16.
Rows = NDArray[np.float32] | NDArray[np.uint16]


@compiled
def add_rows(
    target: Floats,
    to: int,
    source: Rows,
    rows: Ints,
    scales: Floats | None,
    count: int | np.uint64,
) -> None:
    """`target[to] += scales[i] * source[rows[i]]`, for each `i < count` in turn.

    Only for loops to call. Compiled ones get `row_instructions` in its place.
    """
    values = source.view(np.float16) if source.dtype == np.uint16 else source
    for i in range(count):
        row = values[rows[i]].astype(np.float32)
        target[to] += row if scales is None else row * scales[i]
