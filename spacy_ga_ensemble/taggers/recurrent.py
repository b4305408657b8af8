"""An LSTM over summed feature embeddings, decoded like a linear tagger."""

from typing import ClassVar, NamedTuple, Self

import numpy as np

from spacy_ga_ensemble.core.arrays import Floats, Halves, Ints
from spacy_ga_ensemble.core.compiled import compiled_with_arrays
from spacy_ga_ensemble.core.spans import Spans
from spacy_ga_ensemble.core.storage import State, checked_array, require
from spacy_ga_ensemble.features.index import FeatureIndex
from spacy_ga_ensemble.taggers.lattice import Lattice
from spacy_ga_ensemble.taggers.lstm import (
    DIRECTIONS,
    GATES,
    add_product,
    read_sentences,
)
from spacy_ga_ensemble.taggers.summing import SummingTagger
from spacy_ga_ensemble.taggers.tagger import TAGGERS


class Network(NamedTuple):
    """What lies between a token's summed embeddings and its tags' scores."""

    input: Floats
    recurrent: Floats
    gate_bias: Floats
    output: Floats  # from each direction's state, and then from the embeddings
    tag_bias: Floats


def network_shapes(width: int, tags: int) -> list[tuple[int, ...]]:
    """In the order of `Network`'s fields."""
    gates = (DIRECTIONS, width, GATES * width)
    output = (DIRECTIONS + 1, width, tags)
    return [gates, gates, (DIRECTIONS, 1, GATES * width), output, (tags,)]


@TAGGERS.register("recurrent")
class RecurrentTagger(SummingTagger):
    """`weights` is (features, width)."""

    kind: ClassVar[str] = "recurrent"

    def __init__(
        self, index: FeatureIndex, weights: Halves, lattice: Lattice, network: Network
    ) -> None:
        bias = np.zeros(weights.shape[1], dtype=np.float32)
        super().__init__(index, weights, bias, lattice)
        self.network = network

    def predict_from_sums(
        self, sums: Floats, first: int, sentence_bounds: Ints
    ) -> Spans:
        scores = _scores(sums, first, sentence_bounds, *self.network)
        return self.lattice.decode(scores, sentence_bounds)

    def to_state(self) -> State:
        return {
            **self.index.to_state(),
            "embeddings": self.weights,
            "network": self.network._asdict(),
            "lattice": self.lattice.to_state(),
        }

    @classmethod
    def from_state(cls, state: State, column_count: int) -> Self:
        lattice = Lattice.from_state(state["lattice"])
        index = FeatureIndex.from_state(state, column_count)
        embeddings = checked_array(state, "embeddings", np.float16, (len(index), None))
        require(embeddings.shape[1], "the embeddings are empty")
        shapes = network_shapes(embeddings.shape[1], len(lattice.tags))
        arrays = (
            checked_array(state["network"], name, np.float32, shape)
            for name, shape in zip(Network._fields, shapes, strict=True)
        )
        return cls(index, embeddings, lattice, Network(*arrays))


@compiled_with_arrays
def _scores(
    sums: Floats,
    first: int,
    sentence_bounds: Ints,
    input_weights: Floats,
    recurrent: Floats,
    gate_bias: Floats,
    output: Floats,
    tag_bias: Floats,
) -> Floats:
    """A sentence at a time, so that its gates stay in the processor's cache."""
    width = recurrent.shape[1]
    scores = np.empty((len(sums), len(tag_bias)), dtype=np.float32)
    _fill(scores, tag_bias)
    for sentence in range(len(sentence_bounds) - 1):
        start, end = sentence_bounds[sentence], sentence_bounds[sentence + 1]
        embedded = np.ascontiguousarray(sums[start:end, first : first + width])
        gates = np.empty((DIRECTIONS, end - start, GATES * width), dtype=np.float32)
        for direction in range(DIRECTIONS):
            _fill(gates[direction], gate_bias[direction, 0])
            add_product(gates[direction], embedded, input_weights[direction])
        whole = np.array([0, end - start], dtype=np.int32)
        states, _ = read_sentences(gates, recurrent, whole)
        for direction in range(DIRECTIONS):
            add_product(scores[start:end], states[direction], output[direction])
        add_product(scores[start:end], embedded, output[DIRECTIONS])
    return scores


@compiled_with_arrays
def _fill(matrix: Floats, row: Floats) -> None:
    for token in range(len(matrix)):
        for i in range(len(row)):
            matrix[token, i] = row[i]
