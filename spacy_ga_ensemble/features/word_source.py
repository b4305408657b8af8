"""The easy way to a new source: a Python function of one word."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from spacy_ga_ensemble.core.arrays import Keys
from spacy_ga_ensemble.core.batch import Batch
from spacy_ga_ensemble.features.characters import normalise
from spacy_ga_ensemble.features.hashing import key_of
from spacy_ga_ensemble.features.source import Source

_CACHED_WORDS = 100_000


@dataclass(frozen=True)
class WordSource(Source):
    """Fields that depend on the word alone, computed once for each distinct word."""

    is_by_word = True

    def describe(self, word: str) -> Sequence[str | int]:
        """One value for each field of a normalised word; 0 or False for absent."""
        raise NotImplementedError

    def values(self, batch: Batch, fitted: Any) -> Keys:
        words = batch.text.words
        described = bytearray().join(_described(self, w) for w in words.distinct)
        table = np.frombuffer(described, np.int64).reshape(-1, len(self.fields))
        return table.T.take(words.ids, axis=1)


@lru_cache(maxsize=_CACHED_WORDS)
def _described(source: WordSource, word: str) -> bytes:
    values = source.describe(normalise(word))
    keys = [key_of(value) if isinstance(value, str) else value for value in values]
    return np.array(keys, dtype=np.int64).tobytes()
