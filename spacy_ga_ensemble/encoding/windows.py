"""Sentences cut to fit an encoder, and put in batches."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

from spacy_ga_ensemble.core.arrays import Ints

# Enough rows for matrix products at full speed, and few enough to stay in the cache.
_BATCH_PIECES = 256


class Window(NamedTuple):
    """The encoder reads the words `start:end`, for the states of `first:last`."""

    pieces: int
    start: int
    first: int
    last: int
    end: int


def windows_of(sentences: Ints, words: Ints, room: int) -> Iterator[Window]:
    """`sentences` are bounds in words, and `words` are bounds in pieces.

    No word may take more than half of the `room`, which is in pieces.
    """
    margin = room // 8  # context on each side of a cut, for a third more work

    def reach(piece: int) -> int:
        return int(words.searchsorted(words.dtype.type(piece), "right")) - 1

    for opening, closing in pairwise(sentences.tolist()):
        first = opening
        while first < closing:
            start = first
            if first > opening:
                start = max(opening, reach(words[first] - margin - 1) + 1)
            end = last = closing
            if words[closing] - words[start] > room:
                end = reach(words[start] + room)
                last = reach(words[start] + room - margin)
            yield Window(int(words[end] - words[start]), start, first, last, end)
            first = last


def batches_of(windows: Iterable[Window]) -> Iterator[list[Window]]:
    """In order of length, since windows of one length share a step of attention."""
    batch: list[Window] = []
    pieces = 0
    for window in sorted(windows, reverse=True):
        batch.append(window)
        pieces += window.pieces
        if pieces >= _BATCH_PIECES:
            yield batch
            batch, pieces = [], 0
    if batch:
        yield batch
