"""A CRF over one hidden layer, which finds feature combinations for itself.

It is trained by AdaGrad on the softmax-margin loss of Gimpel & Smith (2010).
"""

from dataclasses import dataclass

import numpy as np

from spacy_ga_ensemble.core.arrays import Floats, Ints
from spacy_ga_ensemble.core.compiled import compiled
from spacy_ga_ensemble.core.errors import check_range
from spacy_ga_ensemble.core.tags import TagSet
from spacy_ga_ensemble.features.index import FeatureIndex
from spacy_ga_ensemble.learners.adagrad import (
    Layer,
    final_embeddings,
    new_layer,
    update_embeddings,
    update_transitions,
)
from spacy_ga_ensemble.learners.lattice_gradient import add_step_gradient
from spacy_ga_ensemble.learners.learner import TrainingTable
from spacy_ga_ensemble.learners.sampling import (
    Epoch,
    cut_short,
    drop_features,
    epochs_over,
    handicap,
    tag_at,
)
from spacy_ga_ensemble.taggers.lattice import (
    Lattice,
    Steps,
    forward_backward,
    potentials_of,
)
from spacy_ga_ensemble.taggers.neural import NeuralTagger
from spacy_ga_ensemble.taggers.summing import sum_rows, tag_scores

_OUTPUT_RATE = 0.05
_HIDDEN_BIAS = 0.1  # so that every unit is active, and learns, at the start
_SENTENCES_PER_STEP_UPDATE = 8
# Most tokens are soon right by a wide margin, and need no update.
_NEGLIGIBLE_ERROR = 0.01


@dataclass(frozen=True)
class NeuralSettings:
    epochs: int
    width: int
    margin: float
    miss_margin: float
    dropout: float
    scheme: str

    def __post_init__(self) -> None:
        check_range("epochs", self.epochs, 1)
        check_range("width", self.width, 1, 1024)
        check_range("margin", self.margin, 0, 10)
        check_range("miss_margin", self.miss_margin, 0, 10)
        check_range("dropout", self.dropout, 0, 0.9)
        TagSet((), self.scheme)

    @property
    def temperature(self) -> float:
        """Training with a margin spreads the scores, which would look too sure."""
        return 1 + self.margin / 2


@dataclass(frozen=True)
class NeuralCrf(NeuralSettings):
    def fit(self, table: TrainingTable, seed: int) -> NeuralTagger:
        tags = TagSet(table.entities.labels, self.scheme)
        gold = tags.encode(table.entities, len(table.values))
        index, ids = FeatureIndex.build(table.values)
        steps = Steps.of(tags)
        random = np.random.default_rng(seed)
        embeddings = new_layer(
            np.zeros((len(index), self.width), np.float32), len(index)
        )
        shape = (self.width + 1, len(tags))
        output = new_layer(random.normal(0, self.width**-0.5, shape), len(tags))
        transitions = new_layer(np.zeros(len(steps.earlier)), len(steps.earlier))
        bias = np.full(self.width, _HIDDEN_BIAS, dtype=np.float32)
        settings = float(self.margin), float(self.miss_margin), float(self.dropout)
        bounds = cut_short(table.sentence_bounds, gold)
        for epoch in epochs_over(bounds, self.epochs, random):
            _train(
                epoch,
                ids,
                gold,
                bounds,
                steps,
                bias,
                embeddings,
                output,
                transitions,
                *settings,
            )
        return NeuralTagger(
            *final_embeddings(index, embeddings, self.dropout),
            bias,
            Lattice.of_steps(tags, transitions.weights, self.temperature),
            output.weights,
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
    margin: float,
    miss_margin: float,
    dropout: float,
) -> None:
    potentials = potentials_of(transitions.weights, 1.0)
    tag_gradient = np.empty(len(output.history), dtype=np.float32)
    unit_gradient = np.empty((1, len(bias)), dtype=np.float32)
    step_gradient = np.zeros(len(potentials), dtype=np.float32)
    for turn, sentence in enumerate(epoch.order):
        start, end = sentence_bounds[sentence], sentence_bounds[sentence + 1]
        wanted, pace = gold[start:end], 1 - epoch.progress[turn]
        kept = drop_features(ids[start:end], dropout, epoch.seed + turn)
        hidden = sum_rows(embeddings.weights, bias, kept)
        scores = tag_scores(hidden, np.int64(0), output.weights)
        handicap(scores, wanted, margin, miss_margin)
        passes = forward_backward(
            scores, 1.0, steps.earlier, steps.bounds, potentials, wanted[:0]
        )
        forward, _, backward = passes
        was_wrong = False
        for token in range(end - start + 1):
            right, row = tag_at(wanted, token), token + 1
            error = 1 - forward[row, right] * backward[row, right]
            wrong = error > _NEGLIGIBLE_ERROR and token < end - start
            if wrong or was_wrong:
                add_step_gradient(
                    step_gradient, passes, steps, potentials, wanted, token
                )
            was_wrong = wrong
            if wrong:
                for tag in range(len(tag_gradient)):
                    tag_gradient[tag] = forward[row, tag] * backward[row, tag]
                tag_gradient[right] -= 1
                _update_output(
                    output, hidden[token], tag_gradient, unit_gradient[0], pace
                )
                update_embeddings(embeddings, kept[token], unit_gradient, pace)
        if turn % _SENTENCES_PER_STEP_UPDATE == 0:
            update_transitions(transitions, step_gradient, pace)
            potentials = potentials_of(transitions.weights, 1.0)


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
    unit_gradient[:] = 0
    # Large activations make large steps, which make larger activations.
    size = np.float32(0)
    for unit in range(len(hidden)):
        size += max(hidden[unit], np.float32(0)) ** 2
    damping = max(float(size) / len(hidden), 1.0)
    for tag, gradient in enumerate(tag_gradient):
        if abs(gradient) < _NEGLIGIBLE_ERROR / 10:
            continue
        history[tag] += gradient * gradient * damping
        change = np.float32(_OUTPUT_RATE * pace * gradient / np.sqrt(history[tag]))
        weights[-1, tag] -= change
        for unit in range(len(hidden)):
            active = np.float32(hidden[unit] > 0)
            unit_gradient[unit] += active * gradient * weights[unit, tag]
            weights[unit, tag] -= active * change * hidden[unit]
