"""Docs as one `Text`, and spans over that text back on their Docs."""

import threading
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from spacy.attrs import ORTH, SENT_START, SPACY
from spacy.tokens import Doc, Span

from spacy_ga_ensemble.core.arrays import Ints, Keys, Mask, bounds_of
from spacy_ga_ensemble.core.compiled import compiled
from spacy_ga_ensemble.core.spans import Spans
from spacy_ga_ensemble.core.text import Strings, Text
from spacy_ga_ensemble.features.batch import Batch
from spacy_ga_ensemble.features.hashing import number_keys
from spacy_ga_ensemble.pipeline.sentences import guess_starts

_ATTRIBUTES = [ORTH, SPACY, SENT_START]
_latest = threading.local()


class Layout:
    """Some Docs laid end to end as a `Text`, which has no whitespace tokens.

    A Doc's own sentence boundaries are kept, and guessed where it has none.
    """

    def __init__(self, docs: Sequence[Doc], split_lines: bool = False) -> None:
        arrays = [doc.to_array(_ATTRIBUTES) for doc in docs]
        tokens = np.concatenate(arrays).view(np.int64)
        self.doc_bounds = bounds_of([len(doc) for doc in docs])
        ids, firsts = number_keys(tokens[:, 0].copy())
        words = _words(docs, self.doc_bounds, tokens[firsts, 0], firsts)
        # Which Docs have no sentence boundaries, and the starts over all tokens.
        self.unsplit, self.starts = _given_starts(tokens, self.doc_bounds)
        if self.unsplit.any():
            spaces = tokens[:, 1] != 0
            guessed = guess_starts(words, ids, spaces, self.doc_bounds, split_lines)
            self.starts |= guessed & self.unsplit.repeat(np.diff(self.doc_bounds))
        is_word = np.array([not word.isspace() for word in words], dtype=bool)
        self.kept: Mask = is_word[ids]
        # For each text token, its index in its Doc; for each Doc token, the reverse.
        self.positions, self._words_before, sentence_bounds = _without_spaces(
            self.kept, self.starts, self.doc_bounds
        )
        self.text = Text(
            Strings(words, ids[self.kept]),
            sentence_bounds,
            self._words_before[self.doc_bounds],
        )
        self.batch = Batch(self.text)

    @staticmethod
    def of(docs: Sequence[Doc]) -> "Layout":
        """The layout that an earlier component made of these tokens, or a new one."""
        contents = _contents(docs)
        if getattr(_latest, "contents", None) != contents:
            _latest.layout, _latest.contents = Layout(docs), contents
        return _latest.layout

    def share(self, docs: Sequence[Doc]) -> None:
        """Make this the layout that `of` gives for the Docs as they are now."""
        _latest.layout, _latest.contents = self, _contents(docs)

    def cuts(self, spans: Spans) -> list[int]:
        """Doc `i` holds `spans[cuts[i]:cuts[i + 1]]`."""
        return spans.starts.searchsorted(self.text.document_bounds).tolist()

    def from_docs(
        self, groups: Iterable[Iterable[Span]], labels: Sequence[str] | None = None
    ) -> Spans:
        """Spans from one group for each Doc, trimmed of whitespace tokens."""
        before = self._words_before
        triples = [
            (int(before[offset + s.start]), int(before[offset + s.end]), s.label_)
            for offset, group in zip(self.doc_bounds.tolist(), groups, strict=False)
            for s in group
        ]
        return Spans.from_triples((t for t in triples if t[0] < t[1]), labels)

    def token_attribute(self, docs: Sequence[Doc], name: int) -> NDArray[Any]:
        return np.concatenate([doc.to_array(name) for doc in docs])[self.kept]


def _contents(docs: Sequence[Doc]) -> list[bytes]:
    return [doc.to_array(_ATTRIBUTES).tobytes() for doc in docs]


def _words(docs: Sequence[Doc], bounds: Ints, orths: Keys, firsts: Ints) -> list[str]:
    """Each word comes from the vocab of the first Doc that holds it."""
    hashes = orths.view(np.uint64).tolist()
    words: list[str] = []
    for doc, (start, end) in zip(
        docs, pairwise(firsts.searchsorted(bounds).tolist()), strict=True
    ):
        words += map(doc.vocab.strings.__getitem__, hashes[start:end])
    return words


@compiled
def _given_starts(tokens: Keys, doc_bounds: Ints) -> tuple[Mask, Mask]:
    starts = tokens[:, 2] == 1
    unsplit = np.zeros(len(doc_bounds) - 1, dtype=np.bool_)
    for doc in range(len(unsplit)):
        start, end = doc_bounds[doc], doc_bounds[doc + 1]
        if start < end:
            starts[start] = True
            unsplit[doc] = not tokens[start + 1 : end, 2].any()
    return unsplit, starts


@compiled
def _without_spaces(
    kept: Mask, starts: Mask, doc_bounds: Ints
) -> tuple[Ints, Ints, Ints]:
    positions = np.empty(len(kept), dtype=np.int32)
    words_before = np.zeros(len(kept) + 1, dtype=np.int32)
    sentence_bounds = np.empty(len(kept) + 1, dtype=np.int32)
    words = sentences = 0
    starting = False
    for doc in range(len(doc_bounds) - 1):
        for token in range(doc_bounds[doc], doc_bounds[doc + 1]):
            starting |= starts[token]
            if kept[token]:
                if starting:
                    sentence_bounds[sentences] = words
                    sentences, starting = sentences + 1, False
                positions[words] = token - doc_bounds[doc]
                words += 1
            words_before[token + 1] = words
    sentence_bounds[sentences] = words
    return positions[:words], words_before, sentence_bounds[: sentences + 1]
