"""A weight for each feature and tag, decoded to the best valid sequence."""

from typing import ClassVar, Self

import numpy as np

from spacy_ga_ensemble.core.arrays import Floats
from spacy_ga_ensemble.core.storage import State, checked_array
from spacy_ga_ensemble.features.index import FeatureIndex
from spacy_ga_ensemble.taggers.lattice import Lattice
from spacy_ga_ensemble.taggers.summing import SummingTagger
from spacy_ga_ensemble.taggers.tagger import TAGGERS


@TAGGERS.register("linear")
class LinearTagger(SummingTagger):
    """`weights` is (features, tags) and `bias` is (tags,)."""

    kind: ClassVar[str] = "linear"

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
        rounded = weights[kept].astype(np.float16, order="C")
        return cls(index.keep(kept), rounded, bias.astype(np.float32), lattice)

    def to_state(self) -> State:
        return {
            **self.index.to_state(),
            "weights": self.weights,
            "bias": self.bias,
            "lattice": self.lattice.to_state(),
        }

    @classmethod
    def from_state(cls, state: State, column_count: int) -> Self:
        lattice = Lattice.from_state(state["lattice"])
        index = FeatureIndex.from_state(state, column_count)
        shape = (len(index), len(lattice.tags))
        weights = checked_array(state, "weights", np.float16, shape)
        bias = checked_array(state, "bias", np.float32, shape[1:])
        return cls(index, weights, bias, lattice)
