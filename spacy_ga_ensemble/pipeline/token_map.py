"""Copies of labelled Docs for a pipeline to tag, and the way back to their tokens."""

import dataclasses
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from spacy.attrs import LEMMA, ORTH, POS, SENT_START, SPACY, TAG
from spacy.tokens import Doc, Span
from spacy.vocab import Vocab

from spacy_ga_ensemble.core.arrays import Ints, Keys
from spacy_ga_ensemble.core.spans import Spans
from spacy_ga_ensemble.core.text import Text
from spacy_ga_ensemble.corpus.doc_batch import END_CHAR, START_CHAR, DocBatch

# In `doc.user_data`: no rule may change its tokens or sentences, which are a corpus's.
KEEPS_TOKENS = "ga_ensemble_keeps_tokens"

_INPUT_SPANS = ("chunks", "zones")
_INPUT_STRINGS = [TAG, POS, LEMMA]


class TokenMap:
    """Carries what was found in `source` to the same characters in `target`."""

    def __init__(self, source: DocBatch, target: DocBatch) -> None:
        self._source, self._target = _extents(source), _extents(target)
        self._text = target.text

    def spans(self, spans: Spans) -> Spans:
        """A span grows to take in the whole of each token that it touches."""
        (starts, ends), rows = self._source, spans.rows.copy()
        rows[:, 0] = _tokens_at(self._target, starts[spans.starts])
        rows[:, 1] = self._target[0].searchsorted(ends[spans.ends - 1])
        return Spans(spans.labels, rows, spans.scores).take(rows[:, 0] < rows[:, 1])

    def annotated(self, text: Text) -> Text:
        """The target's text, with the annotations that the source's `text` has."""
        tokens = _tokens_at(self._source, self._target[0])
        annotations = {k: each.take(tokens) for k, each in text.annotations.items()}
        return dataclasses.replace(self._text, annotations=annotations)


def _extents(batch: DocBatch) -> Keys:
    """(2, tokens): where each starts and ends, with its Doc in the high bits."""
    lengths = np.diff(batch.text.document_bounds)
    docs = np.arange(len(lengths), dtype=np.int64).repeat(lengths)
    return batch.places.T[[START_CHAR, END_CHAR]] + (docs << 32)


def _tokens_at(extents: Keys, characters: Keys) -> Ints:
    return extents[1].searchsorted(characters, "right").astype(np.int32)


def without_entities(
    doc: Doc,
    vocab: Vocab,
    keep: Iterable[str] = (),
    respell: Callable[[str], str] = str,
) -> Doc:
    """A copy with the Doc's tokens and other inputs, and these span groups."""
    strings = doc.vocab.strings
    tokens: Any = doc.to_array([ORTH, SPACY])
    words, spaces = tokens.T.tolist()
    copy = Doc(vocab, words=[respell(strings[word]) for word in words], spaces=spaces)
    inputs: Any = doc.to_array([SENT_START, *_INPUT_STRINGS])
    for name in set(inputs[:, 1:].ravel().tolist()):
        vocab.strings.add(strings[name])
    copy.from_array([SENT_START, *_INPUT_STRINGS], inputs)
    for key in {*_INPUT_SPANS, *keep} & set(doc.spans):
        copy.spans[key] = [Span(copy, s.start, s.end, s.label_) for s in doc.spans[key]]
        copy.spans[key].attrs.update(doc.spans[key].attrs)
    copy.cats.update(doc.cats)
    copy.user_data[KEEPS_TOKENS] = True
    return copy
