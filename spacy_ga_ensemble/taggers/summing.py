"""Tagging by summed weight rows, from fields to entities in one compiled call."""

from typing import Any

import numpy as np

from spacy_ga_ensemble.core.arrays import Doubles, Floats, Ints, Keys, Mask
from spacy_ga_ensemble.core.compiled import compiled
from spacy_ga_ensemble.core.rows import add_row
from spacy_ga_ensemble.core.spans import Spans
from spacy_ga_ensemble.features.feature_set import FeatureSet, column_values
from spacy_ga_ensemble.features.index import FeatureIndex, feature_ids
from spacy_ga_ensemble.taggers.lattice import Lattice, decode_scores

NO_OUTPUT_LAYER = np.zeros((0, 0), dtype=np.float32)
# So few that their values and ids stay in the processor's cache.
_PIECE_TOKENS = 128


class SummingTagger:
    """Each feature has a row of `weights`. Their sum is the tags' scores, or else a
    hidden layer, given an `output` of (width + 1, tags) with its bias last.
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
        self._layers: tuple[Any, ...] = index.slots, index.keys, weights, bias, output

    @property
    def labels(self) -> tuple[str, ...]:
        return self.lattice.tags.labels

    def predict(self, values: Keys, sentence_bounds: Ints) -> Spans:
        return self.lattice.decode(_scores(values, *self._layers), sentence_bounds)

    def predict_from_fields(
        self, features: FeatureSet, fields: Keys, sentence_bounds: Ints
    ) -> Spans:
        """The same as `predict`, without ever holding all the tokens' columns."""
        rows, confidence = _entities(
            fields,
            sentence_bounds,
            *features.plan,
            *self._layers,
            *self.lattice.arrays,
        )
        return Spans(self.labels, rows, confidence)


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
def _scores(
    values: Keys, slots: Ints, keys: Keys, weights: Floats, bias: Floats, output: Floats
) -> Floats:
    sums = sum_rows(weights, bias, feature_ids(slots, keys, values))
    return tag_scores(sums, output) if len(output) else sums


@compiled
def _entities(
    fields: Keys,
    sentence_bounds: Ints,
    atoms: Ints,
    atom_bounds: Ints,
    slots: Ints,
    keys: Keys,
    weights: Floats,
    bias: Floats,
    output: Floats,
    earlier: Ints,
    bounds: Ints,
    step_weights: Floats,
    potentials: Doubles,
    scale: float,
    label_ids: Ints,
    opens: Mask,
    closes: Mask,
) -> tuple[Ints, Floats]:
    scores = np.empty((sentence_bounds[-1], len(label_ids)), dtype=np.float32)
    for sentence in range(len(sentence_bounds) - 1):
        start, end = sentence_bounds[sentence], sentence_bounds[sentence + 1]
        for first in range(start, end, _PIECE_TOKENS):
            stop = min(first + _PIECE_TOKENS, end)
            values = np.empty((stop - first, len(atom_bounds) - 1), dtype=np.int64)
            column_values(fields, atoms, atom_bounds, start, end, first, values)
            piece = _scores(values, slots, keys, weights, bias, output)
            for token in range(len(piece)):
                for tag in range(piece.shape[1]):
                    scores[first + token, tag] = piece[token, tag]
    return decode_scores(
        scores,
        sentence_bounds,
        earlier,
        bounds,
        step_weights,
        potentials,
        scale,
        label_ids,
        opens,
        closes,
    )
