"""A table of training rows, coded once for all the trees that grow on it."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from spacy_ga_ensemble.core.arrays import Ints, Keys, Mask, bounds_of
from spacy_ga_ensemble.core.compiled import compiled_with_arrays

Unsigned = NDArray[np.uint32]

# C4.5 leaves a nominal column out of the average gain when it has this many values
# a row, because such a column gains much and predicts little.
_MANY_VALUES = 0.3
_SMALL_RANGE = 256


class Table(NamedTuple):
    """Each column's distinct values, in rising order, are its *bins*.

    A row lists only the bins in which it differs from most rows. In text that is
    about a third of them, and the rest follow by subtraction.
    """

    codes: Unsigned  # (columns, rows): the bin, counted from the column's first
    bin_bounds: Ints  # (columns + 1,)
    bin_values: Keys  # (bins,)
    usual_bins: Ints  # (columns,): the most frequent bin
    unusual_bins: Unsigned  # those of every row, end to end
    row_bounds: Keys  # (rows + 1,), into `unusual_bins`
    numeric: Mask  # (columns,)
    averaged: Mask  # (columns,): whether the column counts towards the average gain
    classes: Ints  # (rows,)
    class_count: int


def code_table(
    blocks: Sequence[Keys], numeric: Mask, classes: Ints, class_count: int
) -> Table:
    """Code the columns of some (rows, columns) blocks, which stand side by side."""
    row_count = len(classes)
    distinct, column_codes, usual = zip(*map(_coded, _columns(blocks)), strict=True)
    bin_bounds = bounds_of([len(column) for column in distinct])
    codes, usual_codes = np.array(column_codes, np.uint32), np.array(usual, np.int32)
    unusual_counts = np.zeros(row_count + 1, dtype=np.int32)
    for column, code in zip(column_codes, usual, strict=True):
        unusual_counts[1:] += column != code
    row_bounds = unusual_counts.cumsum(dtype=np.int64)
    unusual_bins = np.empty(row_bounds[-1] + 1, dtype=np.uint32)
    _list_unusual(codes, usual_codes, bin_bounds, unusual_bins)
    averaged = numeric | (np.diff(bin_bounds) < _MANY_VALUES * row_count)
    return Table(
        codes,
        bin_bounds,
        np.concatenate(distinct).astype(np.int64),
        bin_bounds[:-1] + usual_codes,
        unusual_bins,
        row_bounds,
        np.array(numeric, dtype=bool),
        averaged if averaged.any() else ~averaged,
        classes.astype(np.int32),
        class_count,
    )


def _columns(blocks: Sequence[Keys]) -> Iterator[Keys]:
    for block in blocks:
        # A cache line's worth at a time, so that the block is read only once.
        for first in range(0, block.shape[1], 8):
            yield from block[:, first : first + 8].copy().T.copy()


def _coded(column: Keys) -> tuple[Keys, NDArray[Any], int]:
    """The distinct values, each row's place among them, and the most frequent place."""
    lowest = int(column.min())
    if int(column.max()) - lowest < _SMALL_RANGE:
        column = column - lowest
        counts = np.bincount(column)
        distinct = counts.nonzero()[0] + lowest
        places = (np.cumsum(counts > 0) - 1).astype(np.uint8)
        return distinct, places.take(column), int(places[counts.argmax()])
    distinct, codes, counts = np.unique(column, return_inverse=True, return_counts=True)
    return distinct, codes.astype(np.uint32), int(counts.argmax())


@compiled_with_arrays
def _list_unusual(
    codes: Unsigned, usual_codes: Ints, bin_bounds: Ints, bins: Unsigned
) -> None:
    """Writes each bin and keeps the unusual ones, so `bins` has one spare place."""
    count = 0
    for row in range(codes.shape[1]):
        for column in range(len(codes)):
            bins[count] = bin_bounds[column] + codes[column, row]
            count += codes[column, row] != usual_codes[column]
