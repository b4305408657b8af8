"""The best valid tag sequence through per-token scores, and how sure it is."""

from functools import cached_property

import numpy as np

from spacy_ga_ensemble.core.arrays import Floats, Ints, longest_of
from spacy_ga_ensemble.core.compiled import compiled
from spacy_ga_ensemble.core.spans import Spans
from spacy_ga_ensemble.core.storage import State, checked_array, checked_labels, require
from spacy_ga_ensemble.core.tags import TagSet
from spacy_ga_ensemble.taggers.forward_backward import (
    Passes,
    Potentials,
    forward_backward,
)
from spacy_ga_ensemble.taggers.steps import PAD, Steps, row_of_step
from spacy_ga_ensemble.taggers.viterbi import room_for_viterbi, viterbi

_LABEL, _OPENS, _CLOSES = range(3)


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
        self._steps = Steps.of(tags)
        self._weights = self._steps.weights(tags, self.transitions)
        self._ranges = self._steps.ranges(self._weights)
        self._roles = np.array([tags.label_ids, tags.opens, tags.closes], np.int32)

    @classmethod
    def of_steps(cls, tags: TagSet, weights: Floats, temperature: float) -> "Lattice":
        """From weights as `Steps` lays them out."""
        return cls(tags, Steps.of(tags).transitions(tags, weights), temperature)

    @cached_property
    def _potentials(self) -> Potentials:
        return Potentials.of(self._steps, self._weights, 1 / self.temperature)

    def decode(self, scores: Floats, sentence_bounds: Ints) -> Spans:
        """Entities, with their probabilities, from (tokens, tags) scores."""
        size = longest_of(sentence_bounds), scores.shape[1]
        rows = np.empty((len(scores), 3), dtype=np.int32)
        confidence = np.empty(len(scores), dtype=np.float32)
        count = _decode(
            scores,
            sentence_bounds,
            self._steps,
            self._weights,
            self._ranges,
            self._potentials,
            np.float32(1 / self.temperature),
            self._roles,
            room_for_viterbi(*size),
            Passes.of(*size, self._potentials),
            np.empty(size[0], dtype=np.int32),
            rows,
            confidence,
        )
        return Spans(self.tags.labels, rows[:count].copy(), confidence[:count].copy())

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
def _decode(
    scores: Floats,
    sentence_bounds: Ints,
    steps: Steps,
    weights: Floats,
    ranges: Floats,
    potentials: Potentials,
    scale: np.float32,
    roles: Ints,
    best: Floats,
    passes: Passes,
    tags: Ints,
    rows: Ints,
    confidence: Floats,
) -> int:
    count = 0
    for sentence in range(len(sentence_bounds) - 1):
        start, end = sentence_bounds[sentence], sentence_bounds[sentence + 1]
        own, path = scores[start:end], tags[: end - start]
        viterbi(own, steps, weights, ranges, best, path)
        reached, is_summed = 0.0, False
        for token in range(len(path)):
            tag, before = path[token], path[token - 1] if token else 0
            if tag == 0:
                continue
            if not is_summed:
                forward_backward(own, scale, steps, potentials, path, passes)
                is_summed = True
            label = roles[_LABEL, tag]
            if (
                roles[_OPENS, tag]
                or roles[_CLOSES, before]
                or roles[_LABEL, before] != label
            ):
                rows[count, 0], rows[count, 2] = start + token, label
                reached = passes.forward[token + 1, PAD + tag]
                count += 1
            else:
                potential = potentials.onward[
                    row_of_step(steps, weights, before, tag), tag
                ]
                reached *= potential * passes.emitted[token + 1, PAD + tag]
            rows[count - 1, 1] = start + token + 1
            chance = reached * passes.backward[token + 1, PAD + tag]
            confidence[count - 1] = chance if chance < 1 else 1.0
    return count
