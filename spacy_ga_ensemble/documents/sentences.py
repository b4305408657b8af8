"""Where sentences start in text that does not say."""

import unicodedata
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from spacy.pipeline import Sentencizer

from spacy_ga_ensemble.core.arrays import Ints, Keys
from spacy_ga_ensemble.core.compiled import compiled
from spacy_ga_ensemble.core.punctuation import DANDAS

_WORD, _INITIALS, _END_MARK, _CLOSER, _QUOTE, SPACE, _LINE_BREAK, _BLANK_LINE = range(8)
_END_MARKS = "".join(Sentencizer.default_punct_chars) + DANDAS


def roles_of(words: Sequence[str]) -> Ints:
    """Each word's part in ending a sentence. Whitespace is from `SPACE` up."""
    roles = [_WORD if word[2:].isalpha() else _role_of(word) for word in words]
    return np.array(roles, dtype=np.int32)


@lru_cache(maxsize=1024)
def _role_of(word: str) -> int:
    if word.isspace():
        breaks = len(f"{word}.".splitlines()) - 1
        if breaks > 1 or "\u2029" in word:
            return _BLANK_LINE
        return _LINE_BREAK if breaks else SPACE
    # Not every tokenizer keeps the full stop on `Dr.`, `St.` or `J.`.
    if len(word) <= 2 and word.isalpha() and word.istitle():
        return _INITIALS
    if not word.strip(_END_MARKS):
        return _END_MARK
    if len(word) == 1 and unicodedata.category(word) == "Pe":
        return _CLOSER
    return _QUOTE if word in "\"'“”‘’«»‹›" else _WORD


@compiled
def guess_starts(
    roles: Ints,
    space_after: Keys,
    first: int,
    end: int,
    split_lines: bool,
    starts: Keys,
) -> None:
    """In one Doc: after end punctuation and what closes with it, and a blank line."""
    breaking = _LINE_BREAK if split_lines else _BLANK_LINE
    ended = broken = has_word = spaced = False
    for token in range(first, end):
        role, starts[token] = roles[token], 1 if token == first else -1
        if role >= SPACE:
            broken |= role >= breaking
            spaced = True
            continue
        # The same mark opens and closes quotes; a closing one has no space before.
        trails = _END_MARK <= role <= _CLOSER or (role == _QUOTE and not spaced)
        if broken or (ended and not trails):
            if has_word:
                starts[token] = 1
            ended = broken = False
        abbreviates = has_word and not spaced and roles[token - 1] == _INITIALS
        ended |= role == _END_MARK and not abbreviates
        has_word, spaced = True, space_after[token] != 0
