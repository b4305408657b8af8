"""One hidden layer over summed feature embeddings, decoded like a linear tagger."""

from typing import ClassVar, Self

import numpy as np

from spacy_ga_ensemble.core.storage import State, checked_array
from spacy_ga_ensemble.features.index import FeatureIndex
from spacy_ga_ensemble.taggers.lattice import Lattice
from spacy_ga_ensemble.taggers.summing import SummingTagger
from spacy_ga_ensemble.taggers.tagger import TAGGERS


@TAGGERS.register("neural")
class NeuralTagger(SummingTagger):
    """`weights` is (features, width)."""

    kind: ClassVar[str] = "neural"

    def to_state(self) -> State:
        return {
            **self.index.to_state(),
            "embeddings": self.weights,
            "bias": self.bias,
            "output": self.output,
            "lattice": self.lattice.to_state(),
        }

    @classmethod
    def from_state(cls, state: State, column_count: int) -> Self:
        lattice = Lattice.from_state(state["lattice"])
        index = FeatureIndex.from_state(state, column_count)
        bias = checked_array(state, "bias", np.float32, (None,))
        shape = (len(index), len(bias))
        embeddings = checked_array(state, "embeddings", np.float16, shape)
        shape = (len(bias) + 1, len(lattice.tags))
        output = checked_array(state, "output", np.float32, shape)
        return cls(index, embeddings, bias, lattice, output)
