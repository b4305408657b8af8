"""Words as arrays of characters, in the one spelling that features see."""

import sys
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from spacy_ga_ensemble.core.arrays import Ints, bounds_of

# A character's kind: one of these, or for punctuation and symbols the character.
UPPER, LOWER, CASELESS, DIGIT = map(ord, "Xxcd")

# Joiners, the soft hyphen and the byte-order mark change no word's identity.
_INVISIBLE = dict.fromkeys(map(ord, "\u200c\u200d\u2060\u00ad\ufeff"))
# (folded character, kind) for each code point, filled as they are met.
_TRAITS = np.zeros((sys.maxunicode + 1, 2), dtype=np.int32)


def normalise(word: str) -> str:
    """One spelling for composed and decomposed text, with or without joiners."""
    if word.isascii():
        return word
    return unicodedata.normalize("NFC", word.translate(_INVISIBLE))


class Characters(NamedTuple):
    """Normalised words laid end to end."""

    codes: Ints
    traits: Ints  # (characters, 2): without case and with digits as 0, and its kind
    bounds: Ints

    @classmethod
    def of(cls, words: Sequence[str]) -> "Characters":
        joined = "".join(words)
        plain = joined.isascii()
        if not plain:
            words = [normalise(word) for word in words]
            joined = "".join(words)
        encoded = joined.encode("utf-32-le", "surrogatepass")
        codes = np.frombuffer(bytearray(encoded), dtype=np.int32)
        traits = _TRAITS.take(codes, axis=0)
        if not plain and not traits.all():
            for code in np.unique(codes[~traits.all(axis=1)]).tolist():
                _TRAITS[code] = _traits_of(chr(code))
            traits = _TRAITS.take(codes, axis=0)
        return cls(codes, traits, bounds_of(list(map(len, words))))


def _traits_of(character: str) -> tuple[int, int]:
    category = unicodedata.category(character)
    if category == "Nd":
        return ord("0"), DIGIT
    # Vowel signs are marks, which `str.isalpha` would not count as letters.
    if category[0] not in "LM":
        code = ord(character) or ord(" ")  # zero means "not yet filled"
        return code, code
    folded = character.casefold()
    if len(folded) > 1:
        folded = character.lower()[0]
    kinds = {"Lu": UPPER, "Lt": UPPER, "Ll": LOWER}
    return ord(folded), kinds.get(category, CASELESS)


_TRAITS[:128] = [_traits_of(chr(code)) for code in range(128)]
