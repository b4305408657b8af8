"""Tokens as the examples of an ordinary classifier, and its weights as a tagger."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from spacy_ga_ensemble.core.arrays import Doubles, Ints, Keys, bounds_of, owners_of
from spacy_ga_ensemble.core.compiled import compiled_with_arrays
from spacy_ga_ensemble.core.errors import EnsembleError
from spacy_ga_ensemble.core.tags import TagSet
from spacy_ga_ensemble.features.hashing import EDGE, mix, number_keys
from spacy_ga_ensemble.features.numbering import number_features
from spacy_ga_ensemble.learners.table import TrainingTable
from spacy_ga_ensemble.learners.thinning import instructive_tokens, one_hot
from spacy_ga_ensemble.taggers.lattice import Lattice
from spacy_ga_ensemble.taggers.linear import LinearTagger
from spacy_ga_ensemble.taggers.stepwise import Decoding, SparseWeights, StepwiseTagger

# The score of a tag that the training data lacks.
NEVER = -1000.0
# About 6 GB, in the matrix and liblinear's copy of it.
MAX_PAIRS = 120_000_000

# One output of a classifier: a weight for each feature, and the intercept.
Output = tuple[Doubles | None, float]


class TokenExamples:
    """`matrix` has a row for each token that is kept, and `gold` has its tag.

    Rows hold the gold tags of the tokens before. With `degree` 2, the product of two
    rows is the polynomial kernel `(x . y + 1) ** 2`, less the intercept's 1.
    """

    def __init__(
        self,
        table: TrainingTable,
        scheme: str,
        *,
        min_count: int,
        keep_easy: float,
        seed: int,
        degree: int = 1,
    ) -> None:
        self.tags = TagSet(table.entities.labels, scheme)
        gold = self.tags.encode(table.entities, len(table))
        kept = instructive_tokens(table, gold, keep_easy, seed)
        self.gold = gold[kept]
        self.seen: list[int] = np.unique(self.gold).tolist()
        history = tag_history(gold, table.sentence_bounds, table.previous_tags)
        values = np.hstack([table.values(kept), history[kept]])
        index, ids, _ = number_features([values], values.shape, min_count)
        self._keys, self._singles = index.keys, index
        self._scales = np.ones(len(index))
        self.matrix = one_hot(ids, len(index), np.float64)
        if degree == 2:
            self._add_pairs(min_count)

    def _add_pairs(self, min_count: int) -> None:
        from scipy.sparse import csr_matrix, hstack

        singles = self.matrix
        lengths = np.diff(singles.indptr).astype(np.int64)
        lengths = lengths * (lengths - 1) // 2
        if lengths.sum() > MAX_PAIRS:
            raise EnsembleError(
                f"`degree = 2` would make {lengths.sum():,} pairs of features; the "
                f"limit is {MAX_PAIRS:,}. Use fewer features, or `degree = 1`."
            )
        bounds = bounds_of(lengths)
        keys = _pair_keys(self._keys[singles.indices], singles.indptr, bounds)
        ids, firsts = number_keys(keys)
        frequent = np.bincount(ids, minlength=len(firsts)) >= min_count
        self._keys = np.concatenate([self._keys, keys[firsts[frequent]]])
        del keys
        kept = frequent[ids]
        pairs = csr_matrix(
            (
                np.full(kept.sum(), np.sqrt(2)),
                (np.cumsum(frequent, dtype=np.int32) - 1)[ids[kept]],
                bounds_of(kept)[bounds],
            ),
            shape=(len(lengths), frequent.sum()),
        )
        self.matrix = hstack([np.sqrt(3) * singles, pairs], format="csr")
        self._scales = np.sqrt(np.repeat([3, 2], [len(self._singles), pairs.shape[1]]))

    @property
    def learnable(self) -> bool:
        """scikit-learn refuses a single class, and a matrix without columns."""
        return len(self.seen) > 1 and self.matrix.shape[1] > 0

    def by_tag(self, classifier: Any) -> list[Output]:
        """Fit a linear classifier, and return an output for each tag."""
        outputs: list[Output] = [(None, NEVER)] * len(self.tags)
        if not self.learnable:
            outputs[np.bincount(self.gold).argmax()] = (None, 0.0)
            return outputs
        classifier.fit(self.matrix, self.gold)
        weights, intercepts = classifier.coef_, classifier.intercept_
        if len(self.seen) == 2:  # one row, which is positive for the second class
            weights = np.vstack([-weights, weights]) / 2
            intercepts = np.hstack([-intercepts, intercepts]) / 2
        for tag, row, intercept in zip(self.seen, weights, intercepts, strict=True):
            outputs[tag] = row, intercept
        return outputs

    def tagger(
        self, outputs: Iterable[Output], decoding: Decoding, negligible: float
    ) -> LinearTagger | StepwiseTagger:
        """Weights no larger than `negligible` are dropped."""
        if decoding.previous_tags or decoding.degree > 1 or decoding.pairwise:
            return StepwiseTagger(
                self.tags, self._sparse(outputs, negligible), decoding
            )
        weights = np.zeros((len(self._keys), len(self.tags)), dtype=np.float32)
        bias = np.empty(len(self.tags), dtype=np.float32)
        for tag, (row, intercept) in enumerate(outputs):
            weights[:, tag], bias[tag] = 0 if row is None else row, intercept
        no_preference = np.zeros((len(self.tags), len(self.tags)), dtype=np.float32)
        lattice = Lattice(self.tags, no_preference, decoding.temperature)
        return LinearTagger.compacted(self._singles, weights, bias, lattice, negligible)

    def _sparse(self, outputs: Iterable[Output], negligible: float) -> SparseWeights:
        features, values, bias = [], [], []
        for row, intercept in outputs:
            scaled = np.zeros(0) if row is None else row * self._scales
            features.append((np.abs(scaled) > negligible).nonzero()[0])
            values.append(scaled[features[-1]].astype(np.float16))
            bias.append(intercept)
        joined = np.concatenate(features)
        order = np.argsort(joined, kind="stable")
        counts = np.bincount(joined, minlength=len(self._keys))
        kept = counts > 0
        # A pair is looked up only if its halves are known.
        kept[: len(self._singles)] = True
        return SparseWeights(
            self._keys[kept],
            bounds_of(counts[kept]),
            owners_of(bounds_of([len(each) for each in features]))[order],
            np.concatenate(values)[order].astype(np.float32),
            np.array(bias, dtype=np.float32),
        )


def tag_history(tags: Ints, sentence_bounds: Ints, count: int) -> Keys:
    """(tokens, count): the columns of earlier tags, as a `StepwiseTagger` sees them."""
    tokens = np.arange(len(tags))
    earlier = tokens[:, None] - np.arange(1, count + 1)
    starts = sentence_bounds[owners_of(sentence_bounds)]
    values = tags.take(earlier, mode="clip").astype(np.int64) + 1
    return np.where(earlier >= starts[:, None], values, EDGE)


@compiled_with_arrays
def _pair_keys(keys: Keys, key_bounds: Ints, pair_bounds: Ints) -> Keys:
    pairs = np.empty(pair_bounds[-1], dtype=np.int64)
    count = 0
    for row in range(len(key_bounds) - 1):
        for second in range(key_bounds[row], key_bounds[row + 1]):
            for first in range(key_bounds[row], second):
                pairs[count] = mix(keys[first], keys[second])
                count += 1
    return pairs
