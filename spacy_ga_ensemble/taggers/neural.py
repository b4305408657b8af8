"""A CRF over one hidden layer, which finds feature combinations for itself.

The layer is the sum of the features' embeddings. It is trained by AdaGrad on the
softmax-margin loss of Gimpel & Smith (2010).
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from spacy_ga_ensemble.core.arrays import Floats, Ints, longest_of
from spacy_ga_ensemble.core.batch import Batch
from spacy_ga_ensemble.core.compiled import add_rows, compiled
from spacy_ga_ensemble.core.storage import State, checked_array
from spacy_ga_ensemble.features.feature_set import FeatureIndex
from spacy_ga_ensemble.taggers.gradients import (
    Layer,
    add_step_gradient,
    final_embeddings,
    new_embeddings,
    new_layer,
    new_transitions,
    update_embeddings,
    update_transitions,
    write_tag_gradient,
)
from spacy_ga_ensemble.taggers.lattice import (
    PAD,
    Lattice,
    Passes,
    Potentials,
    Steps,
    forward_backward,
    write_potentials,
)
from spacy_ga_ensemble.taggers.learner import (
    Epoch,
    TrainingTable,
    cut_short,
    drop_features,
    epochs_over,
    handicap,
    tag_at,
)
from spacy_ga_ensemble.taggers.settings import NeuralCrfSettings
from spacy_ga_ensemble.taggers.tagger import SummingTagger, write_sums

_OUTPUT_RATE = 0.05
_HIDDEN_BIAS = 0.1  # so that every unit is active, and learns, at the start
_SENTENCES_PER_STEP_UPDATE = 8
# Most tokens are soon right by a wide margin, and need no update.
_NEGLIGIBLE_ERROR = 0.01


@dataclass(frozen=True, eq=False)
class NeuralTagger(SummingTagger, kind="neural"):
    """The sums are a hidden layer."""

    output: Floats  # (width + 1, tags), with the bias last

    def scores(self, sums: Floats, first: int, batch: Batch) -> Floats:
        return tag_scores(sums, first, self.output)

    def to_state(self) -> State:
        own = {"embeddings": self.weights, "bias": self.bias, "output": self.output}
        return super().to_state() | own

    @classmethod
    def from_state(cls, state: State, column_count: int) -> Self:
        lattice = Lattice.from_state(state["lattice"])
        index = FeatureIndex.from_state(state, column_count)
        bias = checked_array(state, "bias", np.float32, (None,))
        shape = (len(index), len(bias))
        embeddings = checked_array(state, "embeddings", np.float16, shape)
        shape = (len(bias) + 1, len(lattice.tags))
        output = checked_array(state, "output", np.float32, shape)
        return cls(index, embeddings, bias, lattice, output)


def tag_scores(sums: Floats, first: int, output: Floats) -> Floats:
    """The output layer over the rectified hidden units, which start at `first`."""
    scores = np.empty((len(sums), output.shape[1]), dtype=np.float32)
    buffers = np.empty(len(output), np.int32), np.empty(len(output), np.float32)
    write_tag_scores(sums, first, output, *buffers, scores)
    return scores


@compiled
def write_tag_scores(
    sums: Floats,
    first: int,
    output: Floats,
    active: Ints,
    levels: Floats,
    scores: Floats,
) -> None:
    for token in range(len(sums)):
        for tag in range(output.shape[1]):
            scores[token, tag] = output[-1, tag]
        count = 0
        for unit in range(len(output) - 1):
            level = sums[token, np.uint32(first + unit)]
            active[count], levels[count] = unit, level
            count += level > 0
        add_rows(scores, token, output, active, levels, count)


class NeuralCrf(NeuralCrfSettings):
    def fit(self, table: TrainingTable, seed: int) -> NeuralTagger:
        tags, gold = table.tags(self.scheme)
        ids, steps = table.ids, Steps.of(tags)
        random = np.random.default_rng(seed)
        embeddings = new_embeddings(table, self.width)
        shape = (self.width + 1, len(tags))
        output = new_layer(random.normal(0, self.width**-0.5, shape), len(tags))
        transitions = new_transitions(steps, tags)
        bias = np.full(self.width, _HIDDEN_BIAS, dtype=np.float32)
        settings = float(self.margin), float(self.miss_margin), float(self.dropout)
        bounds = cut_short(table.sentence_bounds, gold)
        longest = longest_of(bounds)
        potentials = Potentials.of(steps, transitions.weights)
        passes = Passes.of(longest, len(tags))
        buffers = _Buffers.of(longest, ids.shape[1], self.width, transitions.weights)
        model = bias, embeddings, output, transitions, potentials
        for epoch in epochs_over(bounds, self.epochs, random):
            _train(epoch, ids, gold, bounds, steps, *model, passes, buffers, *settings)
        return NeuralTagger(
            *final_embeddings(table, embeddings, self.dropout),
            bias,
            Lattice.of_steps(tags, transitions.weights, self.temperature),
            output.weights,
        )


class _Buffers(NamedTuple):
    """For the work on one sentence."""

    kept: Ints
    hidden: Floats
    scores: Floats
    listed: Ints
    of_units: Floats
    of_tags: Floats
    of_steps: Floats

    @classmethod
    def of(cls, tokens: int, columns: int, width: int, steps: Floats) -> "_Buffers":
        return cls(
            kept=np.zeros((tokens, columns), np.int32),
            hidden=np.zeros((tokens, width), np.float32),
            scores=np.zeros((tokens, steps.shape[1]), np.float32),
            listed=np.zeros(max(columns, width), np.int32),
            of_units=np.zeros(width, np.float32),
            of_tags=np.zeros(steps.shape[1], np.float32),
            of_steps=np.zeros_like(steps),
        )


@compiled
def _train(
    epoch: Epoch,
    ids: Ints,
    gold: Ints,
    sentence_bounds: Ints,
    steps: Steps,
    bias: Floats,
    embeddings: Layer,
    output: Layer,
    transitions: Layer,
    potentials: Potentials,
    passes: Passes,
    buffers: _Buffers,
    margin: float,
    miss_margin: float,
    dropout: float,
) -> None:
    kept, _, _, listed, of_units, of_tags, of_steps = buffers
    step_weights, unscaled = transitions.weights, np.float32(1)
    for turn in range(len(epoch.order)):
        sentence, pace = epoch.order[turn], 1 - epoch.progress[turn]
        start, end = sentence_bounds[sentence], sentence_bounds[sentence + 1]
        wanted, length = gold[start:end], end - start
        hidden, scores = buffers.hidden[:length], buffers.scores[:length]
        drop_features(ids[start:end], dropout, epoch.seed + turn, kept)
        write_sums(embeddings.weights, bias, kept[:length], listed, hidden)
        write_tag_scores(hidden, 0, output.weights, listed, of_units, scores)
        handicap(scores, wanted, margin, miss_margin)
        forward_backward(scores, unscaled, steps, potentials, wanted[:0], passes)
        was_wrong = False
        for token in range(length + 1):
            right, row = PAD + tag_at(wanted, token), token + 1
            error = 1 - passes.forward[row, right] * passes.backward[row, right]
            wrong = error > _NEGLIGIBLE_ERROR and token < length
            if wrong or was_wrong:
                add_step_gradient(
                    of_steps, passes, steps, step_weights, potentials, wanted, token
                )
            was_wrong = wrong
            if wrong:
                write_tag_gradient(of_tags, passes, wanted, token)
                _update_output(output, hidden[token], of_tags, of_units, pace)
                update_embeddings(embeddings, kept[token], of_units, pace)
        if turn % _SENTENCES_PER_STEP_UPDATE == 0:
            update_transitions(transitions, of_steps, pace)
            write_potentials(steps, step_weights, unscaled, potentials)


@compiled
def _update_output(
    output: Layer,
    hidden: Floats,
    tag_gradient: Floats,
    unit_gradient: Floats,
    pace: float,
) -> None:
    """Also writes the hidden units' gradient."""
    weights, history = output
    # Large activations make large steps, which make larger activations.
    size = np.float32(0)
    for unit in range(len(hidden)):
        size += hidden[unit] * hidden[unit] if hidden[unit] > 0 else np.float32(0)
        unit_gradient[unit] = 0
    damping = np.float64(size) / len(hidden) if size > len(hidden) else 1.0
    for tag in range(len(tag_gradient)):
        gradient = tag_gradient[tag]
        if -_NEGLIGIBLE_ERROR < 10 * gradient < _NEGLIGIBLE_ERROR:
            continue
        history[tag] += gradient * gradient * damping
        change = np.float32(_OUTPUT_RATE * pace * gradient / np.sqrt(history[tag]))
        weights[-1, tag] -= change
        for unit in range(len(hidden)):
            active = np.float32(hidden[unit] > 0)
            unit_gradient[unit] += active * gradient * weights[unit, tag]
            weights[unit, tag] -= active * change * hidden[unit]
