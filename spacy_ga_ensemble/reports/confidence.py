"""What the vote's confidence is worth: precision against recall, and calibration."""

from dataclasses import dataclass

import numpy as np

from spacy_ga_ensemble.core.arrays import Doubles
from spacy_ga_ensemble.core.scoring import Score
from spacy_ga_ensemble.core.spans import Spans
from spacy_ga_ensemble.voting.trial import Trial

BINS = 10
_Z = 1.96


@dataclass(frozen=True)
class Bin:
    count: int
    confidence: float  # the mean
    accuracy: float

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's, which stays sensible for a bin of a few entities."""
        spread = _Z**2 / self.count
        centre = self.accuracy + spread / 2
        reach = (spread * (self.accuracy * (1 - self.accuracy) + spread / 4)) ** 0.5
        return (centre - reach) / (1 + spread), (centre + reach) / (1 + spread)


def scores_by_threshold(
    trial: Trial, candidates: Spans, thresholds: Doubles
) -> list[Score]:
    """`candidates` are what the vote elects with a threshold of 0."""
    candidates, correct = trial.judged(candidates)
    confidence = _confidence(candidates)
    order = np.argsort(-confidence, kind="stable")
    found = np.concatenate([[0], correct[order].cumsum()])
    kept = np.searchsorted(-confidence[order], -thresholds, side="right")
    return [Score(int(found[n]), n, len(trial.gold.entities)) for n in kept.tolist()]


def calibration_bins(trial: Trial, entities: Spans) -> list[Bin]:
    """Bins of equal width. Empty ones are left out."""
    entities, correct = trial.judged(entities)
    confidence = _confidence(entities)
    places = np.minimum((confidence * BINS).astype(int), BINS - 1)
    return [
        Bin(int(own.sum()), float(confidence[own].mean()), float(correct[own].mean()))
        for own in (places == place for place in np.unique(places))
    ]


def calibration_error(bins: list[Bin]) -> float:
    total = sum(each.count for each in bins)
    gaps = (each.count * abs(each.accuracy - each.confidence) for each in bins)
    return sum(gaps) / total if total else 0.0


def _confidence(spans: Spans) -> Doubles:
    return np.ones(len(spans)) if spans.scores is None else spans.scores.astype(float)
