"""The analysis of variance of Ekbal & Saha (2011), section 6.3."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats

from spacy_ga_ensemble.core.arrays import Doubles
from spacy_ga_ensemble.core.scoring import Score
from spacy_ga_ensemble.reports.bootstrap import MEASURES

EXPLANATION = (
    "The ANOVA measures only the GA's randomness. Every run has the same members and "
    "the same test set, and each rival's one score is repeated, so a tiny p says that "
    "the gap would survive another seed, not that it would survive other text. For "
    "that, read the bootstrap intervals."
)


@dataclass(frozen=True)
class Contrast:
    """The mean of the GA's runs less a rival's score."""

    difference: float
    standard_error: float
    p: float | None  # None when every run scored the same


@dataclass(frozen=True)
class Anova:
    """One measure of one GA's runs, against rivals that have no randomness."""

    mean: float
    deviation: float
    f: float | None  # over all the groups at once
    p: float | None
    rivals: dict[str, Contrast]


def analyse(runs: Sequence[Score], rivals: Mapping[str, Score]) -> dict[str, Anova]:
    """An ANOVA for each measure. It takes at least two runs."""
    return {
        measure: _anova(
            np.array([getattr(run, measure) for run in runs]),
            {name: getattr(score, measure) for name, score in rivals.items()},
        )
        for measure in MEASURES
    }


def _anova(runs: Doubles, rivals: Mapping[str, float]) -> Anova:
    mean, deviation = float(runs.mean()), float(runs.std(ddof=1))
    error = deviation / len(runs) ** 0.5
    contrasts = {
        name: Contrast(mean - value, error, _one_way(runs, [value])[1])
        for name, value in rivals.items()
    }
    return Anova(mean, deviation, *_one_way(runs, list(rivals.values())), contrasts)


def _one_way(runs: Doubles, rivals: list[float]) -> tuple[float | None, float | None]:
    if not np.ptp(runs):
        return None, None
    result = stats.f_oneway(runs, *(np.full(len(runs), value) for value in rivals))
    # Rounding can leave F a hair below zero, where its p is undefined.
    if result.statistic <= 0:
        return 0.0, 1.0
    return float(result.statistic), float(result.pvalue)
