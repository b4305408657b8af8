"""Entities from the tags that a model gives to word pieces."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from spacy_ga_ensemble.components.external.system import CharacterSpan
from spacy_ga_ensemble.core.arrays import Floats, Ints, bounds_of
from spacy_ga_ensemble.core.spans import OUTSIDE
from spacy_ga_ensemble.core.tags import TagSet

_PREFIXED = re.compile(r"([BILUES])[-_](.+)")
_AS_BILOU = {"E": "L", "S": "U"}


@dataclass(frozen=True, eq=False)
class Window:
    """As much of a passage as the model reads at once."""

    offsets: Ints  # (pieces, 2): start and end in the passage
    probabilities: Floats  # (pieces, the model's tags)


class PieceTags:
    """A model's tags, in IO, IOB1, IOB2, BIOES or BILOU."""

    def __init__(self, names: Sequence[str]) -> None:
        tags = [_bilou(name) for name in names]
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


def _bilou(name: str) -> str:
    if name == OUTSIDE:
        return name
    match = _PREFIXED.fullmatch(name)
    prefix, label = match.groups() if match else ("I", name)
    return f"{_AS_BILOU.get(prefix, prefix)}-{label}"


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
