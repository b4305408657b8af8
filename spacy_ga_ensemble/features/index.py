"""Numbers the (column, value) pairs that a weight matrix has a row for."""

import numpy as np

from spacy_ga_ensemble.core.arrays import Ints, Keys, Mask
from spacy_ga_ensemble.core.compiled import compiled
from spacy_ga_ensemble.features.hashing import (
    ABSENT,
    KeyTable,
    empty_slots,
    mix,
    slot_of,
)


class FeatureIndex(KeyTable):
    """Feature ids, the most frequent first so that their weights stay in cache."""

    @classmethod
    def build(cls, values: Keys, min_count: int = 1) -> tuple["FeatureIndex", Ints]:
        """The index of the training values, and their ids."""
        keys, counts, ids = _number(values)
        order = np.argsort(-counts, kind="stable")[: (counts >= min_count).sum()]
        # The spare last entry keeps -1 as -1.
        renumbered = np.full(len(keys) + 1, -1, dtype=np.int32)
        renumbered[order] = np.arange(len(order))
        return cls(keys[order]), renumbered[ids]

    def ids(self, values: Keys) -> Ints:
        """(tokens, columns), with -1 for an absent or unseen value."""
        return feature_ids(self.slots, self.keys, values)

    def keep(self, features: Mask) -> "FeatureIndex":
        return FeatureIndex(self.keys[features])


@compiled
def _number(values: Keys) -> tuple[Keys, Ints, Ints]:
    keys = np.empty(1024, dtype=np.int64)
    counts = np.zeros(len(keys), dtype=np.int32)
    slots = empty_slots(len(keys))
    ids = np.full(values.shape, -1, dtype=np.int32)
    size = 0
    for token in range(values.shape[0]):
        while size + values.shape[1] > len(keys):
            keys = np.concatenate((keys, keys))
            counts = np.concatenate((counts, np.zeros_like(counts)))
            slots = empty_slots(len(keys))
            for feature in range(size):
                slots[slot_of(slots, keys, keys[feature])] = feature
        size = _number_row(values[token], ids[token], slots, keys, counts, size)
    return keys[:size], counts[:size], ids


@compiled
def _number_row(
    values: Keys, ids: Ints, slots: Ints, keys: Keys, counts: Ints, size: int
) -> int:
    for column in range(len(values)):
        if values[column] != ABSENT:
            key = mix(values[column], column)
            slot = slot_of(slots, keys, key)
            if slots[slot] < 0:
                slots[slot] = size
                keys[size] = key
                size += 1
            ids[column] = slots[slot]
            counts[slots[slot]] += 1
    return size


@compiled
def feature_ids(slots: Ints, keys: Keys, values: Keys) -> Ints:
    ids = np.empty(values.shape, dtype=np.int32)
    mask = len(slots) - 1
    wanted = np.empty(values.shape[1], dtype=np.int64)
    for token in range(values.shape[0]):
        # Two passes: the first has no branch, so its cache misses overlap.
        for column in range(values.shape[1]):
            wanted[column] = mix(values[token, column], column)
            ids[token, column] = slots[np.uint64(wanted[column] & mask)]
        for column in range(values.shape[1]):
            found = ids[token, column]
            if values[token, column] == ABSENT:
                ids[token, column] = -1
            elif found >= 0 and keys[np.uint32(found)] != wanted[column]:
                ids[token, column] = slots[slot_of(slots, keys, wanted[column])]
    return ids
