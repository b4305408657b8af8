"""How online learners draw their examples."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from spacy_ga_ensemble.core.arrays import Doubles, Floats, Ints, Keys
from spacy_ga_ensemble.core.compiled import compiled
from spacy_ga_ensemble.features.hashing import mix

# A corpus with fewer tokens gets more epochs, up to a limit.
_LARGE_CORPUS = 200_000
_MOST_EPOCHS_FACTOR = 3
_STEP_TOKENS = 30


class Epoch(NamedTuple):
    order: Keys  # of the sentences
    progress: Doubles  # at each sentence, the share of all training that is done
    seed: int


def epochs_over(
    sentence_bounds: Ints, epochs: int, random: np.random.Generator
) -> Iterator[Epoch]:
    sentences = len(sentence_bounds) - 1
    factor = np.clip(
        (_LARGE_CORPUS / sentence_bounds[-1]) ** 0.5, 1, _MOST_EPOCHS_FACTOR
    )
    count = round(epochs * factor)
    for epoch in range(count):
        progress = (epoch + np.arange(sentences) / sentences) / count
        yield Epoch(
            random.permutation(sentences), progress, int(random.integers(2**62))
        )


def cut_short(sentence_bounds: Ints, gold: Ints) -> Ints:
    """The bounds, with long sentences cut between two `O` tags.

    All of a sentence's updates come from the same stale scores, so a long one
    overshoots, and can make training diverge.
    """
    bounds = np.zeros(len(gold) + 1, dtype=np.int32)
    return bounds[: _cut(sentence_bounds, gold, bounds) + 1].copy()


@compiled
def _cut(sentence_bounds: Ints, gold: Ints, bounds: Ints) -> int:
    count = 0
    for sentence in range(1, len(sentence_bounds)):
        end = sentence_bounds[sentence]
        for token in range(bounds[count] + 1, end - _STEP_TOKENS // 2):
            if (
                token - bounds[count] >= _STEP_TOKENS
                and gold[token - 1] == gold[token] == 0
            ):
                count += 1
                bounds[count] = token
        count += 1
        bounds[count] = end
    return count


@compiled
def drop_features(ids: Ints, rate: float, seed: int, kept: Ints) -> None:
    """Copy the (tokens, columns) ids to `kept`, with this share of them set to -1.

    It stops a model from leaning on the words that it has memorised.
    """
    limit = np.int64(rate * 2**16)
    stream = mix(seed, 1)
    for token in range(ids.shape[0]):
        for column in range(ids.shape[1]):
            draw = mix(token * ids.shape[1] + column, stream) & 0xFFFF
            kept[token, column] = -1 if draw < limit else ids[token, column]


@compiled
def handicap(scores: Floats, gold: Ints, margin: float, miss_margin: float) -> None:
    """Make the right tags win by `margin`, and an entity's beat `O` by more.

    New text has more unknown names than the training text, so a model that is only
    just right on that would miss them.
    """
    for token in range(len(gold)):
        scores[token, gold[token]] -= margin
        if gold[token] != 0:
            scores[token, 0] += miss_margin


@compiled
def tag_at(tags: Ints, token: int) -> int:
    """A sentence's edges count as `O`."""
    return tags[token] if 0 <= token < len(tags) else 0
