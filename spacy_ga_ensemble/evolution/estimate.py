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
_TO_AGREEMENT = Stiffness(overall=0.1, member=0.1, label=1.0, single=3.0, cue=1.0)
_TO_GOLD = Stiffness(overall=3.0, member=10.0, label=5.0, single=25.0, cue=2.0)
# What a label does in one stretch of text says little about the next, however long the
# stretch. So the weights of single labels are held harder as the entities grow.
_LABEL_STIFFNESS_AN_ENTITY = 0.0005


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
        held = 1 + _LABEL_STIFFNESS_AN_ENTITY * counts[0, 2]
        return likeliest_tally(
            evidence,
            evidence.correct.astype(np.float64),
            evidence.candidate_importance(importance),
            _cutoff(counts, beta),
            self.tally,
            replace(_TO_GOLD, label=_TO_GOLD.label * held),
        )


def _cutoff(member_counts: Doubles, beta: float) -> float:
    """A candidate raises F if its probability is above F / (1 + beta²)."""
    return max(float(f_measure(member_counts, beta).max()), 0.1) / (1 + beta**2)
