"""One hidden layer over summed feature embeddings, decoded like a linear tagger."""

from typing import ClassVar, Self

import numpy as np

from spacy_ga_ensemble.core.arrays import Floats, Ints, Keys
from spacy_ga_ensemble.core.compiled import compiled
from spacy_ga_ensemble.core.rows import add_row
from spacy_ga_ensemble.core.spans import Spans
from spacy_ga_ensemble.core.storage import State, checked_array
from spacy_ga_ensemble.features.index import FeatureIndex
from spacy_ga_ensemble.taggers.lattice import Lattice
from spacy_ga_ensemble.taggers.linear import sum_rows
from spacy_ga_ensemble.taggers.tagger import TAGGERS


@TAGGERS.register("neural")
class NeuralTagger:
    """`embeddings` is (features, width); `output` is (width + 1, tags), bias last."""

    kind: ClassVar[str] = "neural"

    def __init__(
        self,
        index: FeatureIndex,
        embeddings: Floats,
        bias: Floats,
        output: Floats,
        lattice: Lattice,
    ) -> None:
        self.index = index
        self.embeddings = embeddings
        self.bias = bias
        self.output = output
        self.lattice = lattice

    @property
    def labels(self) -> tuple[str, ...]:
        return self.lattice.tags.labels

    def predict(self, values: Keys, sentence_bounds: Ints) -> Spans:
        hidden = sum_rows(self.embeddings, self.bias, self.index.ids(values))
        return self.lattice.decode(tag_scores(hidden, self.output), sentence_bounds)

    def to_state(self) -> State:
        return {
            "keys": self.index.keys,
            "embeddings": self.embeddings.astype(np.float16),
            "bias": self.bias,
            "output": self.output,
            "lattice": self.lattice.to_state(),
        }

    @classmethod
    def from_state(cls, state: State, column_count: int) -> Self:
        lattice = Lattice.from_state(state["lattice"])
        keys = checked_array(state, "keys", np.int64, (None,))
        bias = checked_array(state, "bias", np.float32, (None,))
        shape = (len(keys), len(bias))
        embeddings = checked_array(state, "embeddings", np.float16, shape)
        shape = (len(bias) + 1, len(lattice.tags))
        output = checked_array(state, "output", np.float32, shape)
        return cls(
            FeatureIndex(keys), embeddings.astype(np.float32), bias, output, lattice
        )


@compiled
def tag_scores(hidden: Floats, output: Floats) -> Floats:
    """The output layer over the rectified hidden units."""
    scores = np.zeros((len(hidden), output.shape[1]), dtype=np.float32)
    active = np.empty(hidden.shape[1] + 1, dtype=np.uint32)
    for token in range(len(hidden)):
        # Listing the active units first avoids a branch that cannot be predicted.
        count = 0
        for unit in range(hidden.shape[1]):
            active[count] = unit
            count += hidden[token, unit] > 0
        add_row(scores, token, output, len(output) - 1, 1.0)
        for i in range(count):
            add_row(scores, token, output, active[i], hidden[token, active[i]])
    return scores
