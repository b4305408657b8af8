"""What the members proposed, lined up so that each proposal can be voted on."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from spacy_ga_ensemble.core.arrays import Floats, Ints, Keys, Mask
from spacy_ga_ensemble.core.compiled import compiled

Choices = NDArray[np.int16]
Doubts = NDArray[np.uint8]

# The choices of a member that did not propose a candidate's extent.
SILENT = -1
OVERLAPPING = -2

# Scores count in steps, so that candidates with the same votes can be merged.
DOUBT_STEPS = 20


@dataclass(frozen=True, eq=False)
class Candidates:
    """Each extent and class that some member proposed, by start, end and class.

    Under the token rule an extent is one token, and a class is a tag.
    """

    rows: Ints  # (candidates, 3): first token, end token (exclusive), class
    choices: Choices  # (candidates, members): the class that each gave the extent
    doubts: Doubts  # (candidates, members): 1 - score in steps, for its own voters

    @classmethod
    def gather(cls, votes: Ints, scores: Floats, member_count: int) -> "Candidates":
        """`votes` has rows of start, end, class and member, in any order."""
        order = np.lexsort((votes[:, 2], votes[:, 1], votes[:, 0]))
        return cls(*_gather(votes, scores, order, member_count))

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def starts(self) -> Ints:
        return self.rows[:, 0]

    @property
    def ends(self) -> Ints:
        return self.rows[:, 1]

    @property
    def classes(self) -> Ints:
        return self.rows[:, 2]

    @property
    def voters(self) -> Mask:
        """(candidates, members): who voted for each."""
        return self.choices == self.classes[:, None]

    def take(self, which: Mask | Ints | Keys) -> "Candidates":
        return Candidates(self.rows[which], self.choices[which], self.doubts[which])


@compiled
def _gather(
    votes: Ints, scores: Floats, order: Keys, member_count: int
) -> tuple[Ints, Choices, Doubts]:
    rows = np.empty((len(votes), 3), dtype=np.int32)
    owners = np.empty(len(votes), dtype=np.int32)
    count = 0
    for vote in order:
        new = count == 0
        for column in range(3):
            new = new or rows[count - 1, column] != votes[vote, column]
        if new:
            for column in range(3):
                rows[count, column] = votes[vote, column]
            count += 1
        owners[vote] = count - 1

    choices = np.full((count, member_count), SILENT, dtype=np.int16)
    doubts = np.zeros((count, member_count), dtype=np.uint8)
    for vote in order:
        own, member = owners[vote], votes[vote, 3]
        doubt = round((1 - min(max(scores[vote], 0.0), 1.0)) * DOUBT_STEPS)
        if choices[own, member] == votes[vote, 2]:
            doubt = min(doubt, doubts[own, member])  # it proposed the span twice
        choices[own, member], doubts[own, member] = votes[vote, 2], doubt

    for first in range(count):
        second = first + 1
        while second < count and rows[second, 0] < rows[first, 1]:
            same = rows[first, 0] == rows[second, 0]
            same = same and rows[first, 1] == rows[second, 1]
            for own, other in ((first, second), (second, first)):
                for member in range(member_count):
                    voted = choices[other, member] == rows[other, 2]
                    if voted and choices[own, member] < 0:
                        choices[own, member] = rows[other, 2] if same else OVERLAPPING
            second += 1
    return rows[:count].copy(), choices, doubts
