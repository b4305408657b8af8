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
from spacy_ga_ensemble.taggers.steps import Steps, step_between

_NEGLIGIBLE_CHANCE = 1e-8  # smaller ones would become slow, subnormal floats
_NEGLIGIBLE_ENDER = 1e-5


def lattice_gradients(
    scores: Floats, gold: Ints, sentence_bounds: Ints, steps: Steps, weights: Floats
) -> tuple[Floats, Floats]:
    """Those of the (tokens, tags) scores, and of the steps' weights."""
    potentials = Potentials.of(steps, weights)
    passes = Passes.of(longest_of(sentence_bounds), scores.shape[1], potentials)
    gradients = np.empty_like(scores), np.zeros_like(weights)
    _gradients(scores, gold, sentence_bounds, steps, potentials, passes, *gradients)
    return gradients


@compiled
def _gradients(
    scores: Floats,
    gold: Ints,
    sentence_bounds: Ints,
    steps: Steps,
    potentials: Potentials,
    passes: Passes,
    of_scores: Floats,
    of_steps: Floats,
) -> None:
    for sentence in range(len(sentence_bounds) - 1):
        start, end = sentence_bounds[sentence], sentence_bounds[sentence + 1]
        wanted = gold[start:end]
        forward_backward(scores[start:end], 1.0, steps, potentials, wanted[:0], passes)
        for token in range(end - start + 1):
            add_step_gradient(of_steps, passes, steps, potentials, wanted, token)
        for token in range(end - start):
            write_tag_gradient(of_scores[start + token], passes, wanted, token)


@compiled
def write_tag_gradient(
    gradient: Floats, passes: Passes, gold: Ints, token: int
) -> None:
    """For a sentence's token, given what `forward_backward` found."""
    forward, backward = passes.forward[token + 1], passes.backward[token + 1]
    for tag in range(len(gradient)):
        chance = forward[tag] * backward[tag]
        gradient[tag] = chance * (chance > _NEGLIGIBLE_CHANCE)
    gradient[gold[token]] -= 1


@compiled
def add_step_gradient(
    gradient: Floats,
    passes: Passes,
    steps: Steps,
    potentials: Potentials,
    gold: Ints,
    token: int,
) -> None:
    """For the step into a sentence's token, given what `forward_backward` found."""
    enders, starters, inner = steps
    before, of_steps = passes.forward[token], potentials.of_steps
    emitted, backward = passes.emitted[token + 1], passes.backward[token + 1]
    for row in range(len(enders) if token else 1):
        reached = before[enders[row]]
        chance = reached * passes.backward[token, enders[row]] if token else 1.0
        if chance > _NEGLIGIBLE_ENDER and reached >= passes.floors[token]:
            for column in range(len(starters)):
                step, tag = row * len(starters) + column, starters[column]
                chance = reached * of_steps[step] * emitted[tag] * backward[tag]
                gradient[step] += chance * (chance > _NEGLIGIBLE_CHANCE)
    for i in range(len(inner)):
        step, tag = len(enders) * len(starters) + i, inner[i, 1]
        chance = before[inner[i, 0]] * of_steps[step] * emitted[tag] * backward[tag]
        gradient[step] += chance * (chance > _NEGLIGIBLE_CHANCE)
    gradient[step_between(steps, tag_at(gold, token - 1), tag_at(gold, token))] -= 1
