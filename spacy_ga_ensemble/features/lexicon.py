"""A stored table from words, or any keys, to small integers."""

import numpy as np
from numpy.typing import ArrayLike

from spacy_ga_ensemble.core.arrays import Keys
from spacy_ga_ensemble.core.storage import State, checked_array
from spacy_ga_ensemble.features.hashing import KeyTable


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
        rows = self._rows.take(self._table.find(keys), axis=0)
        return np.add(rows.T, plus, dtype=np.int64, order="C")
