"""A spaCy pipeline's word vectors, in a compact form that is looked up by spelling."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from os import PathLike

import numpy as np
from numpy.typing import NDArray

from spacy_ga_ensemble.core.arrays import Halves, Ints
from spacy_ga_ensemble.core.errors import InputError
from spacy_ga_ensemble.core.storage import (
    State,
    StoredFormat,
    checked_array,
    digest_of,
    require,
)
from spacy_ga_ensemble.features.codebook import unit_rows
from spacy_ga_ensemble.features.hashing import KeyTable
from spacy_ga_ensemble.features.templates.spelling import FOLDED, WORD, spell
from spacy_ga_ensemble.knowledge.vectors import (
    as_bytes,
    listed_vectors,
    vocab_with_vectors,
)

_FORMAT = StoredFormat("word vectors", 1, compressed=True)
# Values from -15 to 15 compress to half a byte, and err less than dropout does.
_LEVELS = 15


@dataclass(frozen=True, eq=False)
class VectorTable:
    words: KeyTable
    rows: Ints  # of each word
    directions: NDArray[np.int8]

    @classmethod
    def read(cls, pipeline: str) -> "VectorTable":
        vocab = vocab_with_vectors(pipeline)
        if vocab.vectors.mode == "floret":
            raise InputError(
                "for floret vectors, use the template vector_clusters.",
                pipeline,
            )
        keys, rows, table = listed_vectors(vocab)
        return cls(KeyTable(keys), rows, as_bytes(table, _LEVELS))

    @cached_property
    def fingerprint(self) -> str:
        return digest_of(self._state())

    def vectors(self, words: Sequence[str]) -> Halves:
        """Of length 1, or zeros for a word that has none in any spelling."""
        spelling = spell(words)
        exact, folded = (self.words.find(spelling[row]) for row in (WORD, FOLDED))
        found = np.where(exact >= 0, exact, folded)
        vectors = self.directions[self.rows[found]] * (found >= 0)[:, None]
        return unit_rows(vectors.astype(np.float32)).astype(np.float16)

    def to_bytes(self) -> bytes:
        return _FORMAT.dump(self._state())

    @classmethod
    def from_bytes(cls, data: bytes, source: str | PathLike[str]) -> "VectorTable":
        def restored(state: State) -> VectorTable:
            directions = checked_array(state, "directions", np.int8, (None, None))
            keys = checked_array(state, "keys", np.int64, (None,))
            rows = checked_array(
                state, "rows", np.int32, keys.shape, (0, len(directions))
            )
            require(len(keys), "it has no words")
            return cls(KeyTable(keys), rows, directions)

        return _FORMAT.load(data, source, restored)

    def _state(self) -> State:
        return {
            "keys": self.words.keys,
            "rows": self.rows,
            "directions": self.directions,
        }
