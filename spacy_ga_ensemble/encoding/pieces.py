"""Words to the pieces that an encoder reads."""

import re
import unicodedata
from collections.abc import Sequence
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from spacy_ga_ensemble.core.arrays import Ints, bounds_of
from spacy_ga_ensemble.encoding.extra import library

# A longer word is read by its start, which bounds the tokenizer's time.
_MOST_CHARACTERS = 256
# Those that the features ignore: joiners, the soft hyphen and the byte-order mark.
_INVISIBLE = re.compile("[\u200c\u200d\u2060\u00ad\ufeff]")
_SURROGATE = re.compile("[\ud800-\udfff]")


class Pieces(NamedTuple):
    """The pieces of words laid end to end. Every word has at least one."""

    ids: Ints
    bounds: Ints  # (words + 1,)


class Splitter:
    """A `tokenizer.json`, run on each word alone."""

    def __init__(self, description: bytes) -> None:
        tokenizer = library("tokenizers").Tokenizer.from_str(description.decode())
        # In a text, "[SEP]" is a word like any other.
        if hasattr(tokenizer, "compile"):  # from version 1
            self.tokenizer = tokenizer.compile()
            self._encode = partial(self.tokenizer.encode, encode_special_tokens=True)
        else:
            tokenizer.encode_special_tokens = True
            self.tokenizer = tokenizer
            self._encode = tokenizer.encode

    def split(self, words: Sequence[str], unknown: int, most: int) -> Pieces:
        """A word keeps its first `most` pieces, and one with none gets `unknown`."""
        known = {word: self._ids(word)[:most] or [unknown] for word in set(words)}
        pieces = [known[word] for word in words]
        ids = np.fromiter(chain.from_iterable(pieces), dtype=np.int32)
        return Pieces(ids, bounds_of(list(map(len, pieces))))

    def _ids(self, word: str) -> list[int]:
        word = unicodedata.normalize("NFC", _INVISIBLE.sub("", word))
        word = _SURROGATE.sub("\ufffd", word[:_MOST_CHARACTERS]).strip()
        if not word:
            return []
        # RoBERTa knows a word's start by the space before it. The others ignore it.
        # `encode_batch` would start threads, which do not survive a fork.
        return self._encode(" " + word, add_special_tokens=False).ids
