"""A vector for each token, such as a word vector or an encoder's state."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spacy_ga_ensemble.core.arrays import Floats, Ints, Keys, Mask

Tokens = Mask | Ints | Keys | slice


@dataclass(frozen=True, eq=False)
class Dense:
    """Tokens point into a table, so a fold or a piece of a text copies no vector."""

    table: NDArray[Any]  # (rows, width), which may be mapped from a file
    rows: Ints  # (tokens,)

    @classmethod
    def concatenate(cls, parts: Sequence["Dense"]) -> "Dense":
        if all(part.table is parts[0].table for part in parts):
            return cls(parts[0].table, np.concatenate([part.rows for part in parts]))
        table = np.concatenate([part.table[part.rows] for part in parts])
        return cls(table, np.arange(len(table), dtype=np.int32))

    def take(self, tokens: Tokens) -> "Dense":
        return Dense(self.table, self.rows[tokens])

    def vectors(self, tokens: Tokens = slice(None)) -> Floats:
        """(tokens, width)"""
        return np.asarray(self.table[self.rows[tokens]], dtype=np.float32)
