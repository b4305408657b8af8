"""The probabilities of a sentence's tags, summed over every valid sequence."""

from typing import NamedTuple

import numpy as np

from spacy_ga_ensemble.core.arrays import Doubles, Floats, Ints
from spacy_ga_ensemble.core.compiled import compiled
from spacy_ga_ensemble.core.rows import add_rows
from spacy_ga_ensemble.taggers.steps import Steps

# Keeps every valid path's probability above zero, whatever the scores.
_LOWEST_LOG = -60.0
_LEAST_SHARE = 1e-30
# A tag this far below the one on the best path adds next to nothing to a probability.
_NEGLIGIBLE_LOG = -10.0
# Times the lowest potential, this is still a normal float32. Smaller ones are slow.
_NEGLIGIBLE_ROW = 1e-11
_LANES = 8


class Potentials(NamedTuple):
    """The exponentials of the steps' weights."""

    of_steps: Floats
    blocks: Floats  # the block and its transpose, padded to whole vector registers

    @classmethod
    def of(cls, steps: Steps, weights: Floats, scale: float = 1.0) -> "Potentials":
        side = -(-max(len(steps.enders), len(steps.starters)) // _LANES) * _LANES
        potentials = cls(np.empty_like(weights), np.zeros((2, side, side), np.float32))
        write_potentials(steps, weights, scale, potentials)
        return potentials


class Passes(NamedTuple):
    """Room for one sentence. Row `i + 1` is token `i`, between the two edges.

    A tag's probability is `forward * backward`, and a step's is `forward[i] *
    potential * emitted[i + 1] * backward[i + 1]`.
    """

    forward: Doubles
    emitted: Doubles
    backward: Doubles
    floors: Doubles  # by row: an ender with a lower `forward` took no step in the block
    rows: Ints
    sums: Floats

    @classmethod
    def of(cls, tokens: int, tags: int, potentials: Potentials) -> "Passes":
        side, three = len(potentials.blocks[0]), np.empty((3, tokens + 2, tags))
        rows, sums = np.empty(side, np.int32), np.empty((2, side), np.float32)
        return cls(three[0], three[1], three[2], np.empty(tokens + 2), rows, sums)


@compiled
def _exp(x: float) -> float:
    """Within 1e-6 from 0 down to -12. Unlike a library call, it can be vectorised."""
    x = (x if x > _LOWEST_LOG else _LOWEST_LOG) / 256
    power = 1 + x * (1 + x * (1 / 2 + x * (1 / 6 + x * (1 / 24))))
    for _ in range(8):
        power *= power
    return power


@compiled
def write_potentials(
    steps: Steps, weights: Floats, scale: float, potentials: Potentials
) -> None:
    of_steps, blocks = potentials
    top = weights[0]
    for step in range(len(weights)):
        top = weights[step] if weights[step] > top else top
    for step in range(len(weights)):
        of_steps[step] = _exp(np.float64(weights[step] - top) * scale)
    for row in range(len(steps.enders)):
        for column in range(len(steps.starters)):
            potential = of_steps[row * len(steps.starters) + column]
            blocks[0, row, column] = blocks[1, column, row] = potential


@compiled
def forward_backward(
    scores: Floats,
    scale: float,
    steps: Steps,
    potentials: Potentials,
    best_path: Ints,
    passes: Passes,
) -> None:
    """Tags far below those of `best_path` are skipped.

    Training gives an empty one: the paths that it skipped would get no gradient, and
    could grow until they won.
    """
    enders, starters, inner = steps
    forward, emitted, backward, floors, _, _ = passes
    length, tag_count = scores.shape
    inner_potentials = potentials.of_steps[len(enders) * len(starters) :]
    for tag in range(tag_count):
        forward[0, tag] = emitted[length + 1, tag] = backward[length + 1, tag] = (
            tag == 0
        )
    for token in range(length):
        own, shown = scores[token], emitted[token + 1]
        top, least = own[0], -np.inf
        for tag in range(tag_count):
            top = own[tag] if own[tag] > top else top
        if len(best_path):
            least = np.float64(own[best_path[token]]) + _NEGLIGIBLE_LOG / scale
        for tag in range(tag_count):
            counts = (np.float64(own[tag]) > least) | (tag == 0)
            shown[tag] = _exp(np.float64(own[tag] - top) * scale) * counts
    for row in range(1, length + 2):
        before, after, shown = forward[row - 1], forward[row], emitted[row]
        block = potentials.blocks[0]
        floors[row - 1] = _cross(before, enders, block, starters, after, passes)
        for step in range(len(inner)):
            arriving = before[np.uint32(inner[step, 0])] * inner_potentials[step]
            after[np.uint32(inner[step, 1])] += arriving
        total = 0.0
        for tag in range(tag_count):
            shown[tag] *= after[tag] >= _LEAST_SHARE**4
            after[tag] *= shown[tag]
            total += after[tag]
        inverse = 1 / total
        for tag in range(tag_count):
            after[tag] *= inverse
            shown[tag] *= inverse
        after[0] = after[0] if after[0] > _LEAST_SHARE else _LEAST_SHARE
    onward = backward[0]  # nothing reads the first edge's
    for row in range(length + 1, 1, -1):
        before = backward[row - 1]
        for tag in range(tag_count):
            onward[tag] = emitted[row, tag] * backward[row, tag]
        _cross(onward, starters, potentials.blocks[1], enders, before, passes)
        for i in range(len(enders)):
            ender = np.uint32(enders[i])
            before[ender] *= forward[row - 1, ender] >= floors[row - 1]
        for step in range(len(inner)):
            leaving = onward[np.uint32(inner[step, 1])] * inner_potentials[step]
            before[np.uint32(inner[step, 0])] += leaving


@compiled
def _cross(
    given: Doubles,
    sources: Ints,
    block: Floats,
    targets: Ints,
    reached: Doubles,
    passes: Passes,
) -> float:
    """Set `reached` to what crosses the block. Returns the least that counted."""
    rows, sums = passes.rows, passes.sums
    top = _LEAST_SHARE**8
    for i in range(len(sources)):
        value = given[np.uint32(sources[i])]
        top = value if value > top else top
    floor, inverse, count = top * _NEGLIGIBLE_ROW, 1 / top, 0
    for i in range(len(sources)):
        value = given[np.uint32(sources[i])]
        if value >= floor:
            rows[count], sums[1, count] = i, value * inverse
            count += 1
    for i in range(sums.shape[1]):
        sums[0, i] = 0
    add_rows(sums, 0, block, rows, sums[1], count)
    for tag in range(len(reached)):
        reached[tag] = 0
    for i in range(len(targets)):
        reached[np.uint32(targets[i])] = np.float64(sums[0, i]) * top
    return floor
