"""The gradient of a CRF's loss: what it expects, less what is right."""

import numpy as np

from spacy_ga_ensemble.core.arrays import Floats, Ints, longest_of
from spacy_ga_ensemble.core.compiled import compiled
from spacy_ga_ensemble.learners.sampling import tag_at
from spacy_ga_ensemble.taggers.forward_backward import (
    Passes,
    Potentials,
    forward_backward,
)
from spacy_ga_ensemble.taggers.steps import DIAGONALS, PAD, Steps, row_of_step

_NEGLIGIBLE_CHANCE = 1e-8  # smaller ones would become slow, subnormal floats
_NEGLIGIBLE_ENDER = 1e-5


def lattice_gradients(
    scores: Floats, gold: Ints, sentence_bounds: Ints, steps: Steps, weights: Floats
) -> tuple[Floats, Floats]:
    """Those of the (tokens, tags) scores, and of the steps' weights."""
    potentials = Potentials.of(steps, weights)
    passes = Passes.of(longest_of(sentence_bounds), scores.shape[1], potentials)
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
