"""A fitted member: its features and its tagger."""

from itertools import pairwise
from os import PathLike

import numpy as np

from spacy_ga_ensemble.core.spans import Spans
from spacy_ga_ensemble.core.storage import State, StoredFormat
from spacy_ga_ensemble.features.batch import Batch
from spacy_ga_ensemble.features.feature_set import FeatureSet
from spacy_ga_ensemble.taggers.tagger import TAGGERS, Tagger

MODEL_FORMAT = StoredFormat("member model", 1)
# A long text goes through in pieces, which bounds memory and stays in cache.
_PIECE_TOKENS = 4096


class MemberModel:
    def __init__(self, features: FeatureSet, tagger: Tagger) -> None:
        self.features = features
        self.tagger = tagger

    def predict(self, batch: Batch) -> Spans:
        fields = self.features.fields(batch)
        bounds = batch.text.sentence_bounds
        if bounds[-1] <= _PIECE_TOKENS:
            return self.tagger.predict(self.features.columns(fields, bounds), bounds)
        starts = np.searchsorted(bounds, np.arange(0, bounds[-1], _PIECE_TOKENS))
        pieces = []
        for first, last in pairwise(np.unique([*starts, len(bounds) - 1])):
            within, offset = bounds[first : last + 1], bounds[first]
            values = self.features.columns(fields, within)
            spans = self.tagger.predict(values, within - offset)
            pieces.append(spans.moved(np.arange(offset, within[-1], dtype=np.int32)))
        return Spans.concatenate(pieces).with_labels(self.tagger.labels)

    def to_bytes(self) -> bytes:
        tagger = {"kind": self.tagger.kind, "state": self.tagger.to_state()}
        return MODEL_FORMAT.dump(
            {"features": self.features.to_state(), "tagger": tagger}
        )

    @classmethod
    def from_bytes(cls, data: bytes, source: str | PathLike[str]) -> "MemberModel":
        return MODEL_FORMAT.load(data, source, cls._from_state)

    @classmethod
    def _from_state(cls, state: State) -> "MemberModel":
        features = FeatureSet.from_state(state["features"])
        tagger = TAGGERS.get(state["tagger"]["kind"]).from_state(
            state["tagger"]["state"], len(features.recipe.columns)
        )
        return cls(features, tagger)
