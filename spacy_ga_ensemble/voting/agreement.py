"""Which candidates are right, judged only by how the members agree.

Dawid & Skene (1979): each proposed extent has a hidden class, a label or `O`, and each
member has its own rates of error. The two are estimated from each other, in turn.
"""

from dataclasses import dataclass

import numpy as np

from spacy_ga_ensemble.core.arrays import Doubles, Ints, Mask
from spacy_ga_ensemble.voting.candidates import Candidates
from spacy_ga_ensemble.voting.cues import HINTS, USUAL_CUES

# Below this many independent members, nothing shows who is right in a dispute.
ENOUGH_MEMBERS = 2.5

_ROUNDS = 10
# How much of the plain vote each round keeps. Without it, a few members drift apart.
_ANCHOR = 0.15
# A member's rates on a label start from its overall ones, worth this many entities.
_POOLING = 20.0
# Members share their errors, so all of them tell about as much as this many that don't.
_INDEPENDENT_MEMBERS = 2.0
# Two members are partly copies if they differ by less than this share of the most that
# they differ from any.
_COPY_DISTANCE = 0.15
_CANDIDATES_COMPARED = 20_000


@dataclass(frozen=True, eq=False)
class Agreement:
    probabilities: Doubles  # (candidates,): that each is right
    shares: Doubles  # (members,): 1, or a half for each of two copies, and so on
    # (members, classes, 3): the expected correct, predicted and gold entities, of those
    # that the member saw. An entity that no member proposed is in none of them.
    counts: Doubles


def estimate_agreement(
    candidates: Candidates,
    knows: Mask,
    cues: Doubles | None = None,
    saw: Mask | None = None,
) -> Agreement:
    """knows: (members, classes). saw: (candidates, members), if not all saw all."""
    if saw is None:
        saw = np.ones(candidates.choices.shape, dtype=bool)
    if not len(candidates):
        return Agreement(np.zeros(0), np.ones(len(knows)), np.zeros((*knows.shape, 3)))
    ballots = _Ballots(candidates, knows, saw)
    hints = np.zeros(len(candidates))
    if cues is not None:
        hints = cues[:, HINTS] @ np.array([*USUAL_CUES.values()])[HINTS]
    shares = _shares(ballots)
    probabilities = plain = ballots.plain_vote(shares)
    for _ in range(_ROUNDS if shares.sum() >= ENOUGH_MEMBERS else 1):
        odds = ballots.log_odds(
            probabilities + _ANCHOR * (plain - probabilities), shares
        )
        probabilities = ballots.normalised(odds + hints)
    counts = ballots.counts(probabilities)
    odds *= np.minimum(_INDEPENDENT_MEMBERS / (saw @ shares), 1)
    return Agreement(ballots.normalised(odds + hints), shares, counts)


class _Ballots:
    """What each member did about each candidate, as (candidates, members) masks."""

    def __init__(self, candidates: Candidates, knows: Mask, saw: Mask) -> None:
        from scipy import sparse

        self.saw, self.classes, self.choices = (
            saw,
            candidates.classes,
            candidates.choices,
        )
        self.voted = candidates.voters
        self.heard = saw & knows.T[self.classes]
        self.rival = (self.choices >= 0) & ~self.voted
        self.silent = (self.choices < 0) & self.heard
        steps = np.diff(candidates.rows[:, :2], axis=0, prepend=-1)
        moves_on = (steps[:, 0] != 0) | (steps[:, 1] != 0)
        self.firsts: Ints = moves_on.nonzero()[0].astype(np.int32)
        self.extents: Ints = moves_on.cumsum(dtype=np.int32) - 1
        count = len(candidates)
        self._by_class = sparse.csr_array(
            (np.ones(count), (self.classes, np.arange(count))), (knows.shape[1], count)
        )

    def summed(self, cells: Mask, weights: Doubles) -> Doubles:
        """(classes, members)"""
        return self._by_class @ (cells * weights[:, None])

    def counts(self, probabilities: Doubles) -> Doubles:
        columns = [
            self.summed(self.voted, probabilities),
            self.summed(self.voted, np.ones(len(probabilities))),
            self.summed(self.saw, probabilities),
        ]
        return np.stack(columns).T

    def plain_vote(self, shares: Doubles) -> Doubles:
        """A member that seldom proposes anything says little by its silence."""
        rates = self.voted.sum(axis=0) / np.maximum(self.heard.sum(axis=0), 1)
        coverage = np.minimum(rates / max(np.quantile(rates, 0.75), 1e-9), 1)
        support = self.voted @ shares
        against = self.rival @ shares + self.silent @ (shares * coverage**2)
        return support / (support + against)

    def log_odds(self, probabilities: Doubles, shares: Doubles) -> Doubles:
        """Of each candidate against `O`, under the error rates that these imply."""
        outside = np.maximum(1 - np.bincount(self.extents, probabilities), 0)
        mislabelled = np.maximum(1 - outside[self.extents] - probabilities, 0)
        # (3, classes, members): what a member does about a true entity of the class
        outcomes = self.voted, self.rival, self.silent
        rates = np.stack([self.summed(each, probabilities) for each in outcomes])
        overall = rates.sum(axis=1, keepdims=True) + 1
        rates += _POOLING * overall / overall.sum(axis=0)
        found, confused, missed = (rates / rates.sum(axis=0))[:, self.classes]
        # (classes, members): which class it gives in error, to an entity and to `O`
        wrong = self.summed(self.voted, mislabelled) + 1
        wrong /= wrong.sum(axis=0)
        invented = self.summed(self.voted, outside[self.extents]) + 0.5
        invented /= outside @ self.saw[self.firsts] + 0.5 * len(invented) + 1

        given = np.maximum(self.choices, 0), np.arange(len(shares))
        confused *= wrong[given] / np.maximum(1 - wrong[self.classes], 1e-3)
        ratios = np.select(
            outcomes,
            [
                found / invented[given],
                confused / invented[given],
                missed / np.maximum(1 - invented.sum(axis=0), 1e-3),
            ],
            1.0,
        )
        totals = self._by_class @ probabilities + 1
        prior = np.log(totals[self.classes] / (outside.sum() + 1))
        return np.log(ratios) @ shares + prior

    def normalised(self, log_odds: Doubles) -> Doubles:
        """An extent's classes and `O` share a probability of 1."""
        top = np.maximum(np.maximum.reduceat(log_odds, self.firsts), 0)
        odds = np.exp(log_odds - top[self.extents])
        return odds / (np.bincount(self.extents, odds) + np.exp(-top))[self.extents]


def _shares(ballots: _Ballots) -> Doubles:
    """Copies share one voice. A distance is 1 - F1 of one member against another."""
    step = len(ballots.voted) // _CANDIDATES_COMPARED + 1
    voted, heard = (
        each[::step].astype(np.float32) for each in (ballots.voted, ballots.heard)
    )
    proposed = voted.T @ heard
    proposed += proposed.T
    # The 2s keep members that met on little from looking alike.
    distances = (proposed - 2 * voted.T @ voted + 2) / (proposed + 2)
    met = np.where(proposed > 0, distances, 0)
    reach = _COPY_DISTANCE * np.minimum.outer(*[met.max(axis=1)] * 2)
    likeness = np.maximum(1 - (distances / np.maximum(reach, 1e-9)) ** 2, 0)
    np.fill_diagonal(likeness, 1)
    return 1 / likeness.sum(axis=1, dtype=np.float64)
