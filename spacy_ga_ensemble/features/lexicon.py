"""A stored table from words, or any keys, to small integers."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from spacy_ga_ensemble.core.arrays import Ints, Keys
from spacy_ga_ensemble.core.compiled import compiled
from spacy_ga_ensemble.core.storage import State, checked_array
from spacy_ga_ensemble.features.hashing import KeyTable, slot_of


class Lexicon:
    def __init__(self, state: State, field_count: int) -> None:
        keys = checked_array(state, "keys", np.int64, (None,))
        values = checked_array(state, "values", np.int16, (field_count, len(keys)))
        self._table = KeyTable(keys)
        # A key that is not found is at -1, which takes this last row of zeros.
        self._rows = np.pad(values.T, ((0, 1), (0, 0))).copy(order="C")

    @staticmethod
    def state(keys: Keys, fields: ArrayLike) -> State:
        return {"keys": keys, "values": np.array(fields, dtype=np.int16)}

    def look_up(self, keys: Keys, plus: int = 0) -> Keys:
        """(fields, keys), with zeros for unknown keys, and `plus` added to all."""
        values = np.empty((self._rows.shape[1], len(keys)), dtype=np.int64)
        _look_up(self._table.slots, self._table.keys, self._rows, keys, plus, values)
        return values


@compiled
def _look_up(
    slots: Ints,
    keys: Keys,
    rows: NDArray[np.int16],
    wanted: Keys,
    plus: int,
    values: Keys,
) -> None:
    for i in range(len(wanted)):
        row = slots[slot_of(slots, keys, wanted[i])]
        for field in range(rows.shape[1]):
            values[field, i] = np.int64(rows[row, field]) + plus
