"""The user's word lists: files with one phrase a line."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from spacy_ga_ensemble.core.arrays import Ints, Keys, bounds_of, owners_of
from spacy_ga_ensemble.core.errors import InputError, warn
from spacy_ga_ensemble.core.storage import State
from spacy_ga_ensemble.features.batch import Batch
from spacy_ga_ensemble.features.characters import (
    CASELESS,
    DIGIT,
    LOWER,
    UPPER,
    Characters,
)
from spacy_ga_ensemble.features.phrases import (
    MAX_PHRASE_WORDS,
    Phrases,
    leftmost_longest,
    marked,
    mixed,
)
from spacy_ga_ensemble.features.source import Source

# What a spreadsheet leaves around the cells of a single column.
_CELL_EDGES = ' \t,;"'


@dataclass(frozen=True)
class WordList(Source, name="word_list"):
    """A token's place in a listed phrase. Case and tokenization make no difference."""

    path: str
    fields = ("place",)

    def read(self) -> State:
        lines = _lines(Path(self.path))
        phrases = [line.strip(_CELL_EDGES).split() for line in lines]
        pieces, bounds = _pieces([word for words in phrases for word in words])
        bounds = bounds[bounds_of(list(map(len, phrases)))]
        lengths = np.diff(bounds)
        too_long = lengths > MAX_PHRASE_WORDS
        kept = (lengths > 0) & ~too_long
        if too_long.any():
            problem = InputError(
                f"a word list has one phrase a line, of at most {MAX_PHRASE_WORDS} "
                f"words and marks, and {too_long.sum()} of these lines are longer.",
                self.path,
                int(too_long.argmax()) + 1,
            )
            if not kept.any():
                raise problem
            warn(f"{problem} They are left out.")
        if not kept.any():
            raise InputError("this word list is empty.", self.path)
        return Phrases.state(pieces, bounds[:-1][kept], bounds[1:][kept], 1)

    def load(self, state: State) -> Phrases:
        return Phrases(state)

    def values(self, batch: Batch, fitted: Phrases) -> Keys:
        pieces, bounds = batch.shared("pieces", lambda: _token_pieces(batch))
        matches = fitted.matches(pieces, bounds[batch.text.sentence_bounds])
        tokens = bounds.searchsorted(matches[:, :2])
        whole_tokens = (bounds[tokens] == matches[:, :2]).all(axis=1)
        matches[:, :2] = tokens
        return marked(leftmost_longest(matches[whole_tokens]), len(batch.text))[1:]


def _lines(path: Path) -> list[str]:
    try:
        lines = path.expanduser().read_text("utf-8-sig", "replace").splitlines()
    except OSError as error:
        raise InputError(
            f"cannot read this word list ({error.strerror}).", path
        ) from error
    for number, line in enumerate(lines, 1):
        if "\ufffd" in line or "\0" in line:
            raise InputError(
                "this word list is not in UTF-8. Save it in that encoding.",
                path,
                number,
            )
    return lines


def _pieces(words: Sequence[str]) -> tuple[Keys, Ints]:
    """The keys of the words' pieces, and each word's bounds among them.

    A piece is a run of letters and digits, or any other character.
    """
    codes, traits, bounds = Characters.of(words)
    folded, kinds = traits.T
    alone = ~np.isin(kinds, (UPPER, LOWER, CASELESS, DIGIT))
    opens = np.append(alone, True)
    opens[1:] |= alone
    opens[bounds] = True
    piece_bounds = opens.nonzero()[0].astype(np.int32)
    places = np.arange(len(codes)) - piece_bounds[owners_of(piece_bounds)]
    characters = np.where(kinds == DIGIT, codes, folded).astype(np.int64)
    characters[characters == ord("’")] = ord("'")
    keys = np.add.reduceat(mixed(characters, places), piece_bounds[:-1])
    return keys, piece_bounds.searchsorted(bounds).astype(np.int32)


def _token_pieces(batch: Batch) -> tuple[Keys, Ints]:
    words = batch.text.words
    keys, word_bounds = _pieces(words.distinct)
    bounds = bounds_of(np.diff(word_bounds)[words.ids])
    shifts = word_bounds[words.ids] - bounds[:-1]
    return keys[np.arange(bounds[-1]) + shifts[owners_of(bounds)]], bounds
