"""Numbers the (column, value) pairs that a weight matrix has a row for."""

from collections.abc import Sequence

import numpy as np

from spacy_ga_ensemble.core.arrays import Ints, Keys, Mask
from spacy_ga_ensemble.core.compiled import compiled, in_numpy
from spacy_ga_ensemble.core.storage import State, checked_array
from spacy_ga_ensemble.features.hashing import ABSENT, KeyTable, mix, slot_of, unmix


class FeatureIndex(KeyTable):
    """Feature ids, the most frequent first so that their weights stay in cache."""

    def __init__(self, keys: Keys, columns: Ints) -> None:
        super().__init__(keys)
        self.columns = columns  # each feature's

    @classmethod
    def union(
        cls, indexes: Sequence["FeatureIndex"], new_columns: Sequence[Ints]
    ) -> tuple["FeatureIndex", list[Ints]]:
        """One index over renumbered columns, and each one's features' ids in it."""
        pairs = zip(indexes, new_columns, strict=True)
        columns = np.concatenate([new[index.columns] for index, new in pairs])
        keys = in_numpy(mix)(np.concatenate([i.values for i in indexes]), columns)
        _, firsts, places = np.unique(keys, return_index=True, return_inverse=True)
        is_first = np.zeros(len(keys), dtype=bool)
        is_first[firsts] = True
        ids = (np.cumsum(is_first, dtype=np.int32) - 1)[firsts[places]]
        ends = np.cumsum([len(index) for index in indexes])
        return cls(keys[is_first], columns[is_first]), np.split(ids, ends[:-1])

    @property
    def values(self) -> Keys:
        """Each feature's value in its column."""
        return unmix(self.keys, self.columns)

    def ids(self, values: Keys) -> Ints:
        """(tokens, columns), with -1 for an absent or unseen value."""
        ids = np.empty(values.shape, dtype=np.int32)
        numbers = np.arange(values.shape[1], dtype=np.int32)
        find_features(self.slots, self.keys, numbers, values.copy(), ids)
        return ids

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
def find_features(
    slots: Ints, keys: Keys, numbers: Ints, values: Keys, ids: Ints
) -> None:
    """Write the ids of (tokens, columns) values, which it overwrites with keys."""
    mask = len(slots) - 1
    # Two passes: the first has no branch, so its cache misses overlap.
    for token in range(len(values)):
        for column in range(values.shape[1]):
            value = values[token, column]
            values[token, column] = key = mix(value, numbers[column])
            found = slots[np.uint64(key & mask)]
            ids[token, column] = -1 if value == ABSENT else found
    for token in range(len(values)):
        for column in range(values.shape[1]):
            found, key = ids[token, column], values[token, column]
            if found >= 0 and keys[np.uint32(found)] != key:
                ids[token, column] = slots[slot_of(slots, keys, key)]
