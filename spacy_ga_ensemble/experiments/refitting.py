"""What it takes to fit an ensemble's own members again."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from spacy_ga_ensemble.core.batch import Batch
from spacy_ga_ensemble.features.recipe import TemplateSpec
from spacy_ga_ensemble.training.cache import FitCache
from spacy_ga_ensemble.training.data import TrainingData
from spacy_ga_ensemble.training.fitter import MemberRecipe, Resources


@dataclass(frozen=True, eq=False)
class Refitting:
    recipes: Mapping[str, MemberRecipe]  # the members that this package trains
    templates: Mapping[str, Sequence[TemplateSpec]]  # their `features` settings
    data: TrainingData  # the vote table's sentences, less those of a dev set
    resources: Resources
    seed: int  # the one that the members were trained with
    work: Path
    test: Batch  # with the annotations and inputs that the members need

    @property
    def cache(self) -> FitCache:
        return FitCache(self.work / "cache")

    def ranked(self, held_out_f1: Mapping[str, float]) -> list[MemberRecipe]:
        return sorted(self.recipes.values(), key=lambda r: -held_out_f1[r.name])
