"""Turns column values into feature ids, a few tokens at a time."""

from collections.abc import Iterable

import numpy as np

from spacy_ga_ensemble.core.arrays import Ints, Keys
from spacy_ga_ensemble.core.compiled import compiled
from spacy_ga_ensemble.features.hashing import ABSENT, mix, slot_of, slots_for
from spacy_ga_ensemble.features.index import FeatureIndex

_TOKENS_AT_ONCE = 1024


def number_features(
    blocks: Iterable[Keys], shape: tuple[int, ...], min_count: int = 1
) -> tuple[FeatureIndex, Ints, Ints]:
    """The index of the values, their ids, and how often each feature occurs.

    The blocks are consecutive rows of a (tokens, columns) matrix, which is never held.
    """
    ids = np.empty(shape, dtype=np.int32)
    keys = np.empty(0, dtype=np.int64)
    columns = counts = np.empty(0, dtype=np.int32)
    size = done = 0
    for block in blocks:
        for first in range(0, len(block), _TOKENS_AT_ONCE):
            values = block[first : first + _TOKENS_AT_ONCE]
            if size + values.size >= len(keys):
                room = 2 * (size + values.size) + 1
                slots = slots_for(keys[:size], room)
                keys = np.pad(keys[:size], (0, room - size))
                columns = np.pad(columns[:size], (0, room - size))
                counts = np.pad(counts[:size], (0, room - size))
            rows = ids[done : done + len(values)]
            size = _number(values, rows, slots, keys, columns, counts, size)
            done += len(values)
    counts = counts[:size]
    order = np.argsort(-counts, kind="stable")[: (counts >= min_count).sum()]
    # The spare last entry keeps -1 as -1.
    renumbered = np.full(size + 1, -1, dtype=np.int32)
    renumbered[order] = np.arange(len(order))
    for first in range(0, len(ids), _TOKENS_AT_ONCE):
        rows = ids[first : first + _TOKENS_AT_ONCE]
        rows[:] = renumbered.take(rows)
    return FeatureIndex(keys[order], columns[order]), ids, counts[order]


@compiled
def _number(
    values: Keys,
    ids: Ints,
    slots: Ints,
    keys: Keys,
    columns: Ints,
    counts: Ints,
    size: int,
) -> int:
    for token in range(len(values)):
        for column in range(values.shape[1]):
            ids[token, column] = -1
            if values[token, column] != ABSENT:
                key = mix(values[token, column], column)
                slot = slot_of(slots, keys, key)
                if slots[slot] < 0:
                    slots[slot] = size
                    keys[size], columns[size] = key, column
                    size += 1
                ids[token, column] = slots[slot]
                counts[slots[slot]] += 1
    return size
