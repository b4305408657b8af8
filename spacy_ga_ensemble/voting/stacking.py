"""Stackers: classifiers over the members' votes, kept as arrays.

Wolpert (1992). Like a weighted vote, a stacker gives each candidate a margin over
`O`, so it shares the choice of winners, the calibration and the explanations.
"""

from dataclasses import dataclass

import numpy as np

from spacy_ga_ensemble.core.arrays import Doubles
from spacy_ga_ensemble.core.text import Text
from spacy_ga_ensemble.voting.candidates import DOUBT_STEPS, OVERLAPPING, Candidates
from spacy_ga_ensemble.voting.cues import NAMES, cues_of
from spacy_ga_ensemble.voting.electorate import Electorate

STANCES = ("for", "rival", "overlap", "doubt")
_SURE_LOGIT = 4.0


def stances(candidates: Candidates) -> Doubles:
    """(candidates, members, stances): what each member did about each candidate."""
    voters = candidates.voters
    columns = [
        voters,
        (candidates.choices >= 0) & ~voters,
        candidates.choices <= OVERLAPPING,
        candidates.doubts / DOUBT_STEPS,
    ]
    return np.stack(columns, axis=2)


@dataclass(frozen=True, eq=False)
class SpanStacker:
    """Logistic regression on whole spans. The margin is the logit."""

    electorate: Electorate
    coefficients: Doubles  # (members, labels, stances)
    biases: Doubles  # (labels,)
    context: Doubles  # for the cues about other mentions

    @property
    def scales(self) -> Doubles:
        return np.full(len(self.biases), _SURE_LOGIT)

    def margins(self, candidates: Candidates, text: Text) -> Doubles:
        margins = self.contributions(candidates).sum(axis=1)
        margins += self.biases[candidates.classes]
        if self.context.any():
            mentions = cues_of(candidates, text)[:, NAMES]
            margins += (mentions * self.context).sum(axis=1)
        return margins

    def contributions(self, candidates: Candidates) -> Doubles:
        coefficients = self.coefficients.swapaxes(0, 1)[candidates.classes]
        return (coefficients * stances(candidates)).sum(axis=2)


@dataclass(frozen=True, eq=False)
class TokenStacker:
    """A linear SVM on tokens, which picks `O` or one of the tags that were proposed."""

    electorate: Electorate
    # (members, tags + 1, tags): what a member's tag, or last its `O`, adds to each
    # tag's lead over `O`
    coefficients: Doubles
    biases: Doubles  # (tags,)

    @property
    def scales(self) -> Doubles:
        return np.full(len(self.biases), 2.0)  # from one SVM margin to the other

    def margins(self, candidates: Candidates, text: Text) -> Doubles:
        contributions = self.contributions(candidates)
        return contributions.sum(axis=1) + self.biases[candidates.classes]

    def contributions(self, candidates: Candidates) -> Doubles:
        members = np.arange(len(self.coefficients))
        chosen = np.maximum(candidates.choices, -1)
        return self.coefficients[members, chosen, candidates.classes[:, None]]
