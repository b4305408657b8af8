"""Docs as one `Text`, and spans over that text back on their Docs."""

import threading
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from spacy.attrs import ORTH, SENT_START, SPACY
from spacy.tokens import Doc, Span

from spacy_ga_ensemble.core.arrays import Ints, Mask, bounds_of
from spacy_ga_ensemble.core.batch import Batch
from spacy_ga_ensemble.core.compiled import compiled
from spacy_ga_ensemble.core.spans import Spans
from spacy_ga_ensemble.core.text import Strings, Text
from spacy_ga_ensemble.documents.sentences import SPACE, guess_starts, roles_of
from spacy_ga_ensemble.features.hashing import number_keys

Attributes = NDArray[np.uint64]

_ATTRIBUTES = [ORTH, SPACY, SENT_START]
_ORTHS, _SPACES, _STARTS = range(len(_ATTRIBUTES))
# Rows of `Layout.places`.
TOKEN, START_CHAR, END_CHAR = range(3)
_latest = threading.local()


class Layout:
    """Some Docs laid end to end as a `Text`, which has no whitespace tokens.

    A Doc's own sentence boundaries are kept, and guessed where it has none.
    """

    def __init__(self, docs: Sequence[Doc], split_lines: bool = False) -> None:
        arrays = [doc.to_array(_ATTRIBUTES) for doc in docs]
        self._tokens = np.concatenate(arrays)
        self.doc_bounds = bounds_of([len(doc) for doc in docs])
        ids, orths, cuts = _distinct(self._tokens, self.doc_bounds)
        words = _words(docs, orths.tolist(), cuts.tolist())
        roles = roles_of(words)
        # Which Docs had no sentence boundaries. Their tokens now have the guessed ones.
        self._unsplit = _split(self._tokens, ids, roles, self.doc_bounds, split_lines)
        lengths = np.array(list(map(len, words)), dtype=np.int32)
        # For each text token, where it is in its Doc; for each Doc token, the reverse.
        self.places, self._words_before, word_ids, sentences, documents = (
            _without_spaces(self._tokens, ids, roles, lengths, self.doc_bounds)
        )
        self.positions = self.places[TOKEN]
        self.text = Text(Strings(words, word_ids), sentences, documents)
        self.batch = Batch(self.text)

    @staticmethod
    def of(docs: Sequence[Doc]) -> "Layout":
        """The layout that an earlier component made of these tokens, or a new one."""
        contents = [doc.to_array(_ATTRIBUTES).tobytes() for doc in docs]
        if getattr(_latest, "contents", None) != contents:
            _latest.layout, _latest.contents = Layout(docs), contents
        return _latest.layout

    @property
    def kept(self) -> Mask:
        """Which of the Docs' tokens are in the text."""
        return np.diff(self._words_before) > 0

    def write_sentences(self, docs: Sequence[Doc]) -> None:
        """Give the Docs their guessed boundaries, and `of` this layout for them."""
        contents = []
        ranges = pairwise(self.doc_bounds.tolist())
        for doc, unsplit, (start, end) in zip(
            docs, self._unsplit.tolist(), ranges, strict=True
        ):
            tokens = self._tokens[start:end]
            if unsplit:
                doc.from_array([SENT_START], tokens[:, _STARTS])  # type: ignore[arg-type]
            contents.append(tokens.tobytes())
        _latest.layout, _latest.contents = self, contents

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


def _words(docs: Sequence[Doc], orths: list[int], cuts: list[int]) -> list[str]:
    """Each word comes from the vocab of the first Doc that holds it."""
    words: list[str] = []
    for doc, (start, end) in zip(docs, pairwise(cuts), strict=True):
        words += map(doc.vocab.strings.__getitem__, orths[start:end])
    return words


@compiled
def _distinct(tokens: Attributes, doc_bounds: Ints) -> tuple[Ints, Attributes, Ints]:
    """Word ids, each id's hash, and the bounds of the ids that each Doc brings."""
    ids, firsts = number_keys(tokens.view(np.int64)[:, _ORTHS].copy())
    orths = np.empty(len(firsts), dtype=np.uint64)
    cuts = np.full(len(doc_bounds), len(firsts), dtype=np.int32)
    doc = 0
    for word, first in enumerate(firsts):
        orths[word] = tokens[first, _ORTHS]
        while doc_bounds[doc] <= first:
            cuts[doc] = word
            doc += 1
    return ids, orths, cuts


@compiled
def _split(
    tokens: Attributes, ids: Ints, roles: Ints, doc_bounds: Ints, split_lines: bool
) -> Mask:
    unsplit = np.zeros(len(doc_bounds) - 1, dtype=np.bool_)
    for doc in range(len(unsplit)):
        start, end = doc_bounds[doc], doc_bounds[doc + 1]
        own = tokens.view(np.int64)[start:end]
        unsplit[doc] = start < end and not own[1:, _STARTS].any()
        if unsplit[doc]:
            starts = np.zeros(len(own), dtype=np.bool_)
            guess_starts(roles[ids[start:end]], own[:, _SPACES], split_lines, starts)
            for token in range(len(own)):
                own[token, _STARTS] = 1 if starts[token] or token == 0 else -1
    return unsplit


@compiled
def _without_spaces(
    tokens: Attributes, ids: Ints, roles: Ints, lengths: Ints, doc_bounds: Ints
) -> tuple[Ints, Ints, Ints, Ints, Ints]:
    """After the places both ways: word ids, sentence bounds and document bounds."""
    places = np.empty((3, len(ids)), dtype=np.int32)
    words_before = np.zeros(len(ids) + 1, dtype=np.int32)
    word_ids = np.empty(len(ids), dtype=np.int32)
    sentence_bounds = np.empty(len(ids) + 1, dtype=np.int32)
    document_bounds = np.zeros(len(doc_bounds), dtype=np.int32)
    words = sentences = 0
    for doc in range(len(doc_bounds) - 1):
        starting, character = True, 0
        for token in range(doc_bounds[doc], doc_bounds[doc + 1]):
            starting |= tokens[token, _STARTS] == 1
            if roles[ids[token]] < SPACE:
                if starting:
                    sentence_bounds[sentences] = words
                    sentences, starting = sentences + 1, False
                word_ids[words] = ids[token]
                places[TOKEN, words] = token - doc_bounds[doc]
                places[START_CHAR, words] = character
                places[END_CHAR, words] = character + lengths[ids[token]]
                words += 1
            character += lengths[ids[token]] + (tokens[token, _SPACES] != 0)
            words_before[token + 1] = words
        document_bounds[doc + 1] = words
    sentence_bounds[sentences] = words
    return (
        places[:, :words].copy(),
        words_before,
        word_ids[:words],
        sentence_bounds[: sentences + 1],
        document_bounds,
    )
