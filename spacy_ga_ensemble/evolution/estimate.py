"""Weights that need no gold, and how far some gold moves them."""

from dataclasses import dataclass, replace

import numpy as np

from spacy_ga_ensemble.core.arrays import Doubles
from spacy_ga_ensemble.evolution.likelihood import (
    Stiffness,
    equal_tally,
    likeliest_tally,
)
from spacy_ga_ensemble.voting.agreement import Agreement, estimate_agreement
from spacy_ga_ensemble.voting.evidence import Evidence, f_measure
from spacy_ga_ensemble.voting.tally import WeightedTally

# The estimate has priors of its own, so weights may follow it closely.
_TO_AGREEMENT = Stiffness(overall=0.1, member=2.5, label=1.0, single=3.0, cue=5.0)
_TO_GOLD = Stiffness(overall=3.0, member=10.0, label=5.0, single=25.0, cue=2.0)
# What a label does in one stretch of text says little about the next, however long the
# stretch. So the weights of single labels are held harder as the entities grow.
_LABEL_STIFFNESS_AN_ENTITY = 0.0005
_SINGLE_STIFFNESS_AN_ENTITY = 0.002
# The `_specialisation` of taggers that were all made for the same labels is less.
_USUAL_SPECIALISATION = 0.015
_VARIANCE_A_SPECIALISATION = 25.0  # that each unit beyond it allows a single weight


@dataclass(frozen=True, eq=False)
class Estimate:
    """What the members' agreement says. It never reads the evidence's gold."""

    agreement: Agreement
    tally: WeightedTally  # in log odds

    @classmethod
    def of(cls, evidence: Evidence, beta: float) -> "Estimate":
        electorate, candidates = evidence.electorate, evidence.candidates
        agreement = estimate_agreement(candidates, electorate.knows, evidence.cues)
        tally = likeliest_tally(
            evidence,
            agreement.probabilities,
            np.ones(len(candidates)),
            _cutoff(agreement.counts.sum(axis=1), beta),
            equal_tally(electorate),
            _TO_AGREEMENT,
        )
        return cls(agreement, tally)

    def moved(
        self, evidence: Evidence, importance: Doubles, beta: float
    ) -> WeightedTally:
        """The likeliest weights, given also the gold of the sentences that count."""
        counts = importance @ evidence.member_counts
        weights = evidence.candidate_importance(importance)
        label = _TO_GOLD.label * (1 + _LABEL_STIFFNESS_AN_ENTITY * counts[0, 2])
        single = _TO_GOLD.single * (1 + _SINGLE_STIFFNESS_AN_ENTITY * counts[0, 2])
        unusual = max(_specialisation(evidence, weights) - _USUAL_SPECIALISATION, 0)
        single = 1 / (1 / single + _VARIANCE_A_SPECIALISATION * unusual)
        return likeliest_tally(
            evidence,
            evidence.correct.astype(np.float64),
            weights,
            _cutoff(counts, beta),
            self.tally,
            replace(_TO_GOLD, label=label, single=single),
        )


def _specialisation(evidence: Evidence, weights: Doubles) -> float:
    """How far members differ in the labels that they are good at, beyond chance.

    It is the variance of their rates of error that neither member nor label explains.
    On the arcsine scale, chance alone gives a rate from n votes a variance of 1 / n.
    """
    candidates, knows = evidence.candidates, evidence.electorate.knows
    wrong = evidence.correct != candidates.voters.T
    votes, *errors = (
        np.bincount(candidates.classes, weights * row, knows.shape[1])
        for row in (1, *wrong)
    )
    rates = 2 * np.arcsin(np.sqrt((np.array(errors) + 3 / 8) / (votes + 3 / 4)))
    sizes = votes * knows
    for axis in (0, 1, 0):
        totals = np.maximum(sizes.sum(axis, keepdims=True), 1e-9)
        rates -= (rates * sizes).sum(axis, keepdims=True) / totals
    used = sizes > 0
    free = max(used.sum() - used.any(axis=0).sum() - used.any(axis=1).sum() + 1, 0)
    by_chance = free + np.sqrt(2 * free)  # chi-squared's mean, and a deviation more
    return float(((sizes * rates**2).sum() - by_chance) / max(sizes.sum(), 1))


def _cutoff(member_counts: Doubles, beta: float) -> float:
    """A candidate raises F if its probability is above F / (1 + beta²)."""
    return max(float(f_measure(member_counts, beta).max()), 0.1) / (1 + beta**2)
