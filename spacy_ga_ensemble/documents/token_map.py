"""Two tokenizations of the same Docs, matched by their characters."""

import dataclasses

import numpy as np

from spacy_ga_ensemble.core.arrays import Ints, Keys
from spacy_ga_ensemble.core.spans import Spans
from spacy_ga_ensemble.core.text import Text
from spacy_ga_ensemble.documents.doc_batch import END_CHAR, START_CHAR, DocBatch


class TokenMap:
    """Carries what was found in `source` over to the tokens of `target`."""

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
