"""Cuts Docs into the passages that an outside system reads."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
from spacy.attrs import IDX, LENGTH
from spacy.tokens import Doc

from spacy_ga_ensemble.components.external.system import Excerpt
from spacy_ga_ensemble.core.arrays import Ints
from spacy_ga_ensemble.documents.doc_batch import DocBatch


def passages_of(
    docs: Sequence[Doc], batch: DocBatch, by_sentence: bool, longest: int | None
) -> Iterator[tuple[int, int, Excerpt]]:
    """Each passage, after its Doc's index and its character offset in that Doc.

    A Doc without words has no passage.
    """
    sentence_bounds = batch.text.sentence_bounds
    for i, (first, last) in enumerate(pairwise(batch.text.document_bounds.tolist())):
        if first == last:
            continue
        text = docs[i].text
        places = docs[i].to_array([IDX, LENGTH])[batch.positions[first:last]]
        words = places.astype(np.int32).cumsum(axis=1, dtype=np.int32)
        longest_here = longest or len(text)
        if not by_sentence and len(text) <= longest_here:
            yield i, 0, Excerpt(text, words)
            continue
        low, high = sentence_bounds.searchsorted([first, last])
        bounds = sentence_bounds[low : high + 1] - first
        for start, end in _ranges(words, bounds, by_sentence, longest_here):
            offset = int(words[start, 0])
            part = text[offset : words[end - 1, 1]]
            yield i, offset, Excerpt(part, words[start:end] - offset)


def _ranges(
    words: Ints, sentence_bounds: Ints, by_sentence: bool, longest: int
) -> Iterator[tuple[int, int]]:
    """Ranges of words, which end inside a sentence only if it is too long."""
    starts, ends = words.T.astype(np.int64, order="C")
    bounds = sentence_bounds.astype(np.int64)
    start = 0
    while start < len(words):
        end = max(start + 1, int(ends.searchsorted(starts[start] + longest, "right")))
        low, high = bounds.searchsorted([start, end], "right")
        if low < high:
            end = int(bounds[low if by_sentence else high - 1])
        yield start, end
        start = end
