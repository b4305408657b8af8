"""AdaGrad for the feature embeddings and tag transitions of the neural learners.

`pace` scales the learning rates, and falls from 1 to 0 over the training.
"""

from typing import NamedTuple

import numpy as np

from spacy_ga_ensemble.core.arrays import Doubles, Floats, Halves, Ints
from spacy_ga_ensemble.core.compiled import compiled
from spacy_ga_ensemble.core.tags import TagSet
from spacy_ga_ensemble.features.index import FeatureIndex
from spacy_ga_ensemble.learners.table import TrainingTable
from spacy_ga_ensemble.learners.useful_rows import useful_rows
from spacy_ga_ensemble.taggers.steps import Steps

_EMBEDDING_RATE, _STEP_RATE = 0.07, 0.1
_FIRST_HISTORY = 0.1
_NEGLIGIBLE_SHARE = 0.02  # about half of the features, for no loss on dev sets


class Layer(NamedTuple):
    weights: Floats
    history: Floats  # AdaGrad's sum of squared gradients, for each row, tag or step


def new_layer(weights: Floats | Doubles, shape: int | tuple[int, ...]) -> Layer:
    history = np.full(shape, _FIRST_HISTORY, dtype=np.float32)
    return Layer(weights.astype(np.float32, copy=False), history)


def final_embeddings(
    table: TrainingTable, embeddings: Layer, dropout: float
) -> tuple[FeatureIndex, Halves]:
    """The features that are worth saving, and their rows."""
    kept = useful_rows(embeddings.weights, table.counts, _NEGLIGIBLE_SHARE)
    # Dropout trained the embeddings on only this share of each token's features.
    scaled = embeddings.weights[kept] * (1 - dropout)
    return table.index.keep(kept), scaled.astype(np.float16)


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
