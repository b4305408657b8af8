"""The best valid tag sequence through one sentence's scores."""

import numpy as np

from spacy_ga_ensemble.core.arrays import Floats, Ints
from spacy_ga_ensemble.core.compiled import compiled
from spacy_ga_ensemble.taggers.steps import Steps

_IMPOSSIBLE = np.float32(-1e30)


def room_for_viterbi(tokens: int, tags: int) -> Floats:
    return np.empty((tokens + 2, tags), dtype=np.float32)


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
    enders, starters, inner = steps
    length, tag_count = scores.shape
    width, arriving = len(starters), best[length + 1]
    inner_weights = weights[len(enders) * width :]
    for tag in range(tag_count):
        best[0, tag] = _IMPOSSIBLE
    best[0, 0] = 0
    for token in range(length):
        before, after = best[token], best[token + 1]
        assured = _IMPOSSIBLE
        for row in range(len(enders)):
            least = before[np.uint32(enders[row])] + ranges[row, 0]
            assured = least if least > assured else assured
        for tag in range(tag_count):
            arriving[tag] = after[tag] = _IMPOSSIBLE
        for row in range(len(enders)):
            reached = before[np.uint32(enders[row])]
            # Most rows lose to another in every column.
            if reached + ranges[row, 1] >= assured:
                onward = weights[row * width :]
                for column in range(width):
                    total, top = reached + onward[column], arriving[column]
                    arriving[column] = total if total > top else top
        for column in range(width):
            after[np.uint32(starters[column])] = arriving[column]
        for step in range(len(inner)):
            total = before[np.uint32(inner[step, 0])] + inner_weights[step]
            top = after[np.uint32(inner[step, 1])]
            after[np.uint32(inner[step, 1])] = total if total > top else top
        # Relative to O, so that float32 stays exact enough in an endless sentence.
        shift = before[0]
        for tag in range(tag_count):
            after[tag] = after[tag] - shift + scores[token, tag]
    # Finding the way back again is cheaper than recording it for every tag.
    tag = 0
    for token in range(length, 0, -1):
        before, column = best[token], 0
        top, came_from = np.float32(-np.inf), 0
        while column < width and starters[column] != tag:
            column += 1
        for row in range(len(enders) if column < width else 0):
            total = before[enders[row]] + weights[row * width + column]
            if total > top:
                top, came_from = total, enders[row]
        for step in range(len(inner) if tag else 0):
            total = before[inner[step, 0]] + inner_weights[step]
            if inner[step, 1] == tag and total > top:
                top, came_from = total, inner[step, 0]
        tag = path[token - 1] = came_from
