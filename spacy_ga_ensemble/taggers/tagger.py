"""What every fitted model offers, and the taggers that sum rows of weights."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from spacy_ga_ensemble.core.arrays import Floats, Halves, Ints, Keys
from spacy_ga_ensemble.core.batch import Batch
from spacy_ga_ensemble.core.compiled import Rows, add_rows, compiled
from spacy_ga_ensemble.core.registry import TAGGERS
from spacy_ga_ensemble.core.spans import Spans
from spacy_ga_ensemble.core.storage import State, checked_array
from spacy_ga_ensemble.features.feature_set import (
    FeatureIndex,
    FeatureSet,
    Plan,
    column_values,
    find_features,
)
from spacy_ga_ensemble.taggers.lattice import Lattice

# So few that their values and ids stay in the processor's cache.
_PIECE_TOKENS = 128


class Tagger:
    """A fitted model. It never changes after it is built, so threads can share it.

    A subclass is declared as `class Mine(Tagger, kind="mine")`, the name by which saved
    models know it.
    """

    kind: ClassVar[str]

    def __init_subclass__(cls, kind: str | None = None) -> None:
        if kind is not None:
            cls.kind = kind
            TAGGERS.register(kind)(cls)

    @property
    def labels(self) -> tuple[str, ...]:
        return ()

    def predict(self, values: Keys, sentence_bounds: Ints) -> Spans:
        """Entities, from the (tokens, columns) values of the member's features."""
        raise NotImplementedError

    def to_state(self) -> State:
        return {}

    @classmethod
    def from_state(cls, state: State, column_count: int) -> Self:
        """Validates every array that a compiled loop will index with."""
        return cls()


class SilentTagger(Tagger, kind="silent"):
    """That of a fold whose training part holds no entity."""

    def predict(self, values: Keys, sentence_bounds: Ints) -> Spans:
        return Spans.from_triples([])


@dataclass(frozen=True, eq=False)
class SummingTagger(Tagger):
    """Sums a row of `weights` for each feature, and decodes with a lattice.

    Members look their features up together, so it is asked to `decode` the sums, and
    not to `predict` from the values.
    """

    index: FeatureIndex
    weights: Halves  # (features, width)
    bias: Floats
    lattice: Lattice

    @property
    def labels(self) -> tuple[str, ...]:
        return self.lattice.tags.labels

    def scores(self, sums: Floats, first: int, batch: Batch) -> Floats:
        """(tokens, tags), given that its own sums are those from column `first` on."""
        return np.ascontiguousarray(sums[:, first : first + len(self.bias)])

    def decode(self, sums: Floats, first: int, batch: Batch) -> Spans:
        scores = self.scores(sums, first, batch)
        return self.lattice.decode(scores, batch.text.sentence_bounds)

    def to_state(self) -> State:
        return self.index.to_state() | {"lattice": self.lattice.to_state()}


class LinearTagger(SummingTagger, kind="linear"):
    """A weight for each feature and tag, so the sums are the tags' scores."""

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
        return super().to_state() | {"weights": self.weights, "bias": self.bias}

    @classmethod
    def from_state(cls, state: State, column_count: int) -> Self:
        lattice = Lattice.from_state(state["lattice"])
        index = FeatureIndex.from_state(state, column_count)
        shape = (len(index), len(lattice.tags))
        weights = checked_array(state, "weights", np.float16, shape)
        bias = checked_array(state, "bias", np.float32, shape[1:])
        return cls(index, weights, bias, lattice)


def sum_features(
    batch: Batch,
    features: FeatureSet,
    index: FeatureIndex,
    weights: Halves,
    bias: Floats,
) -> Floats:
    """(tokens, width), without ever holding all the tokens' columns."""
    text, fields = batch.text, features.fields(batch)
    layer = index.slots, index.keys, weights.view(np.uint16)
    shape = _PIECE_TOKENS, len(features.recipe.columns)
    buffers = np.empty(shape, np.int64), np.empty(shape, np.int32)
    sums = bias[None].repeat(len(text), axis=0)
    _add_sums(fields, text.sentence_bounds, *layer, features.plan, buffers, sums)
    return sums


def sum_rows(weights: Rows, bias: Floats, ids: Ints) -> Floats:
    """For each token, the bias plus the weight rows of its features."""
    sums = np.empty((len(ids), len(bias)), dtype=np.float32)
    write_sums(weights, bias, ids, np.empty(ids.shape[1], dtype=np.int32), sums)
    return sums


@compiled
def write_sums(
    weights: Rows, bias: Floats, ids: Ints, known: Ints, sums: Floats
) -> None:
    for token in range(len(ids)):
        for i in range(len(bias)):
            sums[token, i] = bias[i]
    _add_known(weights, ids, known, sums)


@compiled
def _add_known(weights: Rows, ids: Ints, known: Ints, sums: Floats) -> None:
    """`known` is a buffer for one token's ids, and may be the first token's own."""
    for token in range(len(ids)):
        # Listing the rows first avoids a branch that cannot be predicted.
        count = np.uint64(0)
        for column in range(ids.shape[1]):
            feature = known[count] = ids[token, column]
            count += np.uint64(feature >= 0)
        add_rows(sums, token, weights, known, None, count)


@compiled
def _add_sums(
    fields: Keys,
    sentence_bounds: Ints,
    slots: Ints,
    keys: Keys,
    weights: Rows,
    plan: Plan,
    buffers: tuple[Keys, Ints],
    sums: Floats,
) -> None:
    values, ids = buffers
    for sentence in range(len(sentence_bounds) - 1):
        start, end = sentence_bounds[sentence], sentence_bounds[sentence + 1]
        for first in range(start, end, len(values)):
            piece = values[: end - first]
            column_values(fields, plan, start, end, first, piece)
            find_features(slots, keys, piece, ids)
            _add_known(weights, ids[: len(piece)], ids[0], sums[first:])
