"""Fits members on one set of training data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from numpy.typing import NDArray

from spacy_ga_ensemble.core.arrays import Keys
from spacy_ga_ensemble.core.batch import Batch
from spacy_ga_ensemble.core.nesting import OUTERMOST, View
from spacy_ga_ensemble.core.storage import State
from spacy_ga_ensemble.features.feature_set import FeatureSet, FittedSource
from spacy_ga_ensemble.features.recipe import FeatureRecipe
from spacy_ga_ensemble.features.source import Source
from spacy_ga_ensemble.learners.learner import Learner, fit_tagger
from spacy_ga_ensemble.learners.table import TrainingTable
from spacy_ga_ensemble.taggers.model import MemberModel
from spacy_ga_ensemble.training.data import TrainingData
from spacy_ga_ensemble.training.held_out_fields import held_out_fields

# What each source's `read` returned.
Resources = Mapping[Source, State]


@dataclass(frozen=True)
class MemberRecipe:
    """An unfitted member."""

    name: str
    features: FeatureRecipe
    learner: Learner
    variants: tuple[str, ...] = ()
    view: View = OUTERMOST  # what it learns of gold entities that overlap


class Fitter:
    """Members fitted by one Fitter share their sources' fits, and the latest table."""

    def __init__(self, data: TrainingData, resources: Resources | None = None) -> None:
        self._parts, self._batches = data.parts, data.batches
        self._resources = dict(resources or {})
        self._fitted: dict[Source, FittedSource] = {}
        # For each part, the fields of the sources that must not see their own text.
        self._held_out: dict[Source, list[NDArray[Any]]] = {}
        self._latest: tuple[FeatureSet, TrainingTable] | None = None

    def fit(self, features: FeatureRecipe, learner: Learner, seed: int) -> MemberModel:
        feature_set, table = self.table(features)
        return MemberModel(feature_set, fit_tagger(learner, table, seed))

    def table(self, features: FeatureRecipe) -> tuple[FeatureSet, TrainingTable]:
        if self._latest is None or self._latest[0].recipe != features:
            self._latest = None  # tables are most of the memory
            self._fit_sources([s for s in features.sources if s not in self._fitted])
            feature_set = FeatureSet(features, self._fitted)
            fields = partial(self._fields, feature_set)
            table = TrainingTable.of(feature_set, self._parts, self._batches, fields)
            self._latest = feature_set, table
        return self._latest

    def _fields(self, features: FeatureSet, part: int, at: slice, piece: Batch) -> Keys:
        return features.stacked(
            [
                self._held_out[fitted.source][part][:, at]
                if fitted.source in self._held_out
                else fitted.values(piece)
                for fitted in features.sources
            ]
        )

    def _fit_sources(self, sources: Sequence[Source]) -> None:
        for source in sources:
            if source not in self._resources:
                self._resources[source] = source.read()
            state = source.fit(self._parts[0], self._resources[source])
            self._fitted[source] = FittedSource(source, state)
        for blocks in {source.held_out_blocks for source in sources} - {0}:
            alike = {
                s: self._resources[s] for s in sources if s.held_out_blocks == blocks
            }
            self._held_out |= held_out_fields(alike, blocks, self._parts, self._batches)
