"""The transitions that a tag scheme allows, in the shape that makes them cheap.

Any tag that may end an entity can be followed by any that may start one, and `O` is
both. Those steps are a dense block, in which few rows matter at any one token. The
rest stay inside an entity, and there are at most four for each label.
"""

from typing import NamedTuple

import numpy as np

from spacy_ga_ensemble.core.arrays import Floats, Ints
from spacy_ga_ensemble.core.compiled import compiled
from spacy_ga_ensemble.core.tags import TagSet


class Steps(NamedTuple):
    """Steps are numbered through the block, row by row, and then through `inner`."""

    enders: Ints
    starters: Ints
    inner: Ints  # (steps, 2): the tag before, and the tag after

    @classmethod
    def of(cls, tags: TagSet) -> "Steps":
        ends, starts = tags.allowed[:, 0], tags.allowed[0]
        inner = np.argwhere(tags.allowed & ~(ends[:, None] & starts))
        arrays = ends.nonzero()[0], starts.nonzero()[0], inner
        return cls(*(each.astype(np.int32, order="C") for each in arrays))

    @property
    def size(self) -> int:
        return len(self.enders) * len(self.starters) + len(self.inner)

    @property
    def pairs(self) -> tuple[Ints, Ints]:
        """Each step's tag before, and its tag after."""
        before = self.enders.repeat(len(self.starters))
        after = np.tile(self.starters, len(self.enders))
        return np.append(before, self.inner[:, 0]), np.append(after, self.inner[:, 1])

    def ranges(self, weights: Floats) -> Floats:
        """(enders, 2): the lowest and the highest weight in each row of the block."""
        block = weights[: len(self.enders) * len(self.starters)]
        block = block.reshape(len(self.enders), -1)
        return np.column_stack([block.min(axis=1), block.max(axis=1)])


@compiled
def step_between(steps: Steps, before: int, after: int) -> int:
    """The number of a valid step."""
    enders, starters, inner = steps
    row = column = 0
    while row < len(enders) and enders[row] != before:
        row += 1
    while column < len(starters) and starters[column] != after:
        column += 1
    if row < len(enders) and column < len(starters):
        return row * len(starters) + column
    step = len(inner) - 1
    while step and (inner[step, 0] != before or inner[step, 1] != after):
        step -= 1
    return len(enders) * len(starters) + step
