"""Tagging by summed weight rows."""

import numpy as np

from spacy_ga_ensemble.core.arrays import Floats, Ints, Keys
from spacy_ga_ensemble.core.compiled import compiled
from spacy_ga_ensemble.core.rows import add_row
from spacy_ga_ensemble.core.spans import Spans
from spacy_ga_ensemble.features.batch import Batch
from spacy_ga_ensemble.features.feature_set import FeatureSet, column_values
from spacy_ga_ensemble.features.index import FeatureIndex, feature_ids
from spacy_ga_ensemble.taggers.lattice import Lattice

NO_OUTPUT_LAYER = np.zeros((0, 0), dtype=np.float32)
# So few that their values and ids stay in the processor's cache.
_PIECE_TOKENS = 128


class SummingTagger:
    """The sum of the features' rows is the tags' scores, or else a hidden layer, given
    an `output` of (width + 1, tags) with its bias last.
    """

    def __init__(
        self,
        index: FeatureIndex,
        weights: Floats,
        bias: Floats,
        lattice: Lattice,
        output: Floats = NO_OUTPUT_LAYER,
    ) -> None:
        self.index = index
        self.weights = weights
        self.bias = bias
        self.lattice = lattice
        self.output = output

    @property
    def labels(self) -> tuple[str, ...]:
        return self.lattice.tags.labels

    def predict(self, values: Keys, sentence_bounds: Ints) -> Spans:
        sums = sum_rows(self.weights, self.bias, self.index.ids(values))
        return self.predict_from_sums(sums, 0, sentence_bounds)

    def predict_from_sums(
        self, sums: Floats, first: int, sentence_bounds: Ints
    ) -> Spans:
        """Its own sums are those from the column `first` on."""
        scores = _scores(sums, first, len(self.bias), self.output)
        return self.lattice.decode(scores, sentence_bounds)


def sum_features(
    batch: Batch,
    features: FeatureSet,
    index: FeatureIndex,
    weights: Floats,
    bias: Floats,
) -> Floats:
    """(tokens, width), without ever holding all the tokens' columns."""
    fields, bounds = features.fields(batch), batch.text.sentence_bounds
    return _sums(fields, bounds, *features.plan, index.slots, index.keys, weights, bias)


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


@compiled
def _scores(sums: Floats, first: int, width: int, output: Floats) -> Floats:
    own = np.ascontiguousarray(sums[:, first : first + width])
    return tag_scores(own, output) if len(output) else own


@compiled
def _sums(
    fields: Keys,
    sentence_bounds: Ints,
    atoms: Ints,
    atom_bounds: Ints,
    slots: Ints,
    keys: Keys,
    weights: Floats,
    bias: Floats,
) -> Floats:
    sums = np.empty((sentence_bounds[-1], len(bias)), dtype=np.float32)
    for sentence in range(len(sentence_bounds) - 1):
        start, end = sentence_bounds[sentence], sentence_bounds[sentence + 1]
        for first in range(start, end, _PIECE_TOKENS):
            stop = min(first + _PIECE_TOKENS, end)
            values = np.empty((stop - first, len(atom_bounds) - 1), dtype=np.int64)
            column_values(fields, atoms, atom_bounds, start, end, first, values)
            piece = sum_rows(weights, bias, feature_ids(slots, keys, values))
            for token in range(len(piece)):
                for i in range(len(bias)):
                    sums[first + token, i] = piece[token, i]
    return sums
