"""The gradient of a CRF's loss: what it expects, less what is right."""

import numpy as np

from spacy_ga_ensemble.core.arrays import Doubles, Floats, Ints
from spacy_ga_ensemble.core.compiled import compiled
from spacy_ga_ensemble.learners.sampling import tag_at
from spacy_ga_ensemble.taggers.lattice import Steps, forward_backward, step_between

_NEGLIGIBLE_CHANCE = 1e-8  # smaller ones would become slow, subnormal floats


@compiled
def lattice_gradients(
    scores: Floats, gold: Ints, sentence_bounds: Ints, steps: Steps, potentials: Doubles
) -> tuple[Floats, Floats]:
    """Those of the (tokens, tags) scores, and of the steps' weights."""
    of_scores = np.empty_like(scores)
    of_steps = np.zeros(len(potentials), dtype=np.float32)
    for sentence in range(len(sentence_bounds) - 1):
        start, end = sentence_bounds[sentence], sentence_bounds[sentence + 1]
        wanted = gold[start:end]
        passes = forward_backward(
            scores[start:end], 1.0, steps.earlier, steps.bounds, potentials, wanted[:0]
        )
        forward, _, backward = passes
        for token in range(end - start + 1):
            add_step_gradient(of_steps, passes, steps, potentials, wanted, token)
        for token in range(end - start):
            for tag in range(scores.shape[1]):
                chance = forward[token + 1, tag] * backward[token + 1, tag]
                of_scores[start + token, tag] = chance * (chance > _NEGLIGIBLE_CHANCE)
            of_scores[start + token, wanted[token]] -= 1
    return of_scores, of_steps


@compiled
def add_step_gradient(
    gradient: Floats,
    passes: tuple[Doubles, Doubles, Doubles],
    steps: Steps,
    potentials: Doubles,
    gold: Ints,
    token: int,
) -> None:
    """For the step into a sentence's token, given what `forward_backward` found."""
    forward, emitted, backward = passes
    for tag in range(forward.shape[1]):
        onward = emitted[token + 1, tag] * backward[token + 1, tag]
        for step in range(steps.bounds[tag], steps.bounds[tag + 1] * (onward > 0)):
            arriving = forward[token, steps.earlier[step]] * potentials[step]
            gradient[step] += arriving * onward
    before, right = tag_at(gold, token - 1), tag_at(gold, token)
    gradient[step_between(steps.earlier, steps.bounds, before, right)] -= 1
