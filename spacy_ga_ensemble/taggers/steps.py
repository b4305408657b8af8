"""The transitions that a tag scheme allows, in the shape that makes them cheap.

A tag that may end an entity, as `O` does, can be followed by any that may start one.
Each such *ender* has a row of weights, and few rows matter at any one token. The other
steps stay inside an entity and go 0, 1 or 2 tags on, so they are three diagonals.
"""

from typing import Any, NamedTuple

import numpy as np

from spacy_ga_ensemble.core.arrays import Floats, Ints, Mask
from spacy_ga_ensemble.core.compiled import compiled
from spacy_ga_ensemble.core.tags import TagSet

DIAGONALS = 3
# Arrays that are read along the diagonals have tag `t` in column `t + PAD`.
PAD = DIAGONALS - 1
IMPOSSIBLE = np.float32(-1e30)


class Steps(NamedTuple):
    """Weights are (diagonals + enders, tags): by the tag that a step goes to."""

    enders: Ints
    starters: Ints
    rows: Ints  # (tags,): an ender's row, and 0 for any other tag

    @classmethod
    def of(cls, tags: TagSet) -> "Steps":
        ends, starts = tags.allowed[:, 0], tags.allowed[0]
        rows = np.where(ends, np.cumsum(ends) + DIAGONALS - 1, 0)
        arrays = ends.nonzero()[0], starts.nonzero()[0], rows
        return cls(*(each.astype(np.int32) for each in arrays))

    def weights(self, tags: TagSet, transitions: Floats | None = None) -> Floats:
        """From a (tags, tags) matrix, or else zeros. Other steps are `IMPOSSIBLE`."""
        weights = np.full((DIAGONALS + len(self.enders), len(tags)), IMPOSSIBLE)
        allowed = 0 if transitions is None else transitions[tags.allowed]
        weights[self._places(tags.allowed)] = allowed
        return weights

    def transitions(self, tags: TagSet, weights: Floats) -> Floats:
        transitions = np.zeros((len(tags), len(tags)), dtype=np.float32)
        transitions[tags.allowed] = weights[self._places(tags.allowed)]
        return transitions

    def ranges(self, weights: Floats) -> Floats:
        """(rows, 2): the lowest and the highest weight of each ender's steps."""
        block = weights[:, self.starters]
        return np.column_stack([block.min(axis=1), block.max(axis=1)])

    def _places(self, allowed: Mask) -> tuple[Any, Any]:
        before, after = allowed.nonzero()
        crosses = allowed[before, 0] & allowed[0, after]
        return np.where(crosses, self.rows[before], after - before), after


@compiled
def row_of_step(steps: Steps, weights: Floats, before: int, after: int) -> int:
    """The row that holds a valid step's weight."""
    row = steps.rows[before]
    return row if row and weights[row, after] > IMPOSSIBLE else after - before
