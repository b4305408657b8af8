"""Query by committee as in Ekbal & Saha (section 6.2), simulated with gold labels."""

from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from spacy_ga_ensemble.core.arrays import Mask, owners_of
from spacy_ga_ensemble.taggers.model import MemberModel
from spacy_ga_ensemble.training.cache import FitCache
from spacy_ga_ensemble.training.cross_validation import fit_members
from spacy_ga_ensemble.training.data import TrainingData
from spacy_ga_ensemble.training.fitter import MemberRecipe, Resources

_ROUNDS = 3
_MEMBERS_PER_LEARNER = 2


def query_by_committee(
    ranked: Sequence[MemberRecipe],
    data: TrainingData,
    seed: int,
    resources: Resources,
    progress: Callable[[int, int], None] = lambda done, total: None,
    cache: FitCache | None = None,
) -> tuple[MemberModel, Mask]:
    """The best member, fitted on the sentences that were labelled, and those.

    Half of the text starts with its labels, and the rest comes in equal parts. From
    each part, the sentences on which the committee is not unanimous are added.
    `ranked` has the best member first; the committee is each learner's best two.
    """
    committee: list[MemberRecipe] = []
    for recipe in ranked:
        alike = [r for r in committee if type(r.learner) is type(recipe.learner)]
        committee += [recipe] * (len(alike) < _MEMBERS_PER_LEARNER)
    text = data.main.text
    units = owners_of(text.document_bounds)[text.sentence_bounds[:-1]]
    if text.document_count < 2 * _ROUNDS:
        units = np.arange(text.sentence_count, dtype=np.int32)
    parts = units % (2 * _ROUNDS)
    labelled = parts % 2 == 0

    def fitted(recipes: Sequence[MemberRecipe]) -> list[MemberModel]:
        fits = fit_members(
            recipes,
            data.select(labelled),
            folds=None,
            seed=seed,
            resources=resources,
            fit_cache=cache,
        )
        return [MemberModel.from_bytes(fit.model, name) for name, fit in fits.items()]

    for number in range(_ROUNDS):
        progress(number, _ROUNDS + 1)
        pool = parts == 2 * number + 1
        if pool.any():
            batch = data.batches[0].view(pool)
            votes = Counter(s for m in fitted(committee) for s in m.predict(batch))
            starts = [
                span[0] for span, count in votes.items() if count < len(committee)
            ]
            disputed = owners_of(batch.text.sentence_bounds)[starts]
            labelled[pool.nonzero()[0][disputed]] = True
    (model,) = fitted(ranked[:1])
    progress(_ROUNDS + 1, _ROUNDS + 1)
    return model, labelled
