"""Keeps learned weights from being too sure of the text that they were learned on."""

import numpy as np

from spacy_ga_ensemble.core.arrays import Doubles
from spacy_ga_ensemble.evolution.likelihood import equal_tally
from spacy_ga_ensemble.evolution.strategy import Problem
from spacy_ga_ensemble.voting.evidence import f_measure
from spacy_ga_ensemble.voting.tally import AGAINST, SCORE_WEIGHT, WeightedTally

_HEDGE = 0.25
# By its errors over the best member's: where a member has a whole vote, and where none.
_COMPARABLE = 1.3, 1.8
_CHANCE_ERRORS = 15  # added to each member's, or a few would decide on a small table


def hedged(
    tally: WeightedTally, problem: Problem, importance: Doubles
) -> WeightedTally:
    """Move part of the way to a majority of the members that are about as good as any.

    Held-out training text shows which doubts to heed and how strict to be. New text
    often differs in just that, while a majority holds up on it.
    """
    counts = importance @ problem.evidence.member_counts
    errors = (1 - f_measure(counts, problem.beta)) * counts[:, 2] + _CHANCE_ERRORS
    behind = errors / errors.min()
    votes = np.interp(behind, _COMPARABLE, (1, 0)) * problem.estimate.agreement.shares
    genes, equal = tally.genes, equal_tally(tally.electorate)
    weights = genes[:, :SCORE_WEIGHT]
    majority = np.outer(votes * len(votes) / votes.sum(), np.ones(weights.shape[1]))
    majority[:, :-1] *= genes[:, :AGAINST] > 0
    majority[:, -1] /= problem.beta**2
    moved = weights + _HEDGE * (majority - weights)
    # A doubt takes off a share of the learned weight alone.
    learned = (1 - _HEDGE) * genes[:, :AGAINST].sum(axis=1)
    trust = (
        genes[:, SCORE_WEIGHT] * learned / np.maximum(moved[:, :-1].sum(axis=1), 1e-9)
    )
    cues = tally.cues
    if cues is not None and equal.cues is not None:
        cues = cues + _HEDGE * (equal.cues / equal.genes[0, 0] - cues)
    return WeightedTally(tally.electorate, np.column_stack([moved, trust]), cues)
