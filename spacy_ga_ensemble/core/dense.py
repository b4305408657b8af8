"""A vector for each token, such as a word vector or an encoder's state."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from spacy_ga_ensemble.core.arrays import Floats, Halves, Ints, Keys, Mask

Tokens = Mask | Ints | Keys | slice


@dataclass(frozen=True, eq=False)
class Dense:
    """Tokens point into a table, so a fold or a piece of a text copies no vector."""

    table: Halves  # (rows, width), which may be mapped from a file
    rows: Ints  # (tokens,)
    origin: str = (
        ""  # equal for vectors that mean the same, as from one encoder's layer
    )

    @classmethod
    def concatenate(cls, parts: Sequence["Dense"]) -> "Dense":
        if all(part.table is parts[0].table for part in parts):
            return replace(parts[0], rows=np.concatenate([part.rows for part in parts]))
        table = np.concatenate([part.table[part.rows] for part in parts])
        return cls(table, np.arange(len(table), dtype=np.int32), parts[0].origin)

    def take(self, tokens: Tokens) -> "Dense":
        return replace(self, rows=self.rows[tokens])

    def vectors(self, tokens: Tokens = slice(None)) -> Floats:
        """(tokens, width)"""
        return np.asarray(self.table[self.rows[tokens]], dtype=np.float32)
