"""Intervals and paired differences, by resampling documents or blocks of sentences."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from spacy_ga_ensemble.core.arrays import Doubles, Ints, owners_of
from spacy_ga_ensemble.core.scoring import Score
from spacy_ga_ensemble.core.spans import Spans
from spacy_ga_ensemble.core.text import Text
from spacy_ga_ensemble.voting.trial import Trial

RESAMPLES = 2000
LEVEL = 0.95
MEASURES = ("precision", "recall", "f1")
# Fewer units than this give intervals that are too narrow.
ENOUGH_UNITS = 20
_WANTED_BLOCKS = 50
_MOST_UNITS = 1000
_LARGEST_DOCUMENT_SHARE = 0.2

Interval = tuple[float, float]


@dataclass(frozen=True)
class Difference:
    """One F1 less another, both scored on the same resamples."""

    value: float
    interval: Interval
    p: float  # two-sided

    @property
    def is_clear(self) -> bool:
        return self.interval[0] > 0 or self.interval[1] < 0


@dataclass(frozen=True, eq=False)
class Estimate:
    score: Score
    resampled: Doubles = field(repr=False)  # (resamples, measures); NaN if undefined

    def interval(self, measure: str = "f1") -> Interval:
        return _interval(self.resampled[:, MEASURES.index(measure)])

    def minus(self, other: "Estimate") -> Difference:
        gaps = np.nan_to_num(self.resampled[:, -1] - other.resampled[:, -1])
        rarer_side = min((gaps <= 0).sum(), (gaps >= 0).sum())
        p = min(2 * (rarer_side + 1) / (len(gaps) + 1), 1.0)
        return Difference(self.score.f1 - other.score.f1, _interval(gaps), float(p))


class Bootstrap:
    """All that one Bootstrap scores shares its resamples, so differences are paired."""

    def __init__(self, trial: Trial, seed: int = 0) -> None:
        self.trial = trial
        bounds, self.unit = _units(trial.gold.text)
        self.unit_count = len(bounds) - 1
        self._units = owners_of(bounds)
        chances = np.full(self.unit_count, 1 / self.unit_count)
        draws = np.random.default_rng(seed).multinomial(
            len(chances), chances, RESAMPLES
        )
        self._draws = draws.astype(np.float64)

    def estimate(self, predicted: Spans, gold: Spans | None = None) -> Estimate:
        """gold: a part of the trial's, for predictions of that part."""
        counts = [
            np.bincount(self._units[spans.starts], minlength=self.unit_count)
            for spans in self._correct_predicted_gold(predicted, gold)
        ]
        return self._estimate(np.stack(counts, axis=1))

    def by_label(self, predicted: Spans, labels: Sequence[str]) -> dict[str, Estimate]:
        counts = np.zeros((len(labels), self.unit_count, 3), dtype=np.int32)
        for column, spans in enumerate(self._correct_predicted_gold(predicted)):
            spans = spans.with_labels(labels)
            np.add.at(
                counts[..., column], (spans.label_ids, self._units[spans.starts]), 1
            )
        return dict(zip(labels, map(self._estimate, counts), strict=True))

    def _correct_predicted_gold(
        self, predicted: Spans, gold: Spans | None = None
    ) -> tuple[Spans, Spans, Spans]:
        predicted, correct = self.trial.judged(predicted)
        gold = self.trial.gold.entities if gold is None else gold
        return predicted.take(correct), predicted, gold

    def _estimate(self, counts: Ints) -> Estimate:
        correct, predicted, gold = (self._draws @ counts).T
        with np.errstate(invalid="ignore"):
            rates = [correct / n for n in (predicted, gold, (predicted + gold) / 2)]
        return Estimate(Score(*counts.sum(axis=0).tolist()), np.stack(rates, axis=1))


def _interval(values: Doubles) -> Interval:
    values = values[~np.isnan(values)]
    if not len(values):
        return 0.0, 0.0
    low, high = np.quantile(values, [(1 - LEVEL) / 2, (1 + LEVEL) / 2]).tolist()
    return low, high


def _units(text: Text) -> tuple[Ints, str]:
    """Token bounds, and their name. Neighbouring sentences share names and errors."""
    bounds, name = np.unique(text.document_bounds), "documents"
    is_lopsided = np.diff(bounds).max() > _LARGEST_DOCUMENT_SHARE * len(text)
    if len(bounds) - 1 < ENOUGH_UNITS or is_lopsided:
        size = max(text.sentence_count // _WANTED_BLOCKS, 1)
        bounds = np.append(text.sentence_bounds[:-1:size], len(text))
        name = "sentences" if size == 1 else f"blocks of {size:,} sentences"
    elif (size := -(-(len(bounds) - 1) // _MOST_UNITS)) > 1:
        bounds = np.append(bounds[:-1:size], len(text))
        name = f"blocks of {size:,} documents"
    return bounds, name
