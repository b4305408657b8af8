"""A tree while it is being fitted, and how a node deals its rows to its children."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from spacy_ga_ensemble.core.arrays import Ints, Keys
from spacy_ga_ensemble.core.compiled import compiled_with_arrays
from spacy_ga_ensemble.learners.trees.table import Table, Unsigned

NOMINAL = -1

# Weights closer than this many instances are equal.
TOLERANCE = 1e-6

NODE = np.dtype(
    [
        ("start", np.int64),  # the node's rows, in an order that keeps them adjacent
        ("end", np.int64),
        ("branch", np.int64),  # the parent's code, or 0 and 1 about a threshold
        ("column", np.int64),
        ("threshold", np.int64),  # the highest code that goes left, or NOMINAL
        ("first_child", np.int64),  # children are adjacent, in order of branch
        ("child_count", np.int64),  # 0 in a leaf. Empty branches have no child
        ("best_class", np.int64),
        ("settled", np.int64),  # while growing: a leaf that no test would improve
    ]
)
Nodes = NDArray[Any]


class RowWeights(NamedTuple):
    """Row weights in fixed point, so that sums and differences are exact."""

    of_rows: Keys
    unit: float  # the instances that a weight of 1 stands for


class Dealer(NamedTuple):
    """Room for `deal_rows`, and its results."""

    spare: Ints  # (rows,)
    tally: Ints  # (bins,): all zero between uses
    branches: Ints  # (bins,): the branches that have rows
    bounds: Ints  # (bins + 1,): where the rows of each lie

    @classmethod
    def for_table(cls, table: Table) -> "Dealer":
        by_bin = np.zeros((3, len(table.bin_values) + 2), dtype=np.int32)
        return cls(np.empty(len(table.classes), dtype=np.int32), *by_bin)


@compiled_with_arrays
def branch_of(code: int, threshold: int) -> int:
    return code if threshold == NOMINAL else int(code > threshold)


@compiled_with_arrays
def deal_rows(rows: Ints, codes: Unsigned, threshold: int, dealer: Dealer) -> int:
    """Sort `rows` by branch, stably, and return the number of branches."""
    spare, tally, branches, bounds = dealer
    count = 0
    for i in range(len(rows)):
        spare[i] = rows[i]
        branch = branch_of(codes[rows[i]], threshold)
        if tally[branch] == 0:
            branches[count] = branch
            count += 1
        tally[branch] += 1
    sort_codes(branches[:count])
    for i in range(count):
        bounds[i + 1] = bounds[i] + tally[branches[i]]
        tally[branches[i]] = bounds[i]
    for i in range(len(rows)):
        branch = branch_of(codes[spare[i]], threshold)
        rows[tally[branch]] = spare[i]
        tally[branch] += 1
    for i in range(count):
        tally[branches[i]] = 0
    return count


@compiled_with_arrays
def sort_codes(codes: Ints) -> None:
    """Shell sort. numba's own sort allocates, which dominates on a handful of codes."""
    gap = len(codes)
    while gap > 1:
        gap = gap * 3 // 7 | 1
        for i in range(gap, len(codes)):
            code = codes[i]
            while i >= gap and codes[i - gap] > code:
                codes[i] = codes[i - gap]
                i -= gap
            codes[i] = code
