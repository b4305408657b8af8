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
LONGER = -3  # also overlapping: its span holds the extent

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
        rows = np.empty((len(votes), 3), dtype=np.int32)
        owners = np.empty(len(votes), dtype=np.int32)
        rows = rows[: _distinct(votes, order, rows, owners)]
        choices = np.full((len(rows), member_count), SILENT, dtype=np.int16)
        doubts = np.zeros(choices.shape, dtype=np.uint8)
        _fill(votes, scores, owners, rows, choices, doubts)
        return cls(rows, choices, doubts)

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
def _distinct(votes: Ints, order: Keys, rows: Ints, owners: Ints) -> int:
    """Write the candidates to `rows`, and the one that each vote is for to `owners`."""
    count = 0
    for place in range(len(order)):
        vote, new = order[place], count == 0
        for column in range(3):
            rows[count, column] = votes[vote, column]
            new = new or rows[count - 1, column] != votes[vote, column]
        count += new
        owners[vote] = count - 1
    return count


@compiled
def _fill(
    votes: Ints,
    scores: Floats,
    owners: Ints,
    rows: Ints,
    choices: Choices,
    doubts: Doubts,
) -> None:
    for vote in range(len(votes)):
        own, member = owners[vote], votes[vote, 3]
        score = min(max(np.float64(scores[vote]), 0.0), 1.0)
        doubt = round((1 - score) * DOUBT_STEPS)
        # It may have proposed the span twice.
        if choices[own, member] != votes[vote, 2] or doubt < doubts[own, member]:
            choices[own, member], doubts[own, member] = votes[vote, 2], doubt

    for first in range(len(rows)):
        second = first + 1
        while second < len(rows) and rows[second, 0] < rows[first, 1]:
            for own, other in ((first, second), (second, first)):
                before = rows[own, 0] - rows[other, 0]
                after = rows[other, 1] - rows[own, 1]
                choice = OVERLAPPING
                if before >= 0 and after >= 0:
                    choice = LONGER if before or after else rows[other, 2]
                for member in range(choices.shape[1]):
                    voted = choices[other, member] == rows[other, 2]
                    known = choices[own, member]
                    if voted and known < 0 and (choice >= 0 or choice < known):
                        choices[own, member] = choice
            second += 1
