"""Boosted trees that tag from left to right, seeing their own earlier tags."""

import math
from typing import ClassVar, Self

import numpy as np

from spacy_ga_ensemble.core.arrays import Doubles, Floats, Ints, Keys, Mask
from spacy_ga_ensemble.core.compiled import compiled_with_arrays
from spacy_ga_ensemble.core.spans import Spans
from spacy_ga_ensemble.core.storage import State, checked_labels, require
from spacy_ga_ensemble.core.tags import TagSet
from spacy_ga_ensemble.taggers.forest import Forest, tally_votes
from spacy_ga_ensemble.taggers.tagger import TAGGERS

BEFORE_SENTENCE = -1  # the previous tag of a sentence's first token

_BEAM = 4
# Added to each share of the vote, so that a tag which no tree chose stays possible.
_FLOOR = 0.1
# A sequence this many nats behind the best is dropped. After a unanimous vote that
# is all but one, so the beam costs time only where the trees disagree.
_BEHIND = 2.0


@TAGGERS.register("boosted_trees")
class BoostedTagger:
    """The forest's columns are the features, then the tags 1, 2, ... tokens back."""

    kind: ClassVar[str] = "boosted_trees"

    def __init__(self, forest: Forest, tags: TagSet) -> None:
        self.forest = forest
        self.tags = tags

    @property
    def labels(self) -> tuple[str, ...]:
        return self.tags.labels

    def predict(self, values: Keys, sentence_bounds: Ints) -> Spans:
        forest = self.forest
        longest = np.diff(sentence_bounds).max(initial=0)
        tags = np.empty(len(values), dtype=np.int32)
        shares = np.empty(len(values), dtype=np.float32)
        _decode(
            values,
            sentence_bounds,
            forest.tests,
            forest.values,
            forest.numeric,
            forest.roots,
            forest.votes / forest.votes.sum(),
            self.tags.allowed,
            np.empty(len(forest.numeric), dtype=np.int64),
            np.empty(len(self.tags)),
            np.empty((longest, _BEAM, 2), dtype=np.int32),
            np.empty((longest + 1, _BEAM, 2)),
            tags,
            shares,
        )
        spans = self.tags.decode(tags, sentence_bounds)
        return Spans(spans.labels, spans.rows, _lowest(shares, spans))

    def to_state(self) -> State:
        return {
            "labels": self.tags.labels,
            "scheme": self.tags.scheme,
            "forest": self.forest.to_state(),
        }

    @classmethod
    def from_state(cls, state: State, column_count: int) -> Self:
        tags = TagSet(checked_labels(state), state["scheme"])
        forest = Forest.from_state(state["forest"], len(tags))
        require(len(forest.numeric) >= column_count, "the trees lack some columns")
        return cls(forest, tags)


def _lowest(shares: Floats, spans: Spans) -> Floats:
    """A span's confidence is the lowest share of the vote among its tokens."""
    padded = np.pad(np.minimum(shares, 1), (0, 1))
    return np.minimum.reduceat(padded, spans.rows[:, :2].ravel())[::2].copy()


@compiled_with_arrays
def _decode(
    values: Keys,
    sentence_bounds: Ints,
    tests: Ints,
    branch_values: Keys,
    numeric: Mask,
    roots: Ints,
    votes: Doubles,
    allowed: Mask,
    row: Keys,
    tally: Doubles,
    steps: Ints,
    scores: Doubles,
    tags: Ints,
    shares: Floats,
) -> None:
    """Beam search over valid sequences, by the product of their shares of the vote.

    For each place in the beam, best first, `steps[i]` has token i's tag and the place
    that it continues; `scores[i + 1]` has the sequence's score and that tag's share.
    """
    feature_count = values.shape[1]
    previous = row[feature_count:]
    for sentence in range(len(sentence_bounds) - 1):
        start = sentence_bounds[sentence]
        length = sentence_bounds[sentence + 1] - start
        scores[0, 0, 0], size = 0.0, 1
        for i in range(length):
            for column in range(feature_count):
                row[column] = values[start + i, column]
            found = 0
            for place in range(size):
                if scores[i, place, 0] < scores[i, 0, 0] - _BEHIND:
                    break
                if place == 0 or len(previous):
                    _trace(steps, i, place, previous)
                    tally_votes(tests, branch_values, numeric, roots, votes, row, tally)
                before = steps[i - 1, place, 0] if i else 0
                for tag in range(len(tally)):
                    if allowed[before, tag] and (i < length - 1 or allowed[tag, 0]):
                        found = _offer(steps, scores, i, found, place, tag, tally[tag])
            size = found
        place = 0
        for i in range(length - 1, -1, -1):
            tags[start + i] = steps[i, place, 0]
            shares[start + i] = scores[i + 1, place, 1]
            place = steps[i, place, 1]


@compiled_with_arrays
def _trace(steps: Ints, i: int, place: int, previous: Keys) -> None:
    """Write the tags before token `i` of the sequence at `place`, the latest first."""
    for back in range(len(previous)):
        previous[back] = BEFORE_SENTENCE
        if back < i:
            previous[back] = steps[i - 1 - back, place, 0]
            place = steps[i - 1 - back, place, 1]


@compiled_with_arrays
def _offer(
    steps: Ints, scores: Doubles, i: int, size: int, place: int, tag: int, share: float
) -> int:
    """Put a sequence in token `i`'s beam if it is good enough, and return the size."""
    score = scores[i, place, 0] + math.log(share + _FLOOR)
    if size == _BEAM and score <= scores[i + 1, size - 1, 0]:
        return size
    at = min(size, _BEAM - 1)
    while at and scores[i + 1, at - 1, 0] < score:
        for part in range(2):
            steps[i, at, part] = steps[i, at - 1, part]
            scores[i + 1, at, part] = scores[i + 1, at - 1, part]
        at -= 1
    steps[i, at, 0], steps[i, at, 1] = tag, place
    scores[i + 1, at, 0], scores[i + 1, at, 1] = score, share
    return min(size + 1, _BEAM)
