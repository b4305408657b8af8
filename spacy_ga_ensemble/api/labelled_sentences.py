"""Telling whether a sentence of raw text is in a labelled corpus."""

import unicodedata
from collections.abc import Iterable, Iterator
from itertools import pairwise

import numpy as np
from spacy.language import Language
from spacy.tokens import Doc

from spacy_ga_ensemble.core.arrays import Mask
from spacy_ga_ensemble.core.files import PathArgument
from spacy_ga_ensemble.core.text import Text
from spacy_ga_ensemble.corpus import CorpusOptions
from spacy_ga_ensemble.corpus.any_text import AnyTextReader, docs_in
from spacy_ga_ensemble.corpus.raw_text import RawReader
from spacy_ga_ensemble.documents.batching import batches
from spacy_ga_ensemble.documents.doc_batch import DocBatch

# Sentences in a row that may have been split otherwise on the other side.
_LONGEST_RUN = 4


class LabelledSentences:
    """Spacing, case and punctuation do not count, as tokenizing may change them."""

    def __init__(self, docs: Iterable[Doc]) -> None:
        self._keys = {
            key for some in batches(docs) for key, _ in _runs(DocBatch(some).text)
        }

    def among(self, text: Text) -> Mask:
        """Which of the text's sentences are labelled."""
        found = np.zeros(text.sentence_count, dtype=bool)
        for key, run in _runs(text) if self._keys else ():
            if key in self._keys:
                found[run] = True
        return found


def labelled_in(
    sources: Iterable[PathArgument | Doc], nlp: Language, encoding: str
) -> LabelledSentences:
    """Read as text, so that what an annotator skipped is not offered again either."""
    options = CorpusOptions(encoding=encoding)
    reader = AnyTextReader(RawReader(encoding=encoding), options, nlp.tokenizer)

    def docs() -> Iterator[Doc]:
        for source in sources:
            if isinstance(source, Doc):
                yield source
                continue
            yield from docs_in(reader.read(source), nlp.tokenizer)

    return LabelledSentences(docs())


def _runs(text: Text) -> Iterator[tuple[int, slice]]:
    """A key for each sentence, and for each few that follow one another."""
    letters = [_letters(word) for word in text.words.distinct]
    words = [letters[i] for i in text.words.ids.tolist()]
    bounds = pairwise(text.sentence_bounds.tolist())
    sentences = ["".join(words[start:end]) for start, end in bounds]
    for first in range(len(sentences)):
        for end in range(first + 1, min(first + _LONGEST_RUN, len(sentences)) + 1):
            if joined := "".join(sentences[first:end]):
                yield hash(joined), slice(first, end)


def _letters(word: str) -> str:
    folded = unicodedata.normalize("NFKD", word).casefold()
    return "".join(c for c in folded if unicodedata.category(c)[0] in "LMN")
