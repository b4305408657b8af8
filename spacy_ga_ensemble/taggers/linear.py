"""A weight for each feature and tag, decoded to the best valid sequence."""

from typing import ClassVar, Self

import numpy as np

from spacy_ga_ensemble.core.arrays import Floats, Ints, Keys
from spacy_ga_ensemble.core.compiled import compiled
from spacy_ga_ensemble.core.rows import add_row
from spacy_ga_ensemble.core.spans import Spans
from spacy_ga_ensemble.core.storage import State, checked_array
from spacy_ga_ensemble.features.index import FeatureIndex
from spacy_ga_ensemble.taggers.lattice import Lattice
from spacy_ga_ensemble.taggers.tagger import TAGGERS


@TAGGERS.register("linear")
class LinearTagger:
    """`weights` is (features, tags) and `bias` is (tags,)."""

    kind: ClassVar[str] = "linear"

    def __init__(
        self, index: FeatureIndex, weights: Floats, bias: Floats, lattice: Lattice
    ) -> None:
        self.index = index
        self.weights = weights
        self.bias = bias
        self.lattice = lattice

    @classmethod
    def compacted(
        cls,
        index: FeatureIndex,
        weights: Floats,
        bias: Floats,
        lattice: Lattice,
        negligible: float = 0.0,
    ) -> Self:
        """Round to the stored precision, and drop features with no real weight."""
        kept = np.abs(weights).max(axis=1) > negligible
        rounded = weights[kept].astype(np.float16).astype(np.float32, order="C")
        return cls(index.keep(kept), rounded, bias.astype(np.float32), lattice)

    @property
    def labels(self) -> tuple[str, ...]:
        return self.lattice.tags.labels

    def predict(self, values: Keys, sentence_bounds: Ints) -> Spans:
        scores = sum_rows(self.weights, self.bias, self.index.ids(values))
        return self.lattice.decode(scores, sentence_bounds)

    def to_state(self) -> State:
        return {
            "keys": self.index.keys,
            "weights": self.weights.astype(np.float16),
            "bias": self.bias,
            "lattice": self.lattice.to_state(),
        }

    @classmethod
    def from_state(cls, state: State, column_count: int) -> Self:
        lattice = Lattice.from_state(state["lattice"])
        keys = checked_array(state, "keys", np.int64, (None,))
        shape = (len(keys), len(lattice.tags))
        weights = checked_array(state, "weights", np.float16, shape)
        bias = checked_array(state, "bias", np.float32, shape[1:])
        return cls(FeatureIndex(keys), weights.astype(np.float32), bias, lattice)


@compiled
def sum_rows(weights: Floats, bias: Floats, ids: Ints) -> Floats:
    """For each token, the bias plus the weight rows of its features."""
    sums = np.empty((len(ids), len(bias)), dtype=np.float32)
    for token in range(len(ids)):
        for i in range(len(bias)):
            sums[token, i] = bias[i]
        for column in range(ids.shape[1]):
            if ids[token, column] >= 0:
                add_row(sums, token, weights, ids[token, column], 1.0)
    return sums
