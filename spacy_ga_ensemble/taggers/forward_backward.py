"""The probabilities of a sentence's tags, summed over every valid sequence."""

from typing import NamedTuple

import numpy as np

from spacy_ga_ensemble.core.arrays import Doubles, Floats, Ints
from spacy_ga_ensemble.core.compiled import compiled
from spacy_ga_ensemble.core.rows import add_rows
from spacy_ga_ensemble.taggers.steps import DIAGONALS, IMPOSSIBLE, PAD, Steps

# Keeps every valid path's probability above zero, whatever the scores.
_LOWEST_LOG = np.float32(-60)
_LEAST_OUTSIDE, _LEAST_ARRIVING, _LEAST_UNIT = 1e-90, 1e-120, 1e-270
# A tag this far below the one on the best path adds next to nothing to a probability.
_NEGLIGIBLE_LOG = np.float32(-10)
# Times the lowest potential, this is still a normal float32. Smaller ones are slow.
_NEGLIGIBLE_ROW = 1e-11
_LANES = 8
_ONE, _ZERO = np.float32(1), np.float32(0)


class Potentials(NamedTuple):
    """The exponentials of the steps' weights, padded to whole vector registers."""

    onward: Floats  # in the weights' places
    back: Floats  # by the tag that a step leaves: the diagonals, then the starters

    @classmethod
    def of(cls, steps: Steps, weights: Floats, scale: float = 1.0) -> "Potentials":
        width = -(-weights.shape[1] // _LANES) * _LANES
        potentials = cls(
            np.zeros((len(weights), width), np.float32),
            np.zeros((DIAGONALS + len(steps.starters), width), np.float32),
        )
        write_potentials(steps, weights, np.float32(scale), potentials)
        return potentials


class Passes(NamedTuple):
    """Room for one sentence. Row `i + 1` is token `i`, between the two edges.

    Tags are `PAD` columns along. A tag's probability is `forward * backward`, and a
    step's is `forward[i] * potential * emitted[i + 1] * backward[i + 1]`.
    """

    forward: Doubles
    emitted: Doubles
    backward: Doubles
    floors: Doubles  # by row: an ender with a lower `forward` took no step of its row
    rows: Ints
    sums: Floats

    @classmethod
    def of(cls, tokens: int, tags: int, potentials: Potentials) -> "Passes":
        three = np.zeros((3, tokens + 2, tags + 2 * PAD))
        width = potentials.onward.shape[1]
        rows, sums = np.empty(width, np.int32), np.empty((2, width), np.float32)
        return cls(three[0], three[1], three[2], np.empty(tokens + 2), rows, sums)


@compiled
def _exp(x: np.float32) -> np.float32:
    """Within 1e-4 from 0 down to -15. Unlike a library call, it can be vectorised."""
    x = (x if x > _LOWEST_LOG else _LOWEST_LOG) * np.float32(1 / 128)
    tail = np.float32(1 / 6) + x * np.float32(1 / 24)
    power = _ONE + x * (_ONE + x * (np.float32(1 / 2) + x * tail))
    power = (power * power) * (power * power)
    power = (power * power) * (power * power)
    power = (power * power) * (power * power)
    return power * power


@compiled
def write_potentials(
    steps: Steps, weights: Floats, scale: np.float32, potentials: Potentials
) -> None:
    onward, back = potentials
    top = IMPOSSIBLE
    for row in range(len(weights)):
        for tag in range(weights.shape[1]):
            top = weights[row, tag] if weights[row, tag] > top else top
    for row in range(len(weights)):
        for tag in range(weights.shape[1]):
            potential = _exp((weights[row, tag] - top) * scale)
            onward[row, tag] = potential if weights[row, tag] > IMPOSSIBLE else _ZERO
    for row in range(DIAGONALS):
        for tag in range(row, weights.shape[1]):
            back[row, tag - row] = onward[row, tag]
    for i in range(len(steps.enders)):
        for j in range(len(steps.starters)):
            potential = onward[DIAGONALS + i, steps.starters[j]]
            back[DIAGONALS + j, steps.enders[i]] = potential


@compiled
def forward_backward(
    scores: Floats,
    scale: np.float32,
    steps: Steps,
    potentials: Potentials,
    best_path: Ints,
    passes: Passes,
) -> None:
    """Tags far below those of `best_path` are skipped.

    Training gives an empty one: the paths that it skipped would get no gradient, and
    could grow until they won.
    """
    forward, emitted, backward, floors, _, sums = passes
    onward, back = potentials
    length, tag_count = scores.shape
    for token in range(length):
        own, shown = scores[token], emitted[token + 1]
        top, least = own[0], IMPOSSIBLE
        for tag in range(tag_count):
            top = own[tag] if own[tag] > top else top
        if len(best_path):
            least = own[best_path[token]] + _NEGLIGIBLE_LOG / scale
        for tag in range(tag_count):
            potential = _exp((own[tag] - top) * scale)
            shown[PAD + tag] = potential if (own[tag] >= least) | (tag == 0) else _ZERO
    for tag in range(tag_count):
        forward[0, PAD + tag] = emitted[length + 1, PAD + tag] = tag == 0
    for row in range(1, length + 2):
        before, after, shown = forward[row - 1], forward[row], emitted[row]
        # Each row is divided by the total of the one before, which is known sooner.
        total = 0.0
        for tag in range(tag_count):
            total += before[PAD + tag]
        inverse, most = 1 / total, _cross(before, steps.enders, onward, passes)
        floors[row - 1] = most * _NEGLIGIBLE_ROW
        for tag in range(tag_count):
            at = PAD + tag
            inner = before[at] * onward[0, tag] + before[at - 1] * onward[1, tag]
            arriving = most * sums[0, tag] + (inner + before[at - 2] * onward[2, tag])
            shown[at] *= inverse if arriving * inverse > _LEAST_ARRIVING else 0.0
            after[at] = arriving * shown[at]
        if after[PAD] < _LEAST_OUTSIDE:
            after[PAD] = _LEAST_OUTSIDE
    for tag in range(tag_count):
        backward[length + 1, PAD + tag] = (tag == 0) / forward[length + 1, PAD]
    later = backward[0]  # nothing reads the first edge's
    for row in range(length, 0, -1):
        for at in range(PAD, PAD + tag_count):
            later[at] = emitted[row + 1, at] * backward[row + 1, at]
        most, floor = _cross(later, steps.starters, back, passes), floors[row]
        for tag in range(tag_count):
            at = PAD + tag
            inner = later[at] * back[0, tag] + later[at + 1] * back[1, tag]
            crossing = sums[0, tag] * (most if forward[row, at] >= floor else 0.0)
            backward[row, at] = crossing + (inner + later[at + 2] * back[2, tag])


@compiled
def _cross(given: Doubles, tags: Ints, potentials: Floats, passes: Passes) -> float:
    """Add up these tags' rows in `passes.sums[0]`, in the unit that it returns."""
    rows, sums = passes.rows, passes.sums
    most = np.float64(_LEAST_UNIT)
    for i in range(len(tags)):
        value = given[np.uint32(PAD + tags[i])]
        most = value if value > most else most
    floor, inverse, count = most * _NEGLIGIBLE_ROW, 1 / most, np.uint64(0)
    for i in range(len(tags)):
        value = given[np.uint32(PAD + tags[i])]
        # Listing every row and counting some avoids a branch that cannot be predicted.
        rows[count] = DIAGONALS + i
        sums[1, count] = (value if value > floor else floor) * inverse
        count += np.uint64(value >= floor)
    for i in range(sums.shape[1]):
        sums[0, i] = 0
    add_rows(sums, 0, potentials, rows, sums[1], count)
    return most
