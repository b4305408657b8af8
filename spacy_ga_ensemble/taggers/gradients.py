"""The gradient of a CRF's loss, and the optimisers that follow it.

The gradient is what the CRF expects, less what is right. AdaGrad trains the feature
embeddings and the tag transitions, and Adam a network. `pace` scales their learning
rates, and falls from 1 to 0 over the training.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from spacy_ga_ensemble.core.arrays import Doubles, Floats, Halves, Ints, longest_of
from spacy_ga_ensemble.core.compiled import compiled
from spacy_ga_ensemble.core.tags import TagSet
from spacy_ga_ensemble.features.feature_set import FeatureIndex
from spacy_ga_ensemble.taggers.lattice import (
    DIAGONALS,
    PAD,
    Passes,
    Potentials,
    Steps,
    forward_backward,
    row_of_step,
)
from spacy_ga_ensemble.taggers.learner import TrainingTable, tag_at, useful_rows

_EMBEDDING_RATE, _STEP_RATE = 0.07, 0.1
_FIRST_HISTORY = 0.1
_PARTS = (
    16  # in which embeddings are rounded, as a whole copy would set the peak memory
)
_NEGLIGIBLE_SHARE = 0.02  # about half of the features, for no loss on dev sets

# Adam's.
_WARM_UP_STEPS = 50
_MEAN_RATE, _SQUARE_RATE = 0.1, 0.01

_NEGLIGIBLE_CHANCE = 1e-8  # smaller ones would become slow, subnormal floats
_NEGLIGIBLE_ENDER = 1e-5


class Layer(NamedTuple):
    weights: Floats
    history: Floats  # AdaGrad's sum of squared gradients, for each row, tag or step


def new_layer(weights: Floats | Doubles, shape: int | tuple[int, ...]) -> Layer:
    history = np.full(shape, _FIRST_HISTORY, dtype=np.float32)
    return Layer(weights.astype(np.float32, copy=False), history)


def new_embeddings(table: TrainingTable, width: int) -> Layer:
    count = len(table.index)
    return new_layer(np.zeros((count, width), np.float32), count)


def final_embeddings(
    table: TrainingTable, embeddings: Layer, dropout: float
) -> tuple[FeatureIndex, Halves]:
    """The features that are worth saving, and their rows."""
    kept = useful_rows(embeddings.weights, table.counts, _NEGLIGIBLE_SHARE)
    # Dropout trained the embeddings on only this share of each token's features.
    rows = np.empty((kept.sum(), embeddings.weights.shape[1]), dtype=np.float16)
    parts = (np.array_split(each, _PARTS) for each in (rows, np.flatnonzero(kept)))
    for part, own in zip(*parts, strict=True):
        part[:] = embeddings.weights[own] * (1 - dropout)
    return table.index.keep(kept), rows


@compiled
def update_embeddings(
    embeddings: Layer, features: Ints, gradient: Floats, pace: float
) -> None:
    weights, history = embeddings
    size, rate = np.float32(0), np.float32(_EMBEDDING_RATE * pace)
    for unit in range(len(gradient)):
        size += gradient[unit] * gradient[unit]
    for i in range(len(features)):
        if features[i] >= 0:
            row = weights[features[i]]
            history[features[i]] += size
            scale = rate / np.sqrt(history[features[i]])
            for unit in range(len(gradient)):
                row[unit] -= scale * gradient[unit]


@compiled
def update_transitions(transitions: Layer, gradient: Floats, pace: float) -> None:
    """Also clears the gradient."""
    weights, history = transitions
    rate = np.float32(_STEP_RATE * pace)
    for row in range(len(weights)):
        for tag in range(weights.shape[1]):
            slope = gradient[row, tag]
            history[row, tag] += slope * slope
            weights[row, tag] -= rate * slope / np.sqrt(history[row, tag])
            gradient[row, tag] = 0


def new_transitions(steps: Steps, tags: TagSet) -> Layer:
    weights = steps.weights(tags)
    return new_layer(weights, weights.shape)


class Adam:
    """For dense weights. A warm-up stands in for its correction of early estimates."""

    def __init__(
        self, weights: Sequence[Floats], rate: float, decay: float = 0
    ) -> None:
        self._weights, self._rate, self._decay = weights, rate, decay
        self._moments = [np.zeros((2, *each.shape), np.float32) for each in weights]
        self._steps = 0

    def update(self, gradients: Iterable[Floats], pace: float) -> None:
        self._steps += 1
        rate = np.float32(self._rate * pace * min(self._steps / _WARM_UP_STEPS, 1))
        for weights, gradient, (mean, square) in zip(
            self._weights, gradients, self._moments, strict=True
        ):
            mean += _MEAN_RATE * (gradient - mean)
            square += _SQUARE_RATE * (gradient * gradient - square) + 1e-12
            weights -= rate * mean / np.sqrt(square)
            if self._decay:
                weights *= 1 - rate * self._decay


def dropout_mask(
    random: np.random.Generator, shape: tuple[int, ...], share: float
) -> Floats:
    draws = random.integers(256, size=shape, dtype=np.uint8)
    return (draws >= 256 * share) * np.float32(1 / (1 - share))


def lattice_gradients(
    scores: Floats, gold: Ints, sentence_bounds: Ints, steps: Steps, weights: Floats
) -> tuple[Floats, Floats]:
    """Those of the (tokens, tags) scores, and of the steps' weights."""
    potentials = Potentials.of(steps, weights)
    passes = Passes.of(longest_of(sentence_bounds), scores.shape[1])
    gradients = np.empty_like(scores), np.zeros_like(weights)
    _gradients(
        scores, gold, sentence_bounds, steps, weights, potentials, passes, *gradients
    )
    return gradients


@compiled
def _gradients(
    scores: Floats,
    gold: Ints,
    sentence_bounds: Ints,
    steps: Steps,
    weights: Floats,
    potentials: Potentials,
    passes: Passes,
    of_scores: Floats,
    of_steps: Floats,
) -> None:
    for sentence in range(len(sentence_bounds) - 1):
        start, end = sentence_bounds[sentence], sentence_bounds[sentence + 1]
        wanted = gold[start:end]
        forward_backward(
            scores[start:end], np.float32(1), steps, potentials, wanted[:0], passes
        )
        for token in range(end - start + 1):
            add_step_gradient(
                of_steps, passes, steps, weights, potentials, wanted, token
            )
        for token in range(end - start):
            write_tag_gradient(of_scores[start + token], passes, wanted, token)


@compiled
def write_tag_gradient(
    gradient: Floats, passes: Passes, gold: Ints, token: int
) -> None:
    """For a sentence's token, given what `forward_backward` found."""
    forward, backward = passes.forward[token + 1], passes.backward[token + 1]
    for tag in range(len(gradient)):
        chance = forward[PAD + tag] * backward[PAD + tag]
        gradient[tag] = chance * (chance > _NEGLIGIBLE_CHANCE)
    gradient[gold[token]] -= 1


@compiled
def add_step_gradient(
    gradient: Floats,
    passes: Passes,
    steps: Steps,
    weights: Floats,
    potentials: Potentials,
    gold: Ints,
    token: int,
) -> None:
    """For the step into a sentence's token, given what `forward_backward` found."""
    before, onward = passes.forward[token], potentials.onward
    emitted, backward = passes.emitted[token + 1], passes.backward[token + 1]
    for row in range(len(gradient) if token else DIAGONALS + 1):
        ender = PAD + steps.enders[row - DIAGONALS] if row >= DIAGONALS else 0
        if ender and token:
            is_likely = (
                before[ender] * passes.backward[token, ender] > _NEGLIGIBLE_ENDER
            )
            if not is_likely or before[ender] < passes.floors[token]:
                continue
        earlier, reached = before[0 if ender else PAD - row :], before[ender]
        for tag in range(gradient.shape[1]):
            arriving = (reached if ender else earlier[tag]) * onward[row, tag]
            chance = arriving * emitted[PAD + tag] * backward[PAD + tag]
            gradient[row, tag] += chance if chance > _NEGLIGIBLE_CHANCE else 0.0
    right = tag_at(gold, token)
    gradient[row_of_step(steps, weights, tag_at(gold, token - 1), right), right] -= 1
