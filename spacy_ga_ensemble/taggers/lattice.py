"""The best valid tag sequence through per-token scores, and how sure it is."""

from functools import cached_property

import numpy as np

from spacy_ga_ensemble.core.arrays import Floats, Ints, longest_of
from spacy_ga_ensemble.core.compiled import compiled
from spacy_ga_ensemble.core.rooms import Rooms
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
_SHORT_TOKENS = 64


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
        self._rooms: Rooms[tuple[Floats, Passes, Ints]] = Rooms()

    @classmethod
    def of_steps(cls, tags: TagSet, weights: Floats, temperature: float) -> "Lattice":
        """From weights as `Steps` lays them out."""
        return cls(tags, Steps.of(tags).transitions(tags, weights), temperature)

    @cached_property
    def _model(self) -> tuple[Potentials, Steps, Floats, Floats, np.float32, Ints]:
        tags, steps, scale = self.tags, Steps.of(self.tags), 1 / self.temperature
        weights = steps.weights(tags, self.transitions)
        roles = np.array([tags.label_ids, tags.opens, tags.closes], dtype=np.int32)
        potentials = Potentials.of(steps, weights, scale)
        return (
            potentials,
            steps,
            weights,
            steps.ranges(weights),
            np.float32(scale),
            roles,
        )

    def decode(self, scores: Floats, sentence_bounds: Ints) -> Spans:
        """Entities, with their probabilities, from (tokens, tags) scores."""
        is_short = len(scores) <= _SHORT_TOKENS
        if is_short:
            room = self._rooms.take(lambda: self._room(_SHORT_TOKENS))
        else:
            room = self._room(longest_of(sentence_bounds))
        rows = np.empty((len(scores), 3), dtype=np.int32)
        confidence = np.empty(len(scores), dtype=np.float32)
        count = _decode(scores, sentence_bounds, *self._model, *room, rows, confidence)
        if is_short:
            self._rooms.give_back(room)
        return Spans(self.tags.labels, rows[:count].copy(), confidence[:count].copy())

    def _room(self, tokens: int) -> tuple[Floats, Passes, Ints]:
        best = room_for_viterbi(tokens, len(self.tags))
        passes = Passes.of(tokens, len(self.tags), self._model[0])
        return best, passes, np.empty(tokens, dtype=np.int32)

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
    potentials: Potentials,
    steps: Steps,
    weights: Floats,
    ranges: Floats,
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
