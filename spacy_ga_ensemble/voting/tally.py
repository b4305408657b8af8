"""From the votes on a candidate to its margin over `O`."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from spacy_ga_ensemble.core.arrays import Doubles
from spacy_ga_ensemble.core.text import Text
from spacy_ga_ensemble.voting.candidates import (
    DOUBT_STEPS,
    LONGER,
    OVERLAPPING,
    Candidates,
)
from spacy_ga_ensemble.voting.counting import count_margins
from spacy_ga_ensemble.voting.cues import (
    LONGER_SPANS,
    NESTING,
    OVERLAPS,
    RIVALS,
    all_cues,
    cue_margins,
    nesting_cues,
)
from spacy_ga_ensemble.voting.electorate import Electorate

# A member's genes are its weight for each class, and then these two.
AGAINST = -2  # its weight for `O`
SCORE_WEIGHT = -1  # a vote counts `weight * (1 - score_weight * (1 - score))`
MAX_SCORE_WEIGHT = 3.0

Terms = tuple[Doubles, Doubles, Doubles, Doubles]


class Tally(Protocol):
    """A weighted vote, or a stacker."""

    @property
    def electorate(self) -> Electorate: ...

    @property
    def scales(self) -> Doubles:
        """(classes,): a margin that leaves no doubt."""

    def margins(self, candidates: Candidates, text: Text) -> Doubles: ...

    def contributions(self, candidates: Candidates) -> Doubles:
        """(candidates, members): each member's part in each margin."""


@dataclass(frozen=True, eq=False)
class WeightedTally:
    """Equation 11 of Ekbal & Saha (2011), with `F_m` already in the weights."""

    electorate: Electorate
    genes: Doubles  # (members, classes + 2)
    cues: Doubles | None = None  # what each cue adds to a margin; the paper has none

    @cached_property
    def _terms(self) -> Terms:
        return vote_terms(self.electorate, self.genes[None])

    @cached_property
    def scales(self) -> Doubles:
        totals = self._terms[1].sum(axis=(1, 2)) / 2
        return np.where(totals > 0, totals, 1.0)

    def margins(self, candidates: Candidates, text: Text) -> Doubles:
        rows, choices, doubts = candidates.rows, candidates.choices, candidates.doubts
        margins = count_margins(rows, choices, doubts, *self._terms).ravel()
        if self.cues is not None:
            margins += cue_margins(
                all_cues(candidates, text, self.electorate), self.cues
            )
        return margins

    def contributions(self, candidates: Candidates) -> Doubles:
        own = self.genes[:, candidates.classes].T
        trust = 1 - self.genes[:, SCORE_WEIGHT] * candidates.doubts / DOUBT_STEPS
        against = (candidates.choices < 0) & self.electorate.knows.T[candidates.classes]
        parts = own * trust * candidates.voters - self.genes[:, AGAINST] * against
        if self.cues is not None:
            rivals = (candidates.choices >= 0) & ~candidates.voters
            overlaps = candidates.choices <= OVERLAPPING
            cues = self.cues / len(self.genes)
            parts += cues[RIVALS] * rivals + cues[OVERLAPS] * overlaps
            if self.electorate.overlaps:
                by_side = self.cues[NESTING].reshape(len(self.genes), -1)
                parts += (nesting_cues(candidates, self.electorate) * by_side).sum(
                    axis=2
                )
            else:
                parts += cues[LONGER_SPANS] * (candidates.choices == LONGER)
        return parts


def vote_terms(electorate: Electorate, population: Doubles) -> Terms:
    """Genes of shape (sets, members, classes + 2), as `count_margins` takes them."""
    genes = population.T
    knows = electorate.knows.T[:, :, None]
    support = np.multiply(genes[:AGAINST], knows, order="C")
    opposition = np.multiply(genes[AGAINST], knows, order="C")
    discount = np.multiply(support, genes[SCORE_WEIGHT] / DOUBT_STEPS, order="C")
    extremes = np.stack([-opposition.sum(axis=1), support.sum(axis=1)])
    return extremes, support + opposition, opposition, discount


def genes_of(electorate: Electorate, weights: Doubles) -> Doubles:
    """Genes that ignore scores, from weights that broadcast to the classes and `O`."""
    genes = np.zeros((len(electorate.members), len(electorate.classes) + 2))
    genes[:, :SCORE_WEIGHT] = weights
    return genes


def majority_tally(electorate: Electorate) -> WeightedTally:
    """One member, one vote. With `min_votes`, reaching that count is the whole rule."""
    genes = genes_of(electorate, np.ones(1))
    if electorate.min_votes:
        genes[:, AGAINST] = 0
    return WeightedTally(electorate, genes)
