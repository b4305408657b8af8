"""A table of training rows, coded once for all the trees that grow on it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from spacy_ga_ensemble.core.arrays import Ints, Keys, Mask, bounds_of
from spacy_ga_ensemble.core.compiled import compiled

Unsigned = NDArray[np.uint32]

# C4.5 leaves a nominal column out of the average gain when it has this many values
# a row, because such a column gains much and predicts little.
_MANY_VALUES = 0.3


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


def code_table(values: Keys, numeric: Mask, classes: Ints, class_count: int) -> Table:
    """Code `values`, of shape (rows, columns), with at least one of each."""
    row_count, column_count = values.shape
    codes = np.empty((column_count, row_count), dtype=np.uint32)
    distinct = []
    for column in range(column_count):
        column_values = np.ascontiguousarray(values[:, column])
        distinct.append(np.unique(column_values))
        codes[column] = np.searchsorted(distinct[-1], column_values)
    bin_bounds = bounds_of([len(column) for column in distinct])
    usual_codes = np.array([np.bincount(c).argmax() for c in codes], dtype=np.int32)
    row_bounds = np.zeros(row_count + 1, dtype=np.int64)
    np.cumsum((codes != usual_codes[:, None]).sum(axis=0), out=row_bounds[1:])
    unusual_bins = np.empty(row_bounds[-1], dtype=np.uint32)
    _list_unusual(codes, usual_codes, bin_bounds, row_bounds.copy(), unusual_bins)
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


@compiled
def _list_unusual(
    codes: Unsigned, usual_codes: Ints, bin_bounds: Ints, places: Keys, bins: Unsigned
) -> None:
    for column in range(len(codes)):
        for row in range(codes.shape[1]):
            if codes[column, row] != usual_codes[column]:
                bins[places[row]] = bin_bounds[column] + codes[column, row]
                places[row] += 1
