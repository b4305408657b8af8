"""Cross-validates one learner on subsets of some feature templates."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from spacy_ga_ensemble.core.arrays import Doubles, Mask
from spacy_ga_ensemble.core.folds import assign_folds
from spacy_ga_ensemble.core.registry import Registry
from spacy_ga_ensemble.core.scoring import score
from spacy_ga_ensemble.core.spans import Spans
from spacy_ga_ensemble.core.storage import digest_of
from spacy_ga_ensemble.features.recipe import FeatureRecipe, TemplateSpec, expand
from spacy_ga_ensemble.features.source import Column
from spacy_ga_ensemble.training.cache import FitCache
from spacy_ga_ensemble.training.cross_validation import fit_members, read_resources
from spacy_ga_ensemble.training.data import TrainingData
from spacy_ga_ensemble.training.fitter import MemberRecipe
from spacy_ga_ensemble.training.selection.settings import SelectionSettings

_FOLDS = 3


class Subset(NamedTuple):
    mask: Mask  # over `Trials.templates`
    fitness: float


class Trials:
    """A subset is a mask over `templates`, and is fitted only once.

    A method may replace `member` before it scores anything. With a cache, every fit is
    kept, so the same search runs again at once up to where it stopped. `progress` gets
    a stage's name, its finished fits and their total.
    """

    def __init__(
        self,
        member: MemberRecipe,
        templates: Sequence[TemplateSpec],
        data: TrainingData,
        *,
        seed: int = 0,
        cache: FitCache | None = None,
        progress: Callable[[str, int, int], None] = lambda stage, done, total: None,
    ) -> None:
        self.templates = list(templates)
        self.gold = data.main
        self.stage = "Trying features"
        self.member, self._data = member, data
        self._seed, self._cache, self._progress = seed, cache, progress
        self._folds = assign_folds(self.gold.text, _FOLDS)
        self._has_columns = np.array(
            [any(isinstance(p, Column) for p in expand(spec)) for spec in templates]
        )
        self._resources = read_resources([self.recipe(np.ones(len(templates), bool))])
        self._fitness: dict[bytes, float] = {}

    def __len__(self) -> int:
        """The subsets tried so far."""
        return len(self._fitness)

    def specs(self, mask: Mask) -> list[TemplateSpec]:
        return list(compress(self.templates, mask))

    def recipe(self, mask: Mask) -> MemberRecipe:
        features = FeatureRecipe.from_specs(self.specs(mask))
        return replace(self.member, name=digest_of(repr(features)), features=features)

    def score(self, masks: Mask) -> Doubles:
        """Each subset's mean F1 over the folds; 0 for one without columns."""
        masks = np.asarray(masks, dtype=bool)
        new = {
            mask.tobytes(): self.recipe(mask)
            for mask in masks
            if mask.tobytes() not in self._fitness and self._has_columns[mask].any()
        }
        found = self._predict(new.values())
        for key, recipe in new.items():
            self._fitness[key] = self._mean_f1(found[recipe.name])
        return np.array([self._fitness.get(mask.tobytes(), 0.0) for mask in masks])

    def held_out(self, mask: Mask) -> Spans:
        """The subset's entities in each fold, from a fit on the others."""
        recipe = self.recipe(mask)
        return self._predict([recipe])[recipe.name]

    def _predict(self, recipes: Iterable[MemberRecipe]) -> dict[str, Spans]:
        distinct = list({recipe.name: recipe for recipe in recipes}.values())
        if not distinct:
            return {}
        fitted = fit_members(
            distinct,
            self._data,
            folds=self._folds,
            final=False,
            seed=self._seed,
            resources=self._resources,
            fit_cache=self._cache,
            progress=lambda done, total: self._progress(self.stage, done, total),
        )
        return {
            n: fit.held_out for n, fit in fitted.items() if fit.held_out is not None
        }

    def _mean_f1(self, found: Spans) -> float:
        gold, scores = self.gold, []
        for fold in range(_FOLDS):
            tokens = gold.text.tokens_of(self._folds == fold)
            parts = found.within(tokens), gold.entities.within(tokens)
            scores.append(score(*parts, gold.unknown[tokens]).f1)
        return float(np.mean(scores))


# Returns the subsets to keep, the best first.
Method = Callable[[Trials, SelectionSettings], list[Subset]]

METHODS: Registry[Method] = Registry(
    "selection method", "spacy_ga_ensemble.training.selection.methods"
)
