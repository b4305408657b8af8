"""Fits members on one set of training data."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from spacy_ga_ensemble.core.arrays import Keys, Mask, owners_of
from spacy_ga_ensemble.core.batch import Batch
from spacy_ga_ensemble.core.folds import assign_folds
from spacy_ga_ensemble.core.storage import State
from spacy_ga_ensemble.core.text import LabelledText
from spacy_ga_ensemble.features.feature_set import FeatureSet, FittedSource
from spacy_ga_ensemble.features.recipe import FeatureRecipe
from spacy_ga_ensemble.features.source import Source
from spacy_ga_ensemble.learners.learner import Learner, TrainingTable, fit_tagger
from spacy_ga_ensemble.taggers.model import MemberModel
from spacy_ga_ensemble.training.data import TrainingData

# What each source's `read` returned.
Resources = Mapping[Source, State]


@dataclass(frozen=True)
class MemberRecipe:
    """An unfitted member."""

    name: str
    features: FeatureRecipe
    learner: Learner
    variants: tuple[str, ...] = ()


@dataclass(eq=False)
class Fitter:
    """Members fitted by one Fitter share their sources' fits and values."""

    data: TrainingData
    resources: Resources = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._parts = self.data.parts
        self._batches = [Batch(part.text) for part in self._parts]
        self._blocks: dict[tuple[LabelledText, bytes], Batch] = {}
        self._fitted: dict[Source, FittedSource] = {}
        self._values: dict[Source, list[Keys]] = {}

    def fit(self, features: FeatureRecipe, learner: Learner, seed: int) -> MemberModel:
        feature_set, table = self.table(features)
        return MemberModel(feature_set, fit_tagger(learner, table, seed))

    def table(self, features: FeatureRecipe) -> tuple[FeatureSet, TrainingTable]:
        for source in features.sources:
            if source not in self._fitted:
                self._fit_source(source)
        self._blocks.clear()
        feature_set = FeatureSet(features, self._fitted)
        fields = (
            feature_set.stacked([self._values[s][part] for s in features.sources])
            for part in range(len(self._parts))
        )
        return feature_set, TrainingTable.of(feature_set, self._parts, fields)

    def _fit_source(self, source: Source) -> None:
        main = self.data.main
        resources = (
            self.resources[source] if source in self.resources else source.read()
        )
        fitted = self._fitted[source] = FittedSource(
            source, source.fit(main, resources)
        )
        if source.held_out_blocks:
            self._values[source] = self._held_out_values(source, resources)
        else:
            self._values[source] = [fitted.values(batch) for batch in self._batches]

    def _block(self, part: LabelledText, sentences: Mask) -> Batch:
        """Sources with the same blocks share what they build on."""
        key = part, sentences.tobytes()
        if key not in self._blocks:
            self._blocks[key] = Batch(part.text.select(sentences))
        return self._blocks[key]

    def _held_out_values(self, source: Source, resources: State) -> list[Keys]:
        main = self.data.main
        values = [
            np.zeros((len(source.fields), len(part.text)), dtype=np.int64)
            for part in self._parts
        ]
        annotated = owners_of(main.text.sentence_bounds)[~main.unknown]
        block_count = min(source.held_out_blocks, len(np.unique(annotated)))
        if block_count < 2:
            return values
        blocks = assign_folds(main.text, block_count, main.unknown)
        for block in range(block_count):
            held_out = blocks == block
            loaded = source.load(source.fit(main.select(~held_out), resources))
            for part, part_values in zip(self._parts, values, strict=True):
                batch = self._block(part, held_out)
                tokens = part.text.tokens_of(held_out)
                part_values[:, tokens] = source.values(batch, loaded)
        return values
