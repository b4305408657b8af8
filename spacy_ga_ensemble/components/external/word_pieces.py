"""Entities from the tags that a model gives to word pieces."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from spacy_ga_ensemble.components.external.system import CharacterSpan
from spacy_ga_ensemble.core.arrays import Floats, Ints, bounds_of
from spacy_ga_ensemble.core.spans import OUTSIDE
from spacy_ga_ensemble.core.tags import TagSet

# What byte-level and SentencePiece tokenizers write for the space before a word.
_SPACE_MARKS = ("Ġ", "▁")


@dataclass(frozen=True, eq=False)
class Window:
    """As much of a passage as the model reads at once."""

    offsets: Ints  # (pieces, 2): start and end in the passage
    probabilities: Floats  # (pieces, the model's tags)


class PieceTags:
    """The BILOU tag of each of a model's outputs."""

    def __init__(self, tags: Sequence[str]) -> None:
        self.labels = tuple(sorted({tag[2:] for tag in tags if tag != OUTSIDE}))
        self._tag_set = TagSet(self.labels)
        self._ids = np.array([self._tag_set.names.index(t) for t in tags], np.int32)

    def spans(self, words: Ints, windows: Sequence[Window]) -> list[CharacterSpan]:
        """A word takes the tag of its first piece, the one that training scores.

        An entity's score is the mean probability of its words' tags.
        """
        piece_starts, tags, probabilities = _first_pieces(words, windows)
        # Words that share their first piece ("5", "km") stand or fall together.
        firsts = np.flatnonzero(np.diff(piece_starts, prepend=-2))
        lasts = np.append(firsts[1:], len(words)) - 1
        read = piece_starts[firsts] >= 0
        firsts, lasts = firsts[read], lasts[read]
        found = self._tag_set.decode(self._ids[tags[firsts]], bounds_of([len(firsts)]))
        return [
            CharacterSpan(
                int(words[firsts[start], 0]),
                int(words[lasts[end - 1], 1]),
                label,
                float(probabilities[firsts[start:end]].mean()),
            )
            for start, end, label in found
        ]


def piece_offsets(pieces: Sequence[str], given: Sequence[tuple[int, int]]) -> Ints:
    """A lone mark for a space covers no letter, but is the first piece of its word."""
    offsets = np.array(given, np.int32).reshape(-1, 2)
    for i, (piece, following) in enumerate(pairwise(pieces)):
        if (
            piece in _SPACE_MARKS
            and not following.startswith(_SPACE_MARKS)
            and offsets[i, 0] <= offsets[i + 1, 0] <= offsets[i, 1]
        ):
            offsets[i] = offsets[i + 1]
    return offsets


def _first_pieces(words: Ints, windows: Sequence[Window]) -> tuple[Ints, Ints, Floats]:
    """The start, best tag and its probability of each word's first piece.

    They come from the window that gives the piece the most context. The start is -1
    for a word that the model's tokenizer drops, such as a zero-width space.
    """
    starts, ends = np.ascontiguousarray(words.T)
    piece_starts = np.full(len(words), -1, dtype=np.int32)
    context = np.full(len(words), -1, dtype=np.int32)
    tags = np.zeros(len(words), dtype=np.int32)
    probabilities = np.zeros(len(words), dtype=np.float32)
    for window in windows:
        offsets = window.offsets
        if not len(offsets):
            continue
        inside = np.arange(
            ends.searchsorted(offsets[0, 0], "right"),
            starts.searchsorted(offsets[-1, 1]),
        )
        pieces = offsets[:, 1].searchsorted(starts[inside], "right")
        room = np.minimum(pieces, len(offsets) - 1 - pieces)
        better = (offsets[pieces, 0] < ends[inside]) & (room > context[inside])
        inside, pieces = inside[better], pieces[better]
        context[inside] = room[better]
        piece_starts[inside] = offsets[pieces, 0]
        tags[inside] = window.probabilities[pieces].argmax(axis=1)
        probabilities[inside] = window.probabilities[pieces].max(axis=1)
    return piece_starts, tags, probabilities
