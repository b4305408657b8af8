"""The best valid tag sequence through one sentence's scores."""

import numpy as np

from spacy_ga_ensemble.core.arrays import Floats, Ints
from spacy_ga_ensemble.core.compiled import compiled
from spacy_ga_ensemble.taggers.steps import DIAGONALS, IMPOSSIBLE, PAD, Steps


def room_for_viterbi(tokens: int, tags: int) -> Floats:
    return np.empty((tokens + 1, PAD + tags), dtype=np.float32)


@compiled
def viterbi(
    scores: Floats,
    steps: Steps,
    weights: Floats,
    ranges: Floats,
    best: Floats,
    path: Ints,
) -> None:
    """Write the tags to `path`. `ranges` may be wider than `Steps.ranges` gives."""
    enders = steps.enders
    length, tag_count = scores.shape
    for column in range(PAD + tag_count):
        best[0, column] = IMPOSSIBLE
    best[0, PAD] = 0
    for token in range(length):
        before, after, own = best[token], best[token + 1], scores[token]
        after[0] = after[1] = IMPOSSIBLE
        # Relative to O, so that float32 stays exact enough in an endless sentence.
        shift = lead = before[PAD]
        leader = DIAGONALS
        for i in range(1, len(enders)):
            if before[np.uint32(PAD + enders[i])] > lead:
                leader, lead = DIAGONALS + i, before[np.uint32(PAD + enders[i])]
        for tag in range(tag_count):
            top = lead + weights[leader, tag]
            top = _larger(top, before[PAD + tag] + weights[0, tag])
            top = _larger(top, before[PAD + tag - 1] + weights[1, tag])
            top = _larger(top, before[PAD + tag - 2] + weights[2, tag])
            after[PAD + tag] = top - shift + own[tag]
        # Most other enders lose to the leader in every column.
        assured = lead + ranges[leader, 0]
        for i in range(len(enders)):
            row, reached = DIAGONALS + i, before[np.uint32(PAD + enders[i])]
            if reached + ranges[row, 1] > assured and row != leader:
                for tag in range(tag_count):
                    total = reached + weights[row, tag] - shift + own[tag]
                    after[PAD + tag] = _larger(after[PAD + tag], total)
    # Finding the way back again is cheaper than recording it for every tag.
    tag = 0
    for token in range(length, 0, -1):
        before, top, came_from = best[token], IMPOSSIBLE, 0
        for i in range(len(enders)):
            total = before[np.uint32(PAD + enders[i])] + weights[DIAGONALS + i, tag]
            if total > top:
                top, came_from = total, enders[i]
        for back in range(DIAGONALS if tag else 0):
            total = before[PAD + tag - back] + weights[back, tag]
            if total > top:
                top, came_from = total, tag - back
        tag = path[token - 1] = came_from


@compiled
def _larger(first: np.float32, second: np.float32) -> np.float32:
    """Unlike `max`, it is one vector instruction."""
    return first if first > second else second
