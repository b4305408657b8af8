"""Decision trees that vote, as flat arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from spacy_ga_ensemble.core.arrays import Doubles, Ints, Keys, Mask, bounds_of
from spacy_ga_ensemble.core.compiled import compiled_with_arrays
from spacy_ga_ensemble.core.storage import State, checked_array, require

COLUMN, FIRST_CHILD, CHILD_COUNT, CLASS = range(4)


class Tree(NamedTuple):
    """Nodes, root first. A node's children are adjacent, and come after it.

    A node that tests a nominal column has a child for some of the values, in rising
    order, and gives its own class to any other. One that tests a numeric column has
    two children, and sends values above theirs to the second.
    """

    tests: Ints  # (nodes, 4): COLUMN, FIRST_CHILD, CHILD_COUNT (0 in a leaf), CLASS
    values: Keys  # (nodes,): the value that leads to the node


@dataclass(frozen=True, eq=False)
class Forest:
    """Trees laid end to end, as in `Tree`, each with the weight of its vote."""

    tests: Ints
    values: Keys
    roots: Ints
    votes: Doubles
    numeric: Mask  # (columns,)
    class_count: int

    @classmethod
    def of(
        cls,
        trees: Sequence[Tree],
        votes: Sequence[float],
        numeric: Mask,
        class_count: int,
    ) -> "Forest":
        sizes = [len(tree.values) for tree in trees]
        roots = bounds_of(sizes)[:-1]
        tests = np.concatenate([tree.tests for tree in trees])
        tests[:, FIRST_CHILD] += np.repeat(roots, sizes)
        values = np.concatenate([tree.values for tree in trees])
        return cls(tests, values, roots, np.array(votes), numeric, class_count)

    def tally(self, rows: Keys) -> Doubles:
        """(rows, classes): the votes for each class."""
        require(rows.shape[1] == len(self.numeric), "the trees test other columns")
        trees = self.tests, self.values, self.numeric, self.roots, self.votes
        tallies = np.empty((len(rows), self.class_count))
        for row, tally in zip(
            np.array(rows, np.int64, order="C"), tallies, strict=True
        ):
            tally_votes(*trees, row, tally)
        return tallies

    def to_state(self) -> State:
        return {
            "tests": self.tests,
            "values": self.values,
            "roots": self.roots,
            "votes": self.votes,
            "numeric": self.numeric,
        }

    @classmethod
    def from_state(cls, state: State, class_count: int) -> "Forest":
        values = checked_array(state, "values", np.int64, (None,))
        size = len(values)
        tests = checked_array(state, "tests", np.int32, (size, 4), (0, 2**30))
        roots = checked_array(state, "roots", np.int32, (None,), (0, size))
        votes = checked_array(state, "votes", np.float64, (len(roots),))
        numeric = checked_array(state, "numeric", np.bool_, (None,))
        require(len(roots) and (votes > 0).all(), "a tree has no vote")
        require((tests[:, CLASS] < class_count).all(), "a tree has an unknown class")
        inner = tests[:, CHILD_COUNT].nonzero()[0]
        columns, firsts, counts, _ = tests[inner].T
        require((columns < len(numeric)).all(), "a tree tests an unknown column")
        in_order = (firsts > inner) & (firsts + counts <= size)
        require(in_order.all(), "a tree's nodes are out of order")
        require((counts[numeric[columns]] == 2).all(), "a threshold lacks a side")
        return cls(tests, values, roots, votes, numeric, class_count)


@compiled_with_arrays
def tally_votes(
    tests: Ints,
    values: Keys,
    numeric: Mask,
    roots: Ints,
    votes: Doubles,
    row: Keys,
    tally: Doubles,
) -> None:
    """Write each class's votes for one row to `tally`."""
    for k in range(len(tally)):
        tally[k] = 0.0
    for tree in range(len(roots)):
        node = np.uint32(roots[tree])  # unsigned indices are not wrapped
        while tests[node, CHILD_COUNT]:
            column = np.uint32(tests[node, COLUMN])
            child, value = np.uint32(tests[node, FIRST_CHILD]), row[column]
            if numeric[column]:
                node = np.uint32(child + (value > values[child]))
                continue
            count = tests[node, CHILD_COUNT]
            while count > 1:
                half = count >> 1
                beyond = values[np.uint32(child + half)] <= value
                child, count = np.uint32(child + half * beyond), count - half
            if values[child] != value:
                break
            node = child
        tally[tests[node, CLASS]] += votes[tree]
