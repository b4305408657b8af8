"""Szarvas, Farkas & Kocsor (2006), section 3.1: split the feature groups, recombine."""

from dataclasses import replace
from itertools import combinations, product

import numpy as np

from spacy_ga_ensemble.core.arrays import Doubles, Mask
from spacy_ga_ensemble.core.errors import EnsembleError
from spacy_ga_ensemble.learners.boosted_c45 import BoostedC45
from spacy_ga_ensemble.training.selection.settings import SelectionSettings
from spacy_ga_ensemble.training.selection.trials import METHODS, Subset, Trials

_MOST_GROUPS = 8
_SHORTLISTED = 11
_KEPT = 5


@METHODS.register("subsets")
def split_and_recombine(trials: Trials, settings: SelectionSettings) -> list[Subset]:
    """Score every subset of the templates, with a single tree if the member boosts."""
    count = len(trials.templates)
    if count > _MOST_GROUPS:
        raise EnsembleError(
            f"The subsets method takes at most {_MOST_GROUPS} feature templates, and "
            f"these members have {count}. Use the szarvas preset, or --method ga."
        )
    if isinstance(learner := trials.member.learner, BoostedC45):
        trials.member = replace(trials.member, learner=replace(learner, rounds=1))
    trials.stage = "Trying subsets"
    masks = subsets_of(count)
    fitness = trials.score(masks)
    return [Subset(masks[i], float(fitness[i])) for i in recombine(masks, fitness)]


def subsets_of(count: int) -> Mask:
    """(subsets, count): all but the empty one."""
    return np.array(list(product([True, False], repeat=count))[:-1])


def recombine(masks: Mask, fitness: Doubles) -> tuple[int, ...]:
    """Of the best subsets, those that differ in the most groups; the best first."""
    shortlist = np.argsort(-fitness, kind="stable")[:_SHORTLISTED]
    # A subset that found nothing would only add votes for O.
    shortlist = shortlist[: max(np.count_nonzero(fitness), 1)]

    def merit(chosen: tuple[int, ...]) -> tuple[int, float]:
        variety = sum((masks[a] != masks[b]).sum() for a, b in combinations(chosen, 2))
        return int(variety), float(fitness[list(chosen)].sum())

    return max(combinations(shortlist.tolist(), min(_KEPT, len(shortlist))), key=merit)
