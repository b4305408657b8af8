"""The best valid tag sequence through per-token scores, and how sure it is.

Viterbi's algorithm finds the sequence, and forward-backward its probabilities. Both
keep the transitions that a tag scheme allows in a shape that makes them cheap.

A tag that may end an entity, as `O` does, can be followed by any that may start one.
Each such *ender* has a row of weights, and few rows matter at any one token. The other
steps stay inside an entity and go 0, 1 or 2 tags on, so they are three diagonals.
"""

from functools import cached_property, lru_cache
from threading import get_ident
from typing import Any, NamedTuple

import numpy as np

from spacy_ga_ensemble.core.arrays import Doubles, Floats, Ints, Mask, longest_of
from spacy_ga_ensemble.core.compiled import add_rows, compiled
from spacy_ga_ensemble.core.spans import Spans
from spacy_ga_ensemble.core.storage import State, checked_array, require
from spacy_ga_ensemble.core.tags import TagSet

DIAGONALS = 3
# Arrays that are read along the diagonals have tag `t` in column `t + PAD`.
PAD = DIAGONALS - 1
IMPOSSIBLE = np.float32(-1e30)

# Keeps every valid path's probability above zero, whatever the scores.
_LOWEST_LOG = np.float32(-60)
_LEAST_OUTSIDE, _LEAST_ARRIVING, _LEAST_UNIT = 1e-90, 1e-120, 1e-270
# A tag this far below the one on the best path adds next to nothing to a probability.
_NEGLIGIBLE_LOG = np.float32(-10)
# Times the lowest potential, this is still a normal float32. Smaller ones are slow.
_NEGLIGIBLE_ROW = 1e-11
_LANES = 8
_ONE, _ZERO = np.float32(1), np.float32(0)

_LABEL, _OPENS, _CLOSES = range(3)  # rows of a lattice's `roles`
_SHORT_TOKENS = 64


class Steps(NamedTuple):
    """Weights are (diagonals + enders, tags): by the tag that a step goes to."""

    enders: Ints
    starters: Ints
    rows: Ints  # (tags,): an ender's row, and 0 for any other tag

    @classmethod
    def of(cls, tags: TagSet) -> "Steps":
        ends, starts = tags.allowed[:, 0], tags.allowed[0]
        rows = np.where(ends, np.cumsum(ends) + DIAGONALS - 1, 0)
        arrays = ends.nonzero()[0], starts.nonzero()[0], rows
        return cls(*(each.astype(np.int32) for each in arrays))

    def weights(self, tags: TagSet, transitions: Floats | None = None) -> Floats:
        """From a (tags, tags) matrix, or else zeros. Other steps are `IMPOSSIBLE`."""
        weights = np.full((DIAGONALS + len(self.enders), len(tags)), IMPOSSIBLE)
        allowed = 0 if transitions is None else transitions[tags.allowed]
        weights[self._places(tags.allowed)] = allowed
        return weights

    def transitions(self, tags: TagSet, weights: Floats) -> Floats:
        transitions = np.zeros((len(tags), len(tags)), dtype=np.float32)
        transitions[tags.allowed] = weights[self._places(tags.allowed)]
        return transitions

    def ranges(self, weights: Floats) -> Floats:
        """(rows, 2): the lowest and the highest weight of each ender's steps."""
        block = weights[:, self.starters]
        return np.column_stack([block.min(axis=1), block.max(axis=1)])

    def _places(self, allowed: Mask) -> tuple[Any, Any]:
        before, after = allowed.nonzero()
        crosses = allowed[before, 0] & allowed[0, after]
        return np.where(crosses, self.rows[before], after - before), after


def _padded(tags: int) -> int:
    return -(-tags // _LANES) * _LANES


class Potentials(NamedTuple):
    """The exponentials of the steps' weights, padded to whole vector registers."""

    onward: Floats  # in the weights' places
    back: Floats  # by the tag that a step leaves: the diagonals, then the starters

    @classmethod
    def of(cls, steps: Steps, weights: Floats, scale: float = 1.0) -> "Potentials":
        width = _padded(weights.shape[1])
        potentials = cls(
            np.zeros((len(weights), width), np.float32),
            np.zeros((DIAGONALS + len(steps.starters), width), np.float32),
        )
        write_potentials(steps, weights, np.float32(scale), potentials)
        return potentials


class Passes(NamedTuple):
    """Buffers for one sentence. Row `i + 1` is token `i`, between the two edges.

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
    def of(cls, tokens: int, tags: int) -> "Passes":
        width = _padded(tags)
        three = np.zeros((3, tokens + 2, tags + 2 * PAD))
        rows, sums = np.empty(width, np.int32), np.empty((2, width), np.float32)
        return cls(three[0], three[1], three[2], np.empty(tokens + 2), rows, sums)


class Lattice:
    """Decodes scores with one weight for each valid transition.

    `transitions` is (tags, tags), from the row's tag to the column's. A sentence
    starts after an `O` and ends before one. Scores divided by `temperature` are read
    as log-potentials for the confidence.
    """

    def __init__(self, tags: TagSet, transitions: Floats, temperature: float) -> None:
        self.tags = tags
        self.transitions = transitions.astype(np.float32, order="C")
        self.temperature = temperature

    @classmethod
    def of_steps(cls, tags: TagSet, weights: Floats, temperature: float) -> "Lattice":
        """From weights as `Steps` lays them out."""
        return cls(tags, Steps.of(tags).transitions(tags, weights), temperature)

    @cached_property
    def _model(self) -> tuple[Potentials, Steps, Floats, Floats, np.float32, Ints]:
        tags, steps, scale = self.tags, Steps.of(self.tags), 1 / self.temperature
        weights = steps.weights(tags, self.transitions)
        roles = np.array([tags.label_ids, tags.opens, tags.closes], dtype=np.int32)
        potentials = Potentials.of(steps, weights, scale)
        ranges = steps.ranges(weights)
        return potentials, steps, weights, ranges, np.float32(scale), roles

    def decode(self, scores: Floats, sentence_bounds: Ints) -> Spans:
        """Entities, with their probabilities, from (tokens, tags) scores."""
        count, tag_count = scores.shape
        if count <= _SHORT_TOKENS:
            buffers = _kept_buffers(_SHORT_TOKENS, tag_count, get_ident())
        else:
            buffers = _buffers(longest_of(sentence_bounds), tag_count)
        rows, confidence = np.empty((count, 3), np.int32), np.empty(count, np.float32)
        found = _decode(
            scores, sentence_bounds, *self._model, *buffers, rows, confidence
        )
        return Spans(self.tags.labels, rows[:found].copy(), confidence[:found].copy())

    def to_state(self) -> State:
        own = {"transitions": self.transitions, "temperature": self.temperature}
        return self.tags.to_state() | own

    @classmethod
    def from_state(cls, state: State) -> "Lattice":
        tags = TagSet.from_state(state)
        shape = (len(tags), len(tags))
        transitions = checked_array(state, "transitions", np.float32, shape)
        require(0 < state["temperature"] < np.inf, "the temperature is out of range")
        return cls(tags, transitions, float(state["temperature"]))


def _buffers(tokens: int, tags: int, thread: int = 0) -> tuple[Floats, Passes, Ints]:
    passes = Passes.of(tokens, tags)
    return viterbi_buffer(tokens, tags), passes, np.empty(tokens, np.int32)


# For one short text, making them takes longer than decoding it.
_kept_buffers = lru_cache(maxsize=64)(_buffers)


@compiled
def row_of_step(steps: Steps, weights: Floats, before: int, after: int) -> int:
    """The row that holds a valid step's weight."""
    row = steps.rows[before]
    return row if row and weights[row, after] > IMPOSSIBLE else after - before


def viterbi_buffer(tokens: int, tags: int) -> Floats:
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


@compiled
def _decode(
    scores: Floats,
    sentence_bounds: Ints,
    potentials: Potentials,
    steps: Steps,
    weights: Floats,
    ranges: Floats,
    scale: np.float32,
    roles: Ints,
    best: Floats,
    passes: Passes,
    tags: Ints,
    rows: Ints,
    confidence: Floats,
) -> int:
    count = 0
    for sentence in range(len(sentence_bounds) - 1):
        start, end = sentence_bounds[sentence], sentence_bounds[sentence + 1]
        own, path = scores[start:end], tags[: end - start]
        viterbi(own, steps, weights, ranges, best, path)
        reached, is_summed = 0.0, False
        for token in range(len(path)):
            tag, before = path[token], path[token - 1] if token else 0
            if tag == 0:
                continue
            if not is_summed:
                forward_backward(own, scale, steps, potentials, path, passes)
                is_summed = True
            label = roles[_LABEL, tag]
            if (
                roles[_OPENS, tag]
                or roles[_CLOSES, before]
                or roles[_LABEL, before] != label
            ):
                rows[count, 0], rows[count, 2] = start + token, label
                reached = passes.forward[token + 1, PAD + tag]
                count += 1
            else:
                potential = potentials.onward[
                    row_of_step(steps, weights, before, tag), tag
                ]
                reached *= potential * passes.emitted[token + 1, PAD + tag]
            rows[count - 1, 1] = start + token + 1
            chance = reached * passes.backward[token + 1, PAD + tag]
            confidence[count - 1] = chance if chance < 1 else 1.0
    return count
