"""The labels that a word's vector suggests, learned from the training text's words.

Clusters keep little of a vector, and miss much of what tells a corpus's labels apart.
"""

import warnings

import numpy as np

from spacy_ga_ensemble.core.arrays import Doubles, Floats, Ints
from spacy_ga_ensemble.core.storage import State, checked_array, require
from spacy_ga_ensemble.core.tags import TagSet
from spacy_ga_ensemble.core.text import LabelledText
from spacy_ga_ensemble.features.codebook import ROWS_AT_ONCE, unit_rows

# The three likeliest labels, each with its probability; then the first more coarsely.
GUESS_FIELDS = ("guess1", "guess2", "guess3", "guess")

_RANKS = 3
_FINE_STEPS = (0.02, 0.08, 0.2, 0.4, 0.6, 0.8, 0.92)
_COARSE_STEPS = (0.6, 0.85)
# So low that training words are guessed little better than new ones. Members would
# otherwise trust the guesses too much.
_INVERSE_PENALTY = 3.0
_NEVER = -30.0


class LabelGuesser:
    """A logistic regression. `weights` is (width + 1, `O` and labels), bias last."""

    def __init__(self, weights: Floats) -> None:
        self._weights = weights

    @classmethod
    def fit(cls, data: LabelledText, vectors: Floats) -> "LabelGuesser":
        """`vectors` has a row for each distinct word, of zeros if it has no vector."""
        tag_set, words = TagSet(data.entities.labels), data.text.words.ids
        labels = tag_set.label_ids[tag_set.encode(data.entities, len(words))] + 1
        used = ~data.unknown & (np.count_nonzero(vectors, axis=1) > 0)[words]
        tokens = np.stack([words[used], labels[used]])
        (word, label), counts = np.unique(tokens, axis=1, return_counts=True)
        classes = max(len(data.entities.labels) + 1, _RANKS)
        weights = np.zeros((vectors.shape[1] + 1, classes), dtype=np.float32)
        weights[-1] = _NEVER
        if len(seen := np.unique(label)) > 1:
            # Each word counts once, since the words that need a guess are rare.
            shares = counts / np.bincount(word, counts)[word]
            weights[:, seen] = _regression(unit_rows(vectors[word]), label, shares)
        return cls(weights)

    def guesses(self, vectors: Floats) -> Ints:
        """(fields, words), and all 0 for a zero vector."""
        fields = np.empty((len(GUESS_FIELDS), len(vectors)), dtype=np.int32)
        for first in range(0, len(vectors), ROWS_AT_ONCE):
            rows = slice(first, first + ROWS_AT_ONCE)
            fields[:, rows] = self._guesses(unit_rows(vectors[rows]))
        return fields * vectors.any(axis=1)

    def _guesses(self, points: Floats) -> Ints:
        logits = points @ self._weights[:-1] + self._weights[-1]
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        labels = np.argsort(-odds, axis=1, kind="stable")[:, :_RANKS].T
        chances = np.take_along_axis(odds.T, labels, axis=0) / odds.sum(axis=1)
        steps = np.digitize(chances, _FINE_STEPS)
        fine = np.where(steps, labels * (len(_FINE_STEPS) + 1) + steps, 0)
        coarse = labels[0] * (len(_COARSE_STEPS) + 1)
        return 1 + np.vstack([fine, coarse + np.digitize(chances[0], _COARSE_STEPS)])

    def to_state(self) -> State:
        return {"weights": self._weights}

    @classmethod
    def from_state(cls, state: State, width: int) -> "LabelGuesser":
        weights = checked_array(state, "weights", np.float32, (width + 1, None))
        require(weights.shape[1] >= _RANKS, "the label guesser has too few labels")
        return cls(weights)


def _regression(points: Floats, labels: Ints, shares: Doubles) -> Floats:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression

    model = LogisticRegression(C=_INVERSE_PENALTY, max_iter=200)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        model.fit(points, labels, sample_weight=shares)
    weights = np.vstack([model.coef_.T, model.intercept_])
    # Of two classes, scikit-learn gives only the second's odds over the first.
    return np.pad(weights, ((0, 0), (1, 0))) if weights.shape[1] == 1 else weights
