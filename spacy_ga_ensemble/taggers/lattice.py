"""The best valid tag sequence through per-token scores, and how sure it is."""

from typing import Any, NamedTuple

import numpy as np

from spacy_ga_ensemble.core.arrays import Doubles, Floats, Ints, Mask, bounds_of
from spacy_ga_ensemble.core.compiled import compiled
from spacy_ga_ensemble.core.spans import Spans
from spacy_ga_ensemble.core.storage import State, checked_array, checked_labels, require
from spacy_ga_ensemble.core.tags import TagSet

_IMPOSSIBLE = np.float32(-1e30)
# Keeps every valid path's probability above zero, whatever the scores.
_LOWEST_LOG = -60.0
_LEAST_SHARE = 1e-30
# A tag this far below the one on the best path adds next to nothing to a probability.
_NEGLIGIBLE_LOG = -10.0


class Steps(NamedTuple):
    """The valid transitions: tag `t` may follow `earlier[bounds[t]:bounds[t + 1]]`.

    BILOU forbids two thirds of all pairs, so loops over these are much faster than
    loops over a matrix.
    """

    earlier: Ints
    bounds: Ints

    @classmethod
    def of(cls, tags: TagSet) -> "Steps":
        earlier = tags.allowed.T.nonzero()[1]
        return cls(earlier.astype(np.int32), bounds_of(tags.allowed.sum(axis=0)))


class Lattice:
    """Decodes scores with one weight for each valid transition.

    `transitions` is (tags, tags), from the row's tag to the column's. A sentence
    starts after an `O` and ends before one. Scores divided by `temperature` are read
    as log-potentials for the confidence.
    """

    def __init__(self, tags: TagSet, transitions: Floats, temperature: float) -> None:
        self.tags = tags
        self.transitions = transitions.astype(np.float32, order="C")
        self.temperature = temperature
        weights, scale = self.transitions.T[tags.allowed.T], 1 / temperature
        # What `decode_scores` takes after the scores and their sentences.
        self._arrays: tuple[Any, ...] = (
            *Steps.of(tags),
            *(weights, potentials_of(weights, scale), scale),
            *(tags.label_ids, tags.opens, tags.closes),
        )

    @classmethod
    def of_steps(cls, tags: TagSet, weights: Floats, temperature: float) -> "Lattice":
        """From one weight for each of the `Steps`."""
        transitions = np.zeros((len(tags), len(tags)), dtype=np.float32)
        transitions.T[tags.allowed.T] = weights
        return cls(tags, transitions, temperature)

    def decode(self, scores: Floats, sentence_bounds: Ints) -> Spans:
        """Entities, with their probabilities, from (tokens, tags) scores."""
        rows, confidence = decode_scores(scores, sentence_bounds, *self._arrays)
        return Spans(self.tags.labels, rows, confidence)

    def to_state(self) -> State:
        return {
            "labels": self.tags.labels,
            "scheme": self.tags.scheme,
            "transitions": self.transitions,
            "temperature": self.temperature,
        }

    @classmethod
    def from_state(cls, state: State) -> "Lattice":
        tags = TagSet(checked_labels(state), state["scheme"])
        shape = (len(tags), len(tags))
        transitions = checked_array(state, "transitions", np.float32, shape)
        require(0 < state["temperature"] < np.inf, "the temperature is out of range")
        return cls(tags, transitions, float(state["temperature"]))


@compiled
def viterbi(
    scores: Floats, earlier: Ints, bounds: Ints, weights: Floats, path: Ints
) -> None:
    """Write one sentence's best tags to `path`."""
    length, tag_count = scores.shape
    best = np.empty((length + 1, tag_count), dtype=np.float32)
    best[0] = _IMPOSSIBLE
    best[0, 0] = 0
    for token in range(length):
        # Relative to O, so that float32 stays exact enough in an endless sentence.
        shift = best[token, 0]
        for tag in range(tag_count):
            top = _IMPOSSIBLE
            for step in range(np.uint32(bounds[tag]), np.uint32(bounds[tag + 1])):
                top = max(top, best[token, np.uint32(earlier[step])] + weights[step])
            best[token + 1, tag] = top - shift + scores[token, tag]
    # Finding the way back again is cheaper than recording it for every tag.
    tag = 0
    for token in range(length, 0, -1):
        top, came_from = np.float32(-np.inf), 0
        for step in range(bounds[tag], bounds[tag + 1]):
            reached = best[token, earlier[step]] + weights[step]
            if reached > top:
                top, came_from = reached, earlier[step]
        tag = path[token - 1] = came_from


@compiled
def potentials_of(scores: Floats, scale: float) -> Doubles:
    return np.exp(np.maximum((scores - scores.max()) * scale, _LOWEST_LOG))


@compiled
def forward_backward(
    scores: Floats,
    scale: float,
    earlier: Ints,
    bounds: Ints,
    potentials: Doubles,
    best_path: Ints,
) -> tuple[Doubles, Doubles, Doubles]:
    """For one sentence: `(forward, emitted, backward)`, each (tokens + 2, tags).

    Row `i + 1` is token `i`, between the edges. A tag's probability is
    `forward * backward`; a step's is `forward[i] * potential * emitted[i + 1] *
    backward[i + 1]`.

    Tags far below those of `best_path` are skipped. Training gives an empty one: the
    paths that it skipped would get no gradient, and could grow until they won.
    """
    length, tag_count = scores.shape
    forward = np.zeros((length + 2, tag_count))
    emitted = np.zeros((length + 2, tag_count))
    backward = np.zeros((length + 2, tag_count))
    forward[0, 0] = emitted[length + 1, 0] = backward[length + 1, 0] = 1.0
    for token in range(length):
        top = scores[token, 0]
        for tag in range(tag_count):
            top = max(top, scores[token, tag])
        least = -np.inf
        if len(best_path):
            least = scores[token, best_path[token]] + _NEGLIGIBLE_LOG / scale
        for tag in range(tag_count):
            if scores[token, tag] > least or tag == 0:
                gap = (scores[token, tag] - top) * scale
                emitted[token + 1, tag] = np.exp(np.float32(max(gap, _LOWEST_LOG)))
    for row in range(1, length + 2):
        total = 0.0
        for tag in range(tag_count):
            if emitted[row, tag] == 0:
                continue
            arriving = 0.0
            for step in range(np.uint32(bounds[tag]), np.uint32(bounds[tag + 1])):
                source = np.uint32(earlier[step])
                arriving += forward[row - 1, source] * potentials[step]
            if arriving < _LEAST_SHARE**4 and tag != 0:
                emitted[row, tag] = 0
            forward[row, tag] = arriving * emitted[row, tag]
            total += forward[row, tag]
        inverse = 1 / total
        for tag in range(tag_count):
            forward[row, tag] *= inverse
            emitted[row, tag] *= inverse
        forward[row, 0] = max(forward[row, 0], _LEAST_SHARE)
    for row in range(length + 1, 0, -1):
        for tag in range(tag_count):
            onward = emitted[row, tag] * backward[row, tag]
            if onward == 0:
                continue
            for step in range(np.uint32(bounds[tag]), np.uint32(bounds[tag + 1])):
                backward[row - 1, np.uint32(earlier[step])] += potentials[step] * onward
    return forward, emitted, backward


@compiled
def step_between(earlier: Ints, bounds: Ints, first: int, second: int) -> int:
    """The position of a valid transition."""
    step = bounds[second]
    while step < bounds[second + 1] - 1 and earlier[step] != first:
        step += 1
    return step


@compiled
def decode_scores(
    scores: Floats,
    sentence_bounds: Ints,
    earlier: Ints,
    bounds: Ints,
    weights: Floats,
    potentials: Doubles,
    scale: float,
    label_ids: Ints,
    opens: Mask,
    closes: Mask,
) -> tuple[Ints, Floats]:
    rows = np.empty((len(scores), 3), dtype=np.int32)
    confidence = np.empty(len(scores), dtype=np.float32)
    tags = np.empty(len(scores), dtype=np.int32)
    count = 0
    for sentence in range(len(sentence_bounds) - 1):
        start, end = sentence_bounds[sentence], sentence_bounds[sentence + 1]
        path = tags[start:end]
        viterbi(scores[start:end], earlier, bounds, weights, path)
        if not path.any():
            continue
        forward, emitted, backward = forward_backward(
            scores[start:end], scale, earlier, bounds, potentials, path
        )
        reached = 0.0
        for token in range(end - start):
            tag, before = path[token], path[token - 1] if token else 0
            if tag == 0:
                continue
            if opens[tag] or closes[before] or label_ids[before] != label_ids[tag]:
                rows[count, 0], rows[count, 2] = start + token, label_ids[tag]
                reached = forward[token + 1, tag]
                count += 1
            else:
                step = step_between(earlier, bounds, before, tag)
                reached *= potentials[step] * emitted[token + 1, tag]
            rows[count - 1, 1] = start + token + 1
            confidence[count - 1] = min(reached * backward[token + 1, tag], 1.0)
    return rows[:count].copy(), confidence[:count].copy()
