"""Numbers the (column, value) pairs that a weight matrix has a row for."""

from collections.abc import Sequence

import numpy as np

from spacy_ga_ensemble.core.arrays import Ints, Keys, Mask
from spacy_ga_ensemble.core.compiled import compiled
from spacy_ga_ensemble.core.storage import State, checked_array
from spacy_ga_ensemble.features.hashing import (
    ABSENT,
    KeyTable,
    empty_slots,
    mix,
    number_keys,
    slot_of,
    unmix,
)


class FeatureIndex(KeyTable):
    """Feature ids, the most frequent first so that their weights stay in cache."""

    def __init__(self, keys: Keys, columns: Ints) -> None:
        super().__init__(keys)
        self.columns = columns  # each feature's

    @classmethod
    def build(cls, values: Keys, min_count: int = 1) -> tuple["FeatureIndex", Ints]:
        """The index of the training values, and their ids."""
        keys, columns, counts, ids = _number(values)
        order = np.argsort(-counts, kind="stable")[: (counts >= min_count).sum()]
        # The spare last entry keeps -1 as -1.
        renumbered = np.full(len(keys) + 1, -1, dtype=np.int32)
        renumbered[order] = np.arange(len(order))
        return cls(keys[order], columns[order]), renumbered[ids]

    @classmethod
    def union(
        cls, indexes: Sequence["FeatureIndex"], new_columns: Sequence[Ints]
    ) -> tuple["FeatureIndex", list[Ints]]:
        """One index over renumbered columns, and each one's features' ids in it."""
        pairs = list(zip(indexes, new_columns, strict=True))
        columns = np.concatenate([new[index.columns] for index, new in pairs])
        keys = np.concatenate([_moved(i.keys, i.columns, new) for i, new in pairs])
        ids, firsts = number_keys(keys)
        ends = np.cumsum([len(index) for index in indexes])
        return cls(keys[firsts], columns[firsts]), np.split(ids, ends[:-1])

    def ids(self, values: Keys) -> Ints:
        """(tokens, columns), with -1 for an absent or unseen value."""
        return feature_ids(self.slots, self.keys, values)

    def keep(self, features: Mask) -> "FeatureIndex":
        return FeatureIndex(self.keys[features], self.columns[features])

    def to_state(self) -> State:
        return {"keys": self.keys, "columns": self.columns.astype(np.int16)}

    @classmethod
    def from_state(cls, state: State, column_count: int) -> "FeatureIndex":
        keys = checked_array(state, "keys", np.int64, (None,))
        columns = checked_array(
            state, "columns", np.int16, keys.shape, (0, column_count)
        )
        return cls(keys, columns.astype(np.int32))


@compiled
def _moved(keys: Keys, columns: Ints, new_columns: Ints) -> Keys:
    moved = np.empty_like(keys)
    for feature, column in enumerate(columns):
        moved[feature] = mix(unmix(keys[feature], column), new_columns[column])
    return moved


@compiled
def _number(values: Keys) -> tuple[Keys, Ints, Ints, Ints]:
    keys = np.empty(1024, dtype=np.int64)
    counts = np.zeros(len(keys), dtype=np.int32)
    columns = np.zeros_like(counts)
    slots = empty_slots(len(keys))
    ids = np.full(values.shape, -1, dtype=np.int32)
    size = 0
    for token in range(values.shape[0]):
        while size + values.shape[1] > len(keys):
            keys = np.concatenate((keys, keys))
            counts = np.concatenate((counts, np.zeros_like(counts)))
            columns = np.concatenate((columns, columns))
            slots = empty_slots(len(keys))
            for feature in range(size):
                slots[slot_of(slots, keys, keys[feature])] = feature
        row, row_ids = values[token], ids[token]
        size = _number_row(row, row_ids, slots, keys, columns, counts, size)
    return keys[:size], columns[:size], counts[:size], ids


@compiled
def _number_row(
    values: Keys,
    ids: Ints,
    slots: Ints,
    keys: Keys,
    columns: Ints,
    counts: Ints,
    size: int,
) -> int:
    for column in range(len(values)):
        if values[column] != ABSENT:
            key = mix(values[column], column)
            slot = slot_of(slots, keys, key)
            if slots[slot] < 0:
                slots[slot] = size
                keys[size], columns[size] = key, column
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
